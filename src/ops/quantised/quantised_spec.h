// What the quantised operators share. An integer q stands for (q - zero_point) * scale.
//
// Sums are exact. What follows them is a fixed order of f32 operations, none fused and each rounded
// to nearest even, so that every processor gives the same integers.
#pragma once

#include "lower/operator.h"

namespace tilework::quantised {

inline constexpr TypeSet kBytes{DataType::kI8, DataType::kU8};

// The most products of 8-bit differences whose sum is sure to fit i32.
inline constexpr int64_t kLargestProduct = int64_t{255} * 255;
inline constexpr int64_t kMostDepth = 0x7fffffff / kLargestProduct;

// The most pixels of an average, likewise.
inline constexpr int64_t kMostWindow = 0x7fffffff / 255;

constexpr int32_t lowest_of(DataType type) { return type == DataType::kI8 ? -128 : 0; }

inline bool has_adjacent(const Tensor& tensor, int axis) {
  return tensor.shape[axis] <= 1 || tensor.strides[axis] == 1;
}

// Null, as for an omitted zero point, reads as 0.
inline int32_t read_byte(DataType type, const void* bytes, int64_t index = 0) {
  if (bytes == nullptr) return 0;
  const int32_t bits = static_cast<const uint8_t*>(bytes)[index];
  return type == DataType::kI8 ? (bits ^ 128) - 128 : bits;
}

// Refuses a scale that is not finite.
void check_scale(std::string_view name, double scale);
void check_scales(std::string_view name, const float* scales, int64_t count);
inline float read_scale(std::string_view name, const void* scale) {
  check_scale(name, *static_cast<const float*>(scale));
  return *static_cast<const float*>(scale);
}

// A clip's bounds as they apply after the division by a scale, which may be negative or zero. Here
// as everywhere, 0 over a scale of 0 gives the least integer.
Coefficients bounds_over(Coefficients bounds, float scale);

// For infer_shapes, so that bad constants are refused when a graph is made. An omitted one passes.
void check_constant_scales(const Arguments& in, size_t port);

// The same, for a scale and the zero point after it, which must have one element each.
void check_single_scale(const Arguments& in, size_t port);

constexpr Port scale_port(std::string_view name, bool optional = false) {
  return {.name = name, .types = kFloats, .optional = optional};
}
constexpr Port zero_port(std::string_view name, int of, TypeSet types = kBytes) {
  return {.name = name, .types = types, .same_type_as = of, .optional = true};
}

// That of the zero point, and without one u8.
inline DataType type_given_by(const Arguments& in, size_t zero_port) {
  return in.inputs[zero_port] ? in[zero_port].type() : DataType::kU8;
}

}  // namespace tilework::quantised
