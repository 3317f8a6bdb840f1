// Softmax and the norms. Each makes two or three passes over a slice, of which only the first
// should miss the cache. A variance is taken about the mean, so that it cannot cancel.
#include <limits>

#include "cpu/simd/math.h"
#include "cpu/simd/walks.h"
#include "ops/elementwise/functions/transcendental.h"
#include "ops/norm/cpu/normalization_kernels.h"

namespace tilework::normalization::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

// A NaN may be passed over: it reaches the result through the sum that follows.
template <class Walk>
TILEWORK_INLINE Floats largest(const Walk& walk, const std::byte* x) {
  return walk.reduce(
      -std::numeric_limits<float>::infinity(), [=](auto at) { return at.read(x); },
      [](Floats a, Floats b) { return at_least(a, b); });
}

template <class Walk>
TILEWORK_INLINE Floats sum_of_squares(const Walk& walk, const std::byte* x) {
  return walk.sum([=](auto at) {
    const Floats value = at.read(x);
    return value * value;
  });
}

// The mean is centre + rest. One float would not do where it is large beside the spread.
struct Spread {
  Floats centre, rest, squares;  // the last, of the deviations from the mean
};

// The deviations from a rough mean tell its error. If that is most of them, their squares have
// cancelled, and are taken again about the better mean.
template <class Walk>
TILEWORK_INLINE Spread spread_of(const Walk& walk, const Block& in) {
  const float share = 1 / static_cast<float>(in.length);
  Floats centre = walk.sum([&](auto at) { return at.read(in.x); }) * share;
  for (bool is_first = true;; is_first = false) {
    const auto [sum, squares] =
        walk.sum_and_squares([&](auto at) { return at.read(in.x) - centre; });
    const Floats rest = sum * share, excess = sum * rest, kept = squares - excess;
    const Ints is_sound = excess <= kept;
    if (!is_first || !any(~is_sound)) return {centre, rest, kept};
    centre = is_sound ? centre : centre + rest;
  }
}

template <class Format>
[[gnu::flatten]] void softmax(const Block& block) {
  const Block in = block;
  constexpr bool kKeepsTerms = std::is_same_v<Format, F32Format>;  // in y, between the passes
  const std::byte* const next_row = in.x + in.length * Format::kBytes;
  for_each_walk<Format>(in.count, in.length, in.inner, [&](const auto& walk, int64_t /*slice*/) {
    const Floats top = largest(walk, in.x);
    const Floats factor = 1 / walk.sum([&](auto at) {
      const Floats term = decay(at.read(in.x) - top);
      at.prefetch(next_row);
      if constexpr (kKeepsTerms) at.write(in.y, term);
      return term;
    });
    walk.each([&](auto at) {
      at.write(in.y, (kKeepsTerms ? at.read(in.y) : decay(at.read(in.x) - top)) * factor);
    });
  });
}

template <class Format>
[[gnu::flatten]] void log_softmax(const Block& block) {
  const Block in = block;
  // The other passes wait for memory, so the one that computes fetches for them.
  const std::byte* const next_row = in.x + in.length * Format::kBytes;
  for_each_walk<Format>(in.count, in.length, in.inner, [&](const auto& walk, int64_t /*slice*/) {
    const Floats top = largest(walk, in.x);
    // The largest term, which is 1, stays out of the sum: it would round the small ones away.
    Ints ties{};
    const Floats rest = walk.sum([&](auto at) {
      const Floats below = at.read(in.x) - top;
      at.prefetch(next_row);
      at.prefetch(in.y);
      ties -= as<Ints>(at.within(as<Floats>(below == 0), Floats{}));
      return below == 0 ? Floats{} : decay(below);
    });
    const Floats ones = walk.total(__builtin_convertvector(ties, Floats));
    const Floats shift = functions::Log1p::of<VectorMath>({}, rest + (ones - 1));
    walk.each([&](auto at) { at.write(in.y, (at.read(in.x) - top) - shift); });
  });
}

