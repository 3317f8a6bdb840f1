#include "core/scalar.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace tilework {
namespace {

int fraction_bits(DataType type) {
  switch (type) {
    case DataType::kF16:
      return 10;
    case DataType::kBF16:
      return 7;
    case DataType::kF32:
      return 23;
    case DataType::kF64:
      return 52;
    default:
      return 0;
  }
}

uint64_t round_to_float(DataType type, const BitFields& fields, double value) {
  const int fraction = fraction_bits(type);
  const uint64_t sign = std::signbit(value) ? fields.sign : 0;
  if (std::isnan(value)) return fields.infinity | uint64_t{1} << (fraction - 1);
  if (std::isinf(value)) return sign | fields.infinity;
  if (value == 0) return sign;
  const auto bias = static_cast<int>(fields.infinity >> (fraction + 1));
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  // The leading one of a normal number, and any carry from rounding, add to the exponent's field.
  const auto digits =
      static_cast<uint64_t>(std::nearbyint(std::ldexp(std::abs(value), fraction - exponent)));
  return sign | std::min(fields.infinity,
                         (static_cast<uint64_t>(exponent + bias - 1) << fraction) + digits);
}

}  // namespace

static_assert(std::endian::native == std::endian::little);

BitFields::BitFields(DataType type)
    : all(type == DataType::kBool ? 1 : ~uint64_t{0} >> (64 - 8 * size_of(type))),
      sign(type < DataType::kU8 ? all ^ all >> 1 : 0) {
  if (fraction_bits(type) == 0) return;
  fraction = (uint64_t{1} << fraction_bits(type)) - 1;
  infinity = all & ~sign & ~fraction;
}

__int128 BitFields::rank(uint64_t bits) const {
  const __int128 magnitude = bits & ~sign;
  if ((bits & sign) == 0) return magnitude;
  return is_float() ? -magnitude : magnitude - sign;
}

uint64_t read_bits(DataType type, const void* data) {
  uint64_t bits = 0;
  std::memcpy(&bits, data, size_of(type));
  return bits;
}

double read_float(DataType type, const void* data) {
  const uint64_t bits = read_bits(type, data);
  const auto single = [](uint64_t word) {
    return std::bit_cast<float>(static_cast<uint32_t>(word));
  };
  if (type == DataType::kF32) return single(bits);
  if (type == DataType::kF64) return std::bit_cast<double>(bits);
  if (type == DataType::kBF16) return single(bits << 16);
  // An f16's fields within an f32's, scaled by the gap between their biases.
  const uint64_t special = (bits & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
  return single((bits & 0x8000) << 16 | (bits & 0x7fff) << 13 | special) * 0x1p112;
}

uint64_t to_bits(DataType type, double value) {
  if (type == DataType::kF32 && std::abs(value) <= std::numeric_limits<float>::max())
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  const BitFields fields(type);
  if (fields.is_float()) return round_to_float(type, fields, value);
  const auto whole = static_cast<__int128>(std::clamp(value, -0x1p65, 0x1p65));
  const __int128 saturated =
      std::clamp(whole, fields.rank(fields.lowest()), fields.rank(fields.highest()));
  return static_cast<uint64_t>(saturated) & fields.all;
}

}  // namespace tilework
