// Element types as kernels see them.
#pragma once

#include <cuda_runtime.h>

#include <cstring>
#include <type_traits>

#include "core/data_type.h"
#include "core/type_list.h"
#include "cuda/instructions.cuh"

namespace tilework::cuda {

enum class F16 : uint16_t {};
enum class BF16 : uint16_t {};

// In the order of DataType.
using Elements = std::tuple<F16, BF16, float, double, int8_t, int16_t, int32_t, int64_t, uint8_t,
                            uint16_t, uint32_t, uint64_t, bool>;

template <class T>
inline constexpr auto kTypeOf = static_cast<DataType>(kPositionIn<T, Elements>);

template <size_t Bytes>
using Unsigned = std::conditional_t<
    Bytes == 1, uint8_t,
    std::conditional_t<Bytes == 2, uint16_t, std::conditional_t<Bytes == 4, uint32_t, uint64_t>>>;

template <class To, class From>
__host__ __device__ To as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// From the low bytes of a word, as core/scalar.h holds values.
template <class T>
__host__ __device__ T from_bits(uint64_t bits) {
  return as<T>(static_cast<Unsigned<sizeof(T)>>(bits));
}

// f16 and bf16 as f32, and every other type as it is.
template <class T>
__device__ auto widen(T value) {
  if constexpr (std::is_same_v<T, F16>) {
    return widen_f16(static_cast<uint16_t>(value));
  } else if constexpr (std::is_same_v<T, BF16>) {
    return as<float>(static_cast<uint32_t>(value) << 16);
  } else {
    return value;
  }
}

template <class T, class Wide>
__device__ T narrow(Wide value) {
  if constexpr (std::is_same_v<T, F16>) {
    return F16{round_to_f16(value)};
  } else if constexpr (std::is_same_v<T, BF16>) {
    return BF16{round_to_bf16(value)};
  } else {
    return static_cast<T>(value);
  }
}

template <class T>
__device__ bool is_nan(T value) {
  return widen(value) != widen(value);  // NOLINT(misc-redundant-expression)
}

// These call choose(T{}) for the type that is named at run time.

template <class Choose>
auto with_width(int64_t width, const Choose& choose) {
  if (width == 1) return choose(uint8_t{});
  if (width == 2) return choose(uint16_t{});
  return width == 4 ? choose(uint32_t{}) : choose(uint64_t{});
}

template <class Choose>
auto with_float(DataType type, const Choose& choose) {
  if (type == DataType::kF16) return choose(F16{});
  return type == DataType::kBF16 ? choose(BF16{}) : choose(float{});
}

template <class Choose>
auto with_integer(DataType type, const Choose& choose) {
  return with_width(size_of(type), [&]<class U>(U) {
    return type < DataType::kU8 ? choose(std::make_signed_t<U>{}) : choose(U{});
  });
}

template <class Choose>
auto with_number(DataType type, const Choose& choose) {
  if (type == DataType::kF64) return choose(double{});
  return kFloats.contains(type) ? with_float(type, choose) : with_integer(type, choose);
}

}  // namespace tilework::cuda
