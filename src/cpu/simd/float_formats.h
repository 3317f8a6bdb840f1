// Vectors of f32 read from and written to memory that holds f32, f16 or bf16.
#pragma once

#include <type_traits>

#include "core/data_type.h"
#include "cpu/simd/simd.h"

namespace tilework::TILEWORK_ISA {

TILEWORK_INLINE Floats from_bf16(Halves v) { return as<Floats>(extend(v) << 16); }

// Rounds to nearest even and keeps subnormals, which the hardware's conversion would flush.
TILEWORK_INLINE Halves to_bf16(Floats v) {
  const auto bits = as<Words>(v);
  const Words rounded = bits + 0x7fff + (bits >> 16 & 1);
  const Words quiet_nan = bits | 0x400000;
  return truncate((v == v ? rounded : quiet_nan) >> 16);  // NOLINT(misc-redundant-expression)
}

template <DataType Type>
struct Format {
  static constexpr int64_t kBytes = size_of(Type);
  using Stored = std::conditional_t<kBytes == 4, Floats, Halves>;
  using Scalar = std::conditional_t<kBytes == 4, float, uint16_t>;

  TILEWORK_INLINE static Floats widen(Stored v) {
    if constexpr (Type == DataType::kF16) {
      return from_f16(v);
    } else if constexpr (Type == DataType::kBF16) {
      return from_bf16(v);
    } else {
      return v;
    }
  }

  TILEWORK_INLINE static Stored narrow(Floats v) {
    if constexpr (Type == DataType::kF16) {
      return to_f16(v);
    } else if constexpr (Type == DataType::kBF16) {
      return to_bf16(v);
    } else {
      return v;
    }
  }

  TILEWORK_INLINE static Floats read(const std::byte* from) { return widen(load<Stored>(from)); }

  // The forms with a count touch `count` <= kLanes elements; lanes beyond them read as zero.
  TILEWORK_INLINE static Floats read(const std::byte* from, int64_t count) {
    return widen(load_bytes<Stored>(from, count * kBytes));
  }

  TILEWORK_INLINE static Floats gather(const std::byte* from, int64_t stride, int64_t count) {
    Stored v{};
    if (count == kLanes) {
      TILEWORK_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) v[lane] = load<Scalar>(from + lane * stride);
    } else {
      for (int lane = 0; lane < count; ++lane) v[lane] = load<Scalar>(from + lane * stride);
    }
    return widen(v);
  }

  TILEWORK_INLINE static void write(std::byte* to, Floats v) { store(to, narrow(v)); }

  TILEWORK_INLINE static void write(std::byte* to, Floats v, int64_t count) {
    store_bytes(to, narrow(v), count * kBytes);
  }

  TILEWORK_INLINE static void scatter(std::byte* to, int64_t stride, Floats v, int64_t count) {
    const Stored narrowed = narrow(v);
#pragma GCC unroll 1
    for (int lane = 0; lane < count; ++lane) store<Scalar>(to + lane * stride, narrowed[lane]);
  }
};

using F32Format = Format<DataType::kF32>;

// Calls body(Format<type>{}) for one of the three float types.
template <class Body>
decltype(auto) with_format(DataType type, const Body& body) {
  if (type == DataType::kF16) return body(Format<DataType::kF16>{});
  if (type == DataType::kBF16) return body(Format<DataType::kBF16>{});
  return body(F32Format{});
}

}  // namespace tilework::TILEWORK_ISA
