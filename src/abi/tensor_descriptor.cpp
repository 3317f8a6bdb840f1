#include "abi/boundary.h"

namespace tilework::abi {

static_assert(sizeof(infiniopDataLayout_t) == 4);
static_assert(INFINIOP_MAX_RANK == kMaxRank);

OwnedDescriptor::OwnedDescriptor(infiniopDataLayout_t layout, std::span<const int64_t> given_sizes,
                                 const int64_t* given_strides)
    : infiniopTensorDescriptor{layout, given_sizes.size(), nullptr, nullptr} {
  shape = sizes.data();
  strides = steps.data();
  int64_t contiguous = 1;
  for (size_t axis = ndim; axis-- > 0;) {
    sizes[axis] = given_sizes[axis];
    steps[axis] = given_strides != nullptr ? given_strides[axis] : contiguous;
    contiguous *= std::max<int64_t>(given_sizes[axis], 1);
  }
}

DataType read_type(std::string_view name, infiniopDataLayout_t layout) {
  for (int i = 0; i < kDataTypeCount; ++i) {
    if (layout == layout_of(static_cast<DataType>(i))) return static_cast<DataType>(i);
  }
  fail(Status::kBadType, name, " has the data layout ",
       Shape{layout.packed, layout.sign, layout.size, layout.mantissa, layout.exponent},
       "; expected one of the type constants");
}

infiniopDataLayout_t layout_of(DataType type) {
#define TILEWORK_MATCH(name, ...) \
  if (type == DataType::k##name) return INFINIOP_##name;
  INFINIOP_NUMERIC_TYPES(TILEWORK_MATCH)
#undef TILEWORK_MATCH
  return INFINIOP_BOOL;
}

Header read_header(std::string_view name, const infiniopTensorDescriptor& given) {
  const DataType type = read_type(name, given.dt);
  const uint64_t rank = given.ndim;
  require(rank <= kMaxRank, Status::kBadShape, name, " has rank ", rank, "; expected at most ",
          kMaxRank);
  require(rank == 0 || given.shape != nullptr, Status::kBadParam, name,
          " has a null shape; expected ", rank, " sizes");
  for (size_t axis = 0; axis < rank; ++axis) {
    require(given.shape[axis] <= kSizeLimit, Status::kBadShape, name, " has size ",
            given.shape[axis], " on axis ", axis, "; expected at most 2^56");
  }
  return {type, {reinterpret_cast<const int64_t*>(given.shape), rank}};
}

Tensor read_tensor(std::string_view name, const infiniopTensorDescriptor& given) {
  const auto [type, shape] = read_header(name, given);
  return Tensor::make(
      name, type, {shape.begin(), shape.end()},
      given.strides != nullptr ? Shape(given.strides, given.strides + shape.size()) : Shape());
}

Tensors read_tensors(std::span<const Port> ports,
                     std::initializer_list<infiniopTensorDescriptor_t> descriptors) {
  Tensors tensors;
  tensors.reserve(descriptors.size());
  for (const infiniopTensorDescriptor* given : descriptors) {
    const std::string_view name = ports[tensors.size()].name;
    auto& tensor = tensors.emplace_back();
    // Checked again, because the struct is the caller's to change.
    if (given != nullptr) tensor = read_tensor(name, *given);
  }
  return tensors;
}

void write_shape(const Shape& inferred, uint64_t* ndim, uint64_t* shape) {
  uint64_t& rank = non_null(ndim, "ndim");
  std::ranges::copy(inferred, &non_null(shape, "shape"));
  rank = inferred.size();
}

}  // namespace tilework::abi

using namespace tilework;

infiniopStatus_t infiniopCreateTensorDescriptor(infiniopTensorDescriptor_t* desc, uint64_t ndim,
                                                const uint64_t* shape, const int64_t* strides,
                                                infiniopDataLayout_t dt) {
  return abi::guard("TensorDescriptor", [&] {
    auto& result = abi::receiver(desc, "desc");
    const Tensor tensor = abi::read_tensor(
        "the tensor", {dt, ndim, const_cast<uint64_t*>(shape), const_cast<int64_t*>(strides)});
    result = new abi::OwnedDescriptor(dt, tensor.shape, strides);
  });
}

infiniopStatus_t infiniopDestroyTensorDescriptor(infiniopTensorDescriptor_t desc) {
  delete static_cast<abi::OwnedDescriptor*>(desc);
  return INFINIOP_STATUS_SUCCESS;
}
