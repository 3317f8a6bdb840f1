#include <array>
#include <memory>

#include "abi/boundary.h"

namespace tilework::abi {
namespace {

static_assert(sizeof(infiniopDataLayout_t) == 4);
static_assert(INFINIOP_MAX_RANK == kMaxRank);

// The public struct, followed by the arrays that it points to.
struct OwnedDescriptor : infiniopTensorDescriptor {
  std::array<uint64_t, kMaxRank> sizes{};
  std::array<int64_t, kMaxRank> steps{};
};

DataType read_type(std::string_view name, infiniopDataLayout_t layout) {
#define TILEWORK_MATCH(type, ...) \
  if (layout == INFINIOP_##type) return DataType::k##type;
  INFINIOP_NUMERIC_TYPES(TILEWORK_MATCH)
#undef TILEWORK_MATCH
  if (layout == INFINIOP_BOOL) return DataType::kBool;
  fail(Status::kBadType, name, " has the data layout ",
       Shape{layout.packed, layout.sign, layout.size, layout.mantissa, layout.exponent},
       "; expected one of the type constants");
}

Tensor read_tensor(std::string_view name, infiniopDataLayout_t layout, uint64_t rank,
                   const uint64_t* sizes, const int64_t* strides) {
  const DataType type = read_type(name, layout);
  require(rank <= kMaxRank, Status::kBadShape, name, " has rank ", rank, "; expected at most ",
          kMaxRank);
  require(rank == 0 || sizes != nullptr, Status::kBadParam, name, " has a null shape; expected ",
          rank, " sizes");
  Shape shape(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    require(sizes[axis] <= kSizeLimit, Status::kBadShape, name, " has size ", sizes[axis],
            " on axis ", axis, "; expected at most 2^56");
    shape[axis] = static_cast<int64_t>(sizes[axis]);
  }
  return Tensor::make(name, type, std::move(shape),
                      strides != nullptr ? Shape(strides, strides + rank) : Shape());
}

}  // namespace

Tensors read_tensors(std::span<const Port> ports,
                     std::initializer_list<infiniopTensorDescriptor_t> descriptors) {
  Tensors tensors;
  tensors.reserve(descriptors.size());
  for (const infiniopTensorDescriptor* given : descriptors) {
    const std::string_view name = ports[tensors.size()].name;
    auto& tensor = tensors.emplace_back();
    // Checked again, because the struct is the caller's to change.
    if (given == nullptr) continue;
    tensor = read_tensor(name, given->dt, given->ndim, given->shape, given->strides);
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
    abi::read_tensor("the tensor", dt, ndim, shape, strides);
    auto owned = std::make_unique<abi::OwnedDescriptor>();
    owned->dt = dt;
    owned->ndim = ndim;
    owned->shape = owned->sizes.data();
    owned->strides = owned->steps.data();
    int64_t contiguous = 1;
    for (size_t axis = ndim; axis-- > 0;) {
      owned->sizes[axis] = shape[axis];
      owned->steps[axis] = strides != nullptr ? strides[axis] : contiguous;
      contiguous *= std::max<int64_t>(static_cast<int64_t>(shape[axis]), 1);
    }
    result = owned.release();
  });
}

infiniopStatus_t infiniopDestroyTensorDescriptor(infiniopTensorDescriptor_t desc) {
  delete static_cast<abi::OwnedDescriptor*>(desc);
  return INFINIOP_STATUS_SUCCESS;
}
