// Arrays on a GPU other than PyTorch's: CuPy's, any that DLPack exports, and the library's own.
//
// CuPy has a current stream and an allocator. JAX has neither to offer, so its calls run on the
// legacy stream, and their results are the library's own arrays, which it then imports.
#include "devices.h"
#include "dlpack.h"

namespace native {
namespace {

struct OwnArray {
  Layout layout;
  void* data;
  int device;
  std::shared_ptr<void> memory;
};

nb::object cupy_helper(const char* name) {
  return nb::module_::import_("tilework._cupy").attr(name);
}

bool is_cupy(nb::handle object) {
  const nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), "cupy");
  return module.is_valid() && nb::isinstance(object, module.attr("ndarray"));
}

}  // namespace

std::optional<int> gpu_of(nb::handle object) {
  if (!nb::hasattr(object, "__dlpack_device__")) return std::nullopt;
  const nb::object device = object.attr("__dlpack_device__")();
  const int kind = nb::cast<int>(nb::int_(device[0]));
  if (kind != nb::device::cuda::value && kind != nb::device::cuda_managed::value)
    return std::nullopt;
  return nb::cast<int>(device[1]);
}

Array read_gpu_array(nb::handle object, Argument argument, int gpu) {
  Array array;
  array.given = nb::borrow(object);
  array.device = gpu;
  array.framework = is_cupy(object)                    ? Framework::kCuPy
                    : nb::isinstance<OwnArray>(object) ? Framework::kOwn
                                                       : Framework::kOther;
  array.writable = array.framework != Framework::kOther;
  if (array.framework == Framework::kCuPy)
    array.stream = stream_from(cupy_helper("current_stream")(gpu));
  // The producer makes its work visible to this stream; to DLPack the legacy one is 1.
  const auto stream = std::max<intptr_t>(reinterpret_cast<intptr_t>(array.stream), 1);
  array.owner = object.attr("__dlpack__")(nb::arg("stream") = stream);
  read_view(view_in(array.owner), argument, array);
  return array;
}

Array allocate_gpu_array(const Layout& layout, const Array& like) {
  Array result{layout};
  result.device = like.device;
  result.stream = like.stream;
  if (like.framework == Framework::kCuPy) {
    result.given = cupy_helper("empty")(like.device, kTypes[index_of(layout.type)].name,
                                        tuple_of(layout.shape, layout.rank),
                                        tuple_of(layout.strides, layout.rank));
    result.data = PyLong_AsVoidPtr(nb::object(result.given.attr("data").attr("ptr")).ptr());
    return result;
  }
  infiniopHandle_t handle = handle_of(like.device);
  check(infiniopAllocate(handle, &result.data, layout.elements() * layout.type.size));
  std::shared_ptr<void> memory(result.data, [=](void* data) { infiniopFree(handle, data); });
  result.given = nb::cast(OwnArray{layout, result.data, like.device, std::move(memory)});
  return result;
}

nb::object view_of_own(const Array& array) {
  return nb::cast(
      OwnArray{array, array.data, array.device, nb::cast<OwnArray&>(array.owner).memory});
}

void bind_gpu_arrays(nb::module_& module) {
  // Every call that writes one has waited before it returns, so there is no stream to order.
  nb::class_<OwnArray>(module, "GpuArray")
      .def_prop_ro(
          "strides",
          [](const OwnArray& self) { return tuple_of(self.layout.strides, self.layout.rank); })
      .def(
          "__dlpack_device__",
          [](const OwnArray& self) { return nb::make_tuple(nb::device::cuda::value, self.device); })
      .def("__dlpack__", [](const OwnArray& self, const nb::kwargs& /*options*/) {
        return make_capsule(self.layout, self.data, self.device, self.memory);
      });
}

}  // namespace native
