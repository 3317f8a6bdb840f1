#include "array.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "devices.h"
#include "dlpack.h"

namespace native {
namespace {

bool is_list_or_number(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()) || PyFloat_Check(object.ptr()) ||
         PyLong_Check(object.ptr());
}

bool follows_array_api(nb::handle object) { return nb::hasattr(object, "__array_namespace__"); }

Array read_unnamed(nb::handle object, Argument argument, std::optional<Type> type) {
  if (is_numpy(object)) return read_numpy(object, argument, {});
  if (is_torch(object)) return read_torch(object, argument);
  if (is_numpy_scalar(object)) return read_numpy(object, argument, {});
  if (is_list_or_number(object)) return read_numpy(object, argument, type);
  if (const std::optional<int> gpu = gpu_of(object)) return read_gpu_array(object, argument, *gpu);
  if (has_only_dlpack(object)) return read_host_dlpack(object, argument);
  if (!follows_array_api(object)) return read_numpy(object, argument, type);
  constexpr int kHost = 1;
  if (nb::cast<int>(object.attr("__dlpack_device__")()[0]) != kHost)
    argument.refuse(PyExc_ValueError, "is on another device; expected the CPU or an NVIDIA GPU");
  Array array = read_numpy(object, argument, {});
  array.framework = Framework::kOther;
  return array;
}

}  // namespace

Layout Layout::contiguous(Type type, std::span<const uint64_t> shape) {
  Layout layout{.type = type, .rank = static_cast<int>(shape.size())};
  uint64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    layout.shape[axis] = static_cast<int64_t>(shape[axis]);
    layout.strides[axis] = static_cast<int64_t>(stride);
    stride *= std::max<uint64_t>(shape[axis], 1);
  }
  return layout;
}

std::string Layout::shape_text() const {
  std::string text = "[";
  for (int axis = 0; axis < rank; ++axis)
    text += (axis > 0 ? ", " : "") + std::to_string(shape[axis]);
  return text + "]";
}

bool Layout::repeats() const {
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] > 1 && strides[axis] == 0) return true;
  }
  return false;
}

Layout Layout::dense() const {
  Layout layout = contiguous(type, sizes());
  if (repeats()) return layout;
  std::vector<int> order;
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (shape[axis] > 1) order.push_back(axis);
  }
  std::ranges::sort(order, {}, [&](int axis) { return std::abs(strides[axis]); });
  int64_t stride = 1;
  for (const int axis : order) {
    layout.strides[axis] = stride;
    stride *= shape[axis];
  }
  return layout;
}

int64_t Layout::elements() const {
  int64_t count = 1;
  for (int axis = 0; axis < rank; ++axis) count *= shape[axis];
  return count;
}

TensorDescriptor Layout::describe() const {
  infiniopTensorDescriptor_t desc = nullptr;
  check(infiniopCreateTensorDescriptor(&desc, rank, sizes().data(), strides.data(), type));
  return {desc, infiniopDestroyTensorDescriptor};
}

bool Layout::operator==(const Layout& other) const {
  return type == other.type && rank == other.rank &&
         std::equal(shape.begin(), shape.begin() + rank, other.shape.begin()) &&
         std::equal(strides.begin(), strides.begin() + rank, other.strides.begin());
}

std::pair<int64_t, int64_t> Layout::extent() const {
  int64_t begin = 0, end = type.size;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t reach = strides[axis] * (shape[axis] - 1) * type.size;
    (reach < 0 ? begin : end) += reach;
  }
  return {begin, end};
}

bool Array::overlaps(const Array& other) const {
  const auto [begin, end] = extent();
  const auto [other_begin, other_end] = other.extent();
  const intptr_t apart = reinterpret_cast<intptr_t>(other.data) - reinterpret_cast<intptr_t>(data);
  return begin < apart + other_end && apart + other_begin < end && elements() > 0 &&
         other.elements() > 0;
}

bool is_array(nb::handle object) {
  return is_numpy(object) || is_torch(object) || is_numpy_scalar(object) ||
         (!is_list_or_number(object) &&
          (follows_array_api(object) || has_only_dlpack(object) || gpu_of(object)));
}

Array read_array(nb::handle object, Argument argument, std::optional<Type> type) {
  Array array = read_unnamed(object, argument, type);
  array.name = argument.name;
  // PyTorch has such tensors where it maps a safetensors file whose header is not padded.
  const bool is_misaligned = (reinterpret_cast<uintptr_t>(array.data) & (array.type.size - 1)) != 0;
  if (is_misaligned && array.device == kCpu) realign(array);
  return array;
}

Array allocate(const Layout& layout, const Array& like) {
  if (like.framework == Framework::kTorch) return allocate_torch(layout, like);
  return like.device == kCpu ? allocate_numpy(layout) : allocate_gpu_array(layout, like);
}

Array allocate_bytes(int64_t count, const Array& like) {
  return allocate(Layout::contiguous(INFINIOP_U8, std::array{static_cast<uint64_t>(count)}), like);
}

nb::object to_python(const Array& result, const Array& like) {
  if (like.framework != Framework::kOther || !follows_array_api(like.given)) return result.given;
  return like.given.attr("__array_namespace__")().attr(
      like.device == kCpu ? "asarray" : "from_dlpack")(result.given);
}

nb::object tuple_of(const std::array<int64_t, INFINIOP_MAX_RANK>& values, int count) {
  nb::object tuple = nb::steal(PyTuple_New(count));
  for (int i = 0; i < count; ++i) PyTuple_SetItem(tuple.ptr(), i, PyLong_FromLongLong(values[i]));
  return tuple;
}

void* stream_from(nb::handle number) {
  // 1 is another name of the legacy stream.
  const auto address = nb::cast<uintptr_t>(number);
  return std::bit_cast<void*>(address > 1 ? address : 0);
}

size_t index_of(Type type) {
  return std::ranges::find(kTypes, type, &NamedType::type) - kTypes.begin();
}

Type integer_type(bool is_signed, int64_t bytes) {
  const auto size = static_cast<unsigned short>(bytes);
  const unsigned short sign = is_signed ? 1 : 0;
  return {1, sign, size, static_cast<unsigned short>(size * 8 - sign), 0};
}

std::optional<Type> float_type(int64_t bytes) {
  if (bytes == 2) return INFINIOP_F16;
  if (bytes == 4) return INFINIOP_F32;
  if (bytes == 8) return INFINIOP_F64;
  return std::nullopt;
}

void require_rank(int rank, Argument argument) {
  if (rank <= INFINIOP_MAX_RANK) return;
  argument.refuse(PyExc_ValueError, "has rank " + std::to_string(rank) + "; expected at most 16");
}

void refuse_type(nb::handle array, Argument argument) {
  argument.refuse(PyExc_TypeError, "has type " + text_of(array.attr("dtype")) +
                                       "; expected a float, integer or bool type");
}

}  // namespace native
