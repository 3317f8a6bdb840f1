// Element types and sets of them.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace tilework {

// The signed types come before kU8.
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
  constexpr TypeSet operator|(TypeSet other) const {
    other.bits_ |= bits_;
    return other;
  }
  constexpr bool operator==(const TypeSet&) const = default;
  constexpr DataType first() const { return static_cast<DataType>(std::countr_zero(bits_)); }
  constexpr bool contains(DataType type) const {
    return (bits_ >> static_cast<unsigned>(type) & 1U) != 0;
  }

 private:
  unsigned bits_ = 0;
};

inline constexpr TypeSet kFloats{DataType::kF16, DataType::kBF16, DataType::kF32};
inline constexpr TypeSet kReals = kFloats | TypeSet{DataType::kF64};
inline constexpr TypeSet kIndexTypes{DataType::kI32, DataType::kI64};
inline constexpr TypeSet kIntegerTypes =
    kIndexTypes | TypeSet{DataType::kI8,  DataType::kI16, DataType::kU8,
                          DataType::kU16, DataType::kU32, DataType::kU64};
inline constexpr TypeSet kNumbers = kReals | kIntegerTypes;
inline constexpr TypeSet kAllTypes = kNumbers | TypeSet{DataType::kBool};

// In the order of DataType.
inline constexpr std::array<std::string_view, kDataTypeCount> kNumPyNames{
    "float16", "bfloat16", "float32", "float64", "int8",   "int16", "int32",
    "int64",   "uint8",    "uint16",  "uint32",  "uint64", "bool"};

void append(std::string& out, DataType type);
void append(std::string& out, TypeSet types);

}  // namespace tilework
