// The arrays of NumPy, PyTorch and other frameworks, seen without a copy.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "errors.h"

namespace native {

using Type = infiniopDataLayout_t;
using TensorDescriptor = std::shared_ptr<infiniopTensorDescriptor>;

struct Layout {
  Type type{};
  int rank = 0;
  std::array<int64_t, INFINIOP_MAX_RANK> shape;
  std::array<int64_t, INFINIOP_MAX_RANK> strides;  // in elements

  static Layout contiguous(Type type, std::span<const uint64_t> shape);

  std::span<const uint64_t> sizes() const {
    return {reinterpret_cast<const uint64_t*>(shape.data()), static_cast<size_t>(rank)};
  }
  std::string shape_text() const;

  // Whether some axis repeats its elements with a zero stride.
  bool repeats() const;

  // The same shape without gaps, with the axes in the same order in memory unless it repeats.
  Layout dense() const;

  int64_t elements() const;
  std::pair<int64_t, int64_t> extent() const;  // in bytes from element zero, if there is one
  TensorDescriptor describe() const;
  bool operator==(const Layout& other) const;
};

enum class Framework : uint8_t {
  kNone,  // a list or a scalar
  kNumPy,
  kTorch,
  kCuPy,
  kOwn,    // the library's own memory on a GPU
  kOther,  // has the array API or DLPack; results on the CPU begin as NumPy's
};

inline constexpr int kCpu = -1;  // as a device; a GPU is its number

struct Array : Layout {
  nb::object given;  // what the caller passed
  nb::object owner;  // keeps `data` alive
  const char* name = "";
  Framework framework = Framework::kNone;
  int device = kCpu;
  void* stream = nullptr;  // its framework's current one
  void* data = nullptr;
  bool writable = false;
  bool copied = false;  // `data` is not the memory of `given`

  bool overlaps(const Array& other) const;
};

// Whether the object has an element type of its own, as lists and Python scalars do not.
bool is_array(nb::handle object);

// Objects that are not arrays take `type`, if one is given.
Array read_array(nb::handle object, Argument argument, std::optional<Type> type = {});

// An uninitialised array for the framework of `like`; finish it with to_python.
Array allocate(const Layout& layout, const Array& like);
Array allocate_bytes(int64_t count, const Array& like);
nb::object to_python(const Array& result, const Array& like);

// NumPy, in numpy_arrays.cpp.
void import_numpy();
bool is_numpy(nb::handle object);
bool is_numpy_scalar(nb::handle object);
Array read_numpy(nb::handle object, Argument argument, std::optional<Type> type);
Array allocate_numpy(const Layout& layout);
// A contiguous copy of any array's values, also of a tensor that requires grad.
nb::object copy_to_numpy(nb::handle object, Argument argument, std::optional<Type> type = {});

// PyTorch, in torch_tensors.cpp. It is never imported here.
bool is_torch(nb::handle object);
PyObject* needs_autograd();  // the kind of ValueError that refuse_gradient raises
void refuse_gradient(nb::handle tensor, Argument argument);
Array read_torch(nb::handle tensor, Argument argument);
Array allocate_torch(const Layout& layout, const Array& like);
void note_torch_write(nb::handle tensor);

// Other arrays on a GPU, in gpu_arrays.cpp.
std::optional<int> gpu_of(nb::handle object);
Array read_gpu_array(nb::handle object, Argument argument, int gpu);
Array allocate_gpu_array(const Layout& layout, const Array& like);
nb::object view_of_own(const Array& array);  // whose owner is the library's own array
void bind_gpu_arrays(nb::module_& module);

nb::object tuple_of(const std::array<int64_t, INFINIOP_MAX_RANK>& values, int count);
void* stream_from(nb::handle number);

// The element types by the names that both frameworks give them.
struct NamedType {
  const char* name;
  Type type;
};
inline const std::array<NamedType, 13> kTypes{{{"float32", INFINIOP_F32},
                                               {"float16", INFINIOP_F16},
                                               {"bfloat16", INFINIOP_BF16},
                                               {"float64", INFINIOP_F64},
                                               {"int64", INFINIOP_I64},
                                               {"int32", INFINIOP_I32},
                                               {"int16", INFINIOP_I16},
                                               {"int8", INFINIOP_I8},
                                               {"uint64", INFINIOP_U64},
                                               {"uint32", INFINIOP_U32},
                                               {"uint16", INFINIOP_U16},
                                               {"uint8", INFINIOP_U8},
                                               {"bool", INFINIOP_BOOL}}};
size_t index_of(Type type);

// For types whose kind and size determine their fields.
Type integer_type(bool is_signed, int64_t bytes);
std::optional<Type> float_type(int64_t bytes);

void require_rank(int rank, Argument argument);
[[noreturn]] void refuse_type(nb::handle array, Argument argument);

}  // namespace native
