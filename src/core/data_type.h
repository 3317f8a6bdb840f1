// Element types and sets of them.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace tilework {

enum class DataType : uint8_t {
  kF16,
  kBF16,
  kF32,
  kF64,
  kI8,
  kI16,
  kI32,
  kI64,
  kU8,
  kU16,
  kU32,
  kU64,
  kBool,
};
inline constexpr int kDataTypeCount = 13;

constexpr int64_t size_of(DataType type) {
  constexpr std::array<int8_t, kDataTypeCount> kSizes{2, 2, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 1};
  return kSizes[static_cast<size_t>(type)];
}

class TypeSet {
 public:
  constexpr TypeSet(std::initializer_list<DataType> types) {
    for (const DataType type : types) bits_ |= 1U << static_cast<unsigned>(type);
  }
  constexpr bool contains(DataType type) const {
    return (bits_ >> static_cast<unsigned>(type) & 1U) != 0;
  }

 private:
  unsigned bits_ = 0;
};

inline constexpr TypeSet kFloats{DataType::kF16, DataType::kBF16, DataType::kF32};

void append(std::string& out, DataType type);
void append(std::string& out, TypeSet types);

}  // namespace tilework
