// ONNX's types of 8 bits and fewer that a graph lacks. It holds each element in a byte: an integer
// as its value, and a float as its bits. Only the importer knows what the bytes mean.
#pragma once

#include <array>

#include "core/data_type.h"

namespace tilework::onnx {

struct NarrowType {
  int64_t number;  // ONNX's
  int bits;
  bool is_signed = true;

  // Of a float. The last three are codes, and -1 where it has none. Its sign is the highest bit.
  int fraction_bits = -1, bias = 0;
  int largest = 0, infinity = -1, nan = -1;

  constexpr bool is_float() const { return fraction_bits >= 0; }
  constexpr DataType holder() const {
    return is_signed && !is_float() ? DataType::kI8 : DataType::kU8;
  }
};

inline constexpr auto kNarrowTypes = std::to_array<NarrowType>({
    {17, 8, true, 3, 7, 0x7e, -1, 0x7f},     // FLOAT8E4M3FN
    {18, 8, true, 3, 8, 0x7f, -1, 0x80},     // FLOAT8E4M3FNUZ
    {19, 8, true, 2, 15, 0x7b, 0x7c, 0x7e},  // FLOAT8E5M2
    {20, 8, true, 2, 16, 0x7f, -1, 0x80},    // FLOAT8E5M2FNUZ
    {21, 4, false},                          // UINT4
    {22, 4},                                 // INT4
    {23, 4, true, 1, 1, 7},                  // FLOAT4E2M1
    {24, 8, false, 0, 127, 0xfe, -1, 0xff},  // FLOAT8E8M0
    {25, 2, false},                          // UINT2
    {26, 2},                                 // INT2
});

// Null for any other type.
constexpr const NarrowType* find_narrow_type(int64_t number) {
  for (const NarrowType& type : kNarrowTypes) {
    if (type.number == number) return &type;
  }
  return nullptr;
}

}  // namespace tilework::onnx
