// Python's spellings of an epilogue's activation.
#pragma once

#include "errors.h"

namespace native {

struct Activation {
  // None, a name, ("leaky_relu", slope), or the bounds of a clip.
  static Activation read(nb::handle object, const char* op);

  nb::object to_python() const;

  // Into the C options of any operator that has an epilogue.
  template <class Options>
  void write(Options& options) const {
    options.activation = constant;
    options.clip_min = clip_min;
    options.clip_max = clip_max;
    options.slope = slope;
  }

  int32_t constant = INFINIOP_ACTIVATION_NONE;
  float clip_min = 0, clip_max = 0;
  double slope = 0.01;
};

}  // namespace native
