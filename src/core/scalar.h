// Single values of any element type, held as their bits in the low bytes of a word.
#pragma once

#include "core/data_type.h"

namespace tilework {

// The bits of a type's elements: all of them, its sign, and a float's fraction and infinity.
struct BitFields {
  explicit BitFields(DataType type);

  uint64_t all, sign, fraction = 0, infinity = 0;

  bool is_float() const { return fraction != 0; }
  bool is_nan(uint64_t bits) const { return is_float() && (bits & ~sign) > infinity; }

  // The infinities of a float type, or the limits of any other.
  uint64_t lowest() const { return sign | infinity; }
  uint64_t highest() const { return is_float() ? infinity : all & ~sign; }

  // A number that orders values that are not NaN. Both zeros get the same one.
  __int128 rank(uint64_t bits) const;
};

uint64_t read_bits(DataType type, const void* data);

// For a float type.
double read_float(DataType type, const void* data);

// Floats round to nearest even. For other types `value` must be whole or infinite, and saturates.
uint64_t to_bits(DataType type, double value);

}  // namespace tilework
