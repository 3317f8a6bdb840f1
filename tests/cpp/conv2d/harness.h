// A Conv2D problem, run through the C ABI and by the float64 reference.
#pragma once

#include <optional>

#include "support/array.h"
#include "support/fixtures.h"

namespace tests {

struct Convolution {
  Array x, filter;
  std::optional<Array> bias, residual;
  infiniopConv2DOptions_t options = INFINIOP_CONV2D_OPTIONS_INIT;

  Shape output_shape() const;
  infiniopStatus_t create(infiniopHandle_t handle, infiniopConv2DDescriptor_t* desc,
                          const Array& y) const;

  // Runs with a workspace full of NaN, and returns the plan's description.
  std::string run(infiniopHandle_t handle, const Array& y) const;

  struct Reference {
    Values golden, scale;
  };
  Reference reference() const;
};

// Owns a descriptor and a workspace for it.
class Prepared {
 public:
  Prepared(infiniopHandle_t handle, const Convolution& problem, const Array& y);

  infiniopConv2DDescriptor_t desc() const { return desc_.get(); }
  std::shared_ptr<infiniopConv2DPackedFilter> pack(const Array& filter) const;
  infiniopStatus_t run(const Convolution& problem, const Array& y,
                       infiniopConv2DPackedFilter_t packed = nullptr, void* stream = nullptr) const;

  Buffer workspace{0};

 private:
  std::shared_ptr<infiniopConv2DDescriptor> desc_;
};

// Those of the device under test.
inline std::vector<const char*> algorithms() {
  if (!on_gpu()) {
    std::vector all{"winograd",       "1d winograd", "depthwise",   "planar depthwise",
                    "flat depthwise", "pixel gemm",  "channel gemm"};
    if (Handle().machine().isa == tilework::cpu::Isa::kAvx512Bf16) all.push_back("patch gemm");
    return all;
  }
  std::vector all{"direct",     "gemm 128x128", "gemm 128x64",
                  "gemm 64x64", "gemm 128x32",  "gemm 128x16"};
  if (infiniopGetDeviceCount(DevNvGpu) > 0 && Handle().target().gpu->capability == 90) {
    all.insert(all.end(), {"wgmma", "wgmma 64x64", "wgmma 64x128", "wgmma 256x64", "wgmma 512x64",
                           "wgmma 256x128", "wgmma 128x256"});
  }
  return all;
}

// A square kernel with equal pads, and contiguous or channels-last x.
Convolution plain_convolution(DT type, const Shape& x, const Shape& filter, int64_t pad,
                              bool channels_last = false);
Array output_for(const Convolution& problem, bool channels_last = false);

}  // namespace tests
