// The edge of the library: C arguments in, a status and a message out.
#pragma once

#include <initializer_list>

#include "core/error.h"
#include "core/prototype.h"
#include "tilework/core.h"

namespace tilework::abi {

// Records the exception being handled as the calling thread's last error.
infiniopStatus_t record_failure(std::string_view subject) noexcept;

// Runs the body of an exported function. `subject` opens the message if it throws.
template <class Body>
infiniopStatus_t guard(std::string_view subject, const Body& body) noexcept {
  try {
    body();
    return INFINIOP_STATUS_SUCCESS;
  } catch (...) {
    return record_failure(subject);
  }
}

template <class T>
T& non_null(T* pointer, std::string_view name) {
  require(pointer != nullptr, Status::kBadParam, name, " is null");
  return *pointer;
}

// The place where a Create call leaves its object.
template <class T>
T*& receiver(T** pointer, std::string_view name) {
  require(pointer != nullptr, Status::kNoMemory, name,
          " is null; expected the address that receives the new object");
  return *pointer;
}

// The public struct, followed by the arrays that it points to. Null strides mean contiguous.
struct OwnedDescriptor : infiniopTensorDescriptor {
  OwnedDescriptor(infiniopDataLayout_t layout, std::span<const int64_t> given_sizes,
                  const int64_t* given_strides);
  OwnedDescriptor(const OwnedDescriptor&) = delete;
  OwnedDescriptor& operator=(const OwnedDescriptor&) = delete;

  std::array<uint64_t, kMaxRank> sizes{};
  std::array<int64_t, kMaxRank> steps{};
};

DataType read_type(std::string_view name, infiniopDataLayout_t layout);
infiniopDataLayout_t layout_of(DataType type);

// What can be checked of a descriptor without allocating.
struct Header {
  DataType type;
  std::span<const int64_t> shape;
};
Header read_header(std::string_view name, const infiniopTensorDescriptor& given);
Tensor read_tensor(std::string_view name, const infiniopTensorDescriptor& given);

// Checked copies of the descriptors given for `ports`; null ones are left empty.
Tensors read_tensors(std::span<const Port> ports,
                     std::initializer_list<infiniopTensorDescriptor_t> descriptors);

void write_shape(const Shape& inferred, uint64_t* ndim, uint64_t* shape);

}  // namespace tilework::abi
