#include "dlpack.h"

#include <algorithm>

namespace native {
namespace {

using Code = nb::dlpack::dtype_code;
constexpr const char* kCapsuleName = "dltensor";

std::optional<Type> type_of(nb::dlpack::dtype dtype) {
  const auto code = static_cast<Code>(dtype.code);
  if (dtype.lanes != 1 || dtype.bits % 8 != 0) return std::nullopt;
  if (code == Code::Float) return float_type(dtype.bits / 8);
  if (code == Code::Int || code == Code::UInt)
    return integer_type(code == Code::Int, dtype.bits / 8);
  if (code == Code::Bfloat) return INFINIOP_BF16;
  if (code == Code::Bool) return INFINIOP_BOOL;
  return std::nullopt;
}

nb::dlpack::dtype dtype_of(Type type) {
  const Code code = type == INFINIOP_BOOL   ? Code::Bool
                    : type == INFINIOP_BF16 ? Code::Bfloat
                    : type.exponent > 0     ? Code::Float
                    : type.sign != 0        ? Code::Int
                                            : Code::UInt;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * type.size), 1};
}

// DLPack's DLManagedTensor, and then what it points to.
struct Managed {
  dltensor view;
  void* context = nullptr;
  void (*release)(Managed*) = [](Managed* self) { delete self; };
  Layout layout;
  std::shared_ptr<void> memory;
};

// DLPack's DLManagedTensorVersioned, in which alone a read-only array can be exported.
struct Versioned {
  static constexpr const char* kName = "dltensor_versioned";

  uint32_t major_version, minor_version;
  void *context, *release;
  uint64_t flags;
  dltensor view;
};

nb::object export_from(nb::handle object) {
  try {
    return object.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return object.attr("__dlpack__")();  // of a producer from before the versions
}

}  // namespace

const dltensor& view_in(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), Versioned::kName) != 0)
    return static_cast<Versioned*>(PyCapsule_GetPointer(capsule.ptr(), Versioned::kName))->view;
  const void* view = PyCapsule_GetPointer(capsule.ptr(), kCapsuleName);
  if (view == nullptr) throw nb::python_error();
  return *static_cast<const dltensor*>(view);
}

void read_view(const dltensor& view, Argument argument, Array& array) {
  const std::optional<Type> type = type_of(view.dtype);
  if (!type) refuse_type(array.given, argument);
  require_rank(view.ndim, argument);
  static_cast<Layout&>(array) = Layout::contiguous(
      *type, {reinterpret_cast<const uint64_t*>(view.shape), static_cast<size_t>(view.ndim)});
  // CuPy 14.2 and older divide a stride in bytes as an unsigned number. Going back to bytes, modulo
  // 2^64, restores its sign, and changes no stride that could lie within memory.
  for (int axis = 0; view.strides != nullptr && axis < view.ndim; ++axis) {
    const uint64_t bytes = static_cast<uint64_t>(view.strides[axis]) * type->size;
    array.strides[axis] = static_cast<int64_t>(bytes) / type->size;
  }
  array.data = data_of(view);
}

bool has_only_dlpack(nb::handle object) {
  return nb::hasattr(object, "__dlpack__") && !nb::hasattr(object, "__array__");
}

Array read_host_dlpack(nb::handle object, Argument argument) {
  Array array;
  array.given = nb::borrow(object);
  array.framework = Framework::kOther;
  array.owner = export_from(object);
  const dltensor& view = view_in(array.owner);
  if (view.device.device_type != nb::device::cpu::value &&
      view.device.device_type != nb::device::cuda_host::value)
    argument.refuse(PyExc_ValueError, "is on another device; expected the CPU or an NVIDIA GPU");
  read_view(view, argument, array);
  return array;
}

nb::object make_capsule(const Layout& layout, void* data, int gpu, std::shared_ptr<void> memory) {
  auto* managed = new Managed{.layout = layout, .memory = std::move(memory)};
  managed->view = {data,
                   {nb::device::cuda::value, gpu},
                   layout.rank,
                   dtype_of(layout.type),
                   managed->layout.shape.data(),
                   managed->layout.strides.data()};
  // A consumer renames the capsule, and releases the tensor itself.
  PyObject* capsule = PyCapsule_New(managed, kCapsuleName, [](PyObject* self) {
    if (PyCapsule_IsValid(self, kCapsuleName) != 0)
      delete static_cast<Managed*>(PyCapsule_GetPointer(self, kCapsuleName));
  });
  if (capsule != nullptr) return nb::steal(capsule);
  delete managed;
  throw nb::python_error();
}

}  // namespace native
