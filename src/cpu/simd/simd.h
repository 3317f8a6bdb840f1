// The thin layer between kernels and an instruction set. Each set's header supplies:
//
//   kRegisters              how many vector registers there are
//   multiply_add(a, b, c)   a * b + c, fused where the set can
//   accumulate(a, b, c)     the same, in c's register and in program order: left to themselves,
//                           compilers reorder a full register tile until it spills
//   LiveLanes(index, end)   the lanes where index < end. Its accumulate(admit(a), b, c) takes the
//                           other lanes of a as zero, whatever they hold
//   at_least(x, low)        x < low ? low : x, so a NaN in x stays; at_most likewise
//   square_root(x)          correctly rounded
//   scale(x, n)             x * 2^n for whole n within 250 of zero, rounded once if x is near 1;
//                           scale<true> is for n that is itself a normal number's exponent
//   load_bytes<V>(p, n)     the first n <= sizeof(V) bytes, then zeros; reads nothing beyond them
//   store_bytes(p, v, n)    the converse
//   store_lanes(p, v, n)    the same for n floats, which can be faster
//   kHasMasks               whether those three cost no more than a whole load or store
//   extend, truncate        between 16-bit and 32-bit lanes; truncate takes values under 2^16
//   from_f16, to_f16        exact, and rounded to nearest even
//   load_widened<To, From>(p)  unsigned lanes from bytes, or from values half as wide
//   multiply_halves(a, b)   the 64-bit products of the low 32 bits of each 64-bit lane
//   stream(p, v)            an aligned store that need not read or keep the cache line
//   any(v)                  whether any bit is set
//   lane_bits(mask)         a bit for each lane in which a comparison held
//   permute(v, index)       lane i becomes v[index[i]]
//   permute_near(v, index)  the same at its cheapest, within each run of kNearLanes lanes
//   transpose(rows)         a square of kLanes vectors, in place
//   kHasPairDot, pair_dot   c plus the dot product of the two bf16 values in each lane of a and b
//   try_round_to_bf16(v, r) with pair_dot: false if a subnormal lane has been flushed to zero.
//                           It also takes two vectors at once
//   load_shorts<V>(p, bits) with pair_dot: the 16-bit lanes that have a bit, and zeros elsewhere
//   low_bytes(v)            the lowest byte of each 32-bit lane
//   to_bytes(v, zero)       four vectors in order, rounded to nearest even, plus zero, as u8. They
//                           must be under 2^14. What is below 0 gives 0, and so does NaN
//   look_up(table, v)       each byte's entry in a table of 256
//   byte_products(a, b, c)  c plus the four products of bytes in each lane. Those of b are signed,
//                           and those of a if kSignedBytes. A set with kPairsSaturate has instead:
//   byte_pairs(a, b)        each 16 bits' two products of u8 and i8, added with saturation
//   add_byte_pairs(a, b, c) c plus those, wrapping, in c's register and in program order
//   negate_bytes(a, b)      a's bytes, negated where b's are negative; anything where b's are 0
//   short_pairs(a, b)       each lane's two products of i16, added
//   add_short_pairs(a, b, c)  c plus those, as add_byte_pairs does
//   kHasByteDot, byte_dot   byte_products in one instruction, which never saturates
#pragma once

#include "cpu/simd/vector.h"

#include TILEWORK_ISA_HEADER

namespace tilework::TILEWORK_ISA {

// Few processors need the generic set, so where a kernel has variants for speed, it takes only one.
inline constexpr bool kIsGeneric = kRegisters * kLanes <= 64;

}  // namespace tilework::TILEWORK_ISA
