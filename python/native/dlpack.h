// Arrays as DLPack describes them.
#pragma once

#include <nanobind/ndarray.h>

#include "array.h"

namespace native {

using nb::dlpack::dltensor;

// The tensor in a capsule that has not been consumed, and so still owns it.
const dltensor& view_in(nb::handle capsule);

inline void* data_of(const dltensor& view) {
  return static_cast<char*>(view.data) + view.byte_offset;
}

// Sets the array's layout and data.
void read_view(const dltensor& view, Argument argument, Array& array);

// Whether DLPack is the only way to the object's values.
bool has_only_dlpack(nb::handle object);
Array read_host_dlpack(nb::handle object, Argument argument);

// A capsule that keeps `memory` alive. Its consumer may let go of it without the GIL.
nb::object make_capsule(const Layout& layout, void* data, int gpu, std::shared_ptr<void> memory);

}  // namespace native