template <class Format, bool Centres>
[[gnu::flatten]] void standardise(const Block& block) {
  const Block in = block;
  for_each_walk<Format>(in.count, in.length, in.inner, [&](const auto& walk, int64_t /*slice*/) {
    const Spread spread =
        Centres ? spread_of(walk, in) : Spread{.squares = sum_of_squares(walk, in.x)};
    const Floats variance = spread.squares * (1 / static_cast<float>(in.length));
    const Floats factor = 1 / square_root(variance + in.epsilon);
    const Floats centre = spread.centre, offset = -spread.rest * factor;
    // A loop for each common case, since a test for each vector costs as much as its arithmetic.
    const auto write = [&](const auto& finish) {
      walk.each([&](auto at) {
        const Floats x = at.read(in.x);
        at.write(in.y, finish(at, Centres ? multiply_add(x - centre, factor, offset) : x * factor));
      });
    };
    const auto scale_and_shift = [&](auto at, Floats y) {
      return multiply_add(y, at.look_up(in.scale), at.look_up(in.bias));
    };
    constexpr bool kIsRow = std::remove_cvref_t<decltype(walk)>::kIsRow;
    if (kIsRow && Centres && in.scale != nullptr && in.bias != nullptr) {
      write(scale_and_shift);
    } else if (kIsRow && in.scale != nullptr && in.bias == nullptr) {
      write([&](auto at, Floats y) { return y * at.look_up(in.scale); });
    } else if (kIsRow && in.scale == nullptr && in.bias == nullptr) {
      write([](auto /*at*/, Floats y) { return y; });
    } else {
      write([&](auto at, Floats y) {
        if (in.bias == nullptr) return in.scale != nullptr ? y * at.look_up(in.scale) : y;
        return in.scale != nullptr ? scale_and_shift(at, y) : y + at.look_up(in.bias);
      });
    }
  });
}

// A slice of zeros stays so.
template <class Format, bool IsEuclidean>
[[gnu::flatten]] void divide_by_norm(const Block& block) {
  const Block in = block;
  for_each_walk<Format>(in.count, in.length, in.inner, [&](const auto& walk, int64_t /*slice*/) {
    const Floats norm = IsEuclidean
                            ? square_root(sum_of_squares(walk, in.x))
                            : walk.sum([&](auto at) { return VectorMath::abs(at.read(in.x)); });
    walk.each([&](auto at) { at.write(in.y, norm == 0 ? Floats{} : at.read(in.x) / norm); });
  });
}

template <class Format>
[[gnu::flatten]] void moments(const Block& block, const Moments& out) {
  const Block in = block;
  for_each_walk<Format>(in.count, in.length, in.inner, [&](const auto& walk, int64_t slice) {
    const Spread spread = spread_of(walk, in);
    walk.put(out.centres + slice, spread.centre);
    walk.put(out.rests + slice, spread.rest);
    walk.put(out.squares + slice, spread.squares);
  });
}

template <class Format>
[[gnu::flatten]] void shift(const Block& block, const float* means) {
  const Block in = block;
  if (in.inner > 1) {  // in the order of memory, across the columns
    for_each_walk<Format>(in.length, in.inner, 1, [&](const auto& walk, int64_t /*row*/) {
      walk.each([&](auto at) {
        at.write(in.y, multiply_add(at.read(in.x) - at.look_up(means), at.look_up(in.scale),
                                    at.look_up(in.bias)));
      });
    });
    return;
  }
  for_each_walk<Format>(in.count, in.length, 1, [&](const auto& walk, int64_t slice) {
    const Floats mean = walk.get(means + slice), scale = walk.get(in.scale + slice),
                 bias = walk.get(in.bias + slice);
    walk.each([&](auto at) { at.write(in.y, multiply_add(at.read(in.x) - mean, scale, bias)); });
  });
}

}  // namespace

Kernel kernel(Kind kind, DataType type) {
  return with_format(type, [=]<class Format>(Format) {
    constexpr std::array<Kernel, 6> kByKind{softmax<Format>,
                                            log_softmax<Format>,
                                            standardise<Format, true>,
                                            standardise<Format, false>,
                                            divide_by_norm<Format, false>,
                                            divide_by_norm<Format, true>};
    return Kernel{kByKind[static_cast<size_t>(kind)]};
  });
}

MomentKernel moment_kernel(DataType type) {
  return with_format(type, []<class Format>(Format) -> MomentKernel { return moments<Format>; });
}

ShiftKernel shift_kernel(DataType type) {
  return with_format(type, []<class Format>(Format) -> ShiftKernel { return shift<Format>; });
}

}  // namespace tilework::normalization::TILEWORK_ISA
