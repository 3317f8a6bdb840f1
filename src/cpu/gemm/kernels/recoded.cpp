#include "cpu/gemm/recoded.h"

#include <optional>

#include "cpu/gemm/kernels/prefetch.h"
#include "cpu/simd/simd.h"

namespace tilework::cpu::gemm::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

// Four values this far from the centre, times 255, fit 16 bits. So do two at twice the distance.
constexpr int32_t kSafe = 32;

TILEWORK_INLINE Bytes bytes_of(int32_t value) {
  return broadcast<Bytes>(static_cast<uint8_t>(std::clamp(value, 0, 255)));
}
TILEWORK_INLINE Bytes greater(Bytes a, Bytes b) { return a > b ? a : b; }
TILEWORK_INLINE Bytes lesser(Bytes a, Bytes b) { return a < b ? a : b; }

// Calls put(word, bytes) for each vector of a row, the last filled up with the centre. Gives the
// start of the row's sums.
template <class Put>
TILEWORK_INLINE uint32_t read_row(const Word* row, int64_t depth, int32_t centre, const Put& put) {
  Words total{};
  const auto take = [&](int64_t word, Bytes v) {
    total += short_pairs(byte_pairs(v, bytes_of(1)), broadcast<Shorts>(uint16_t{1}));
    put(word, v);
  };
  const int64_t whole = depth / kVectorBytes * kLanes, rest = depth % kVectorBytes;
  for (int64_t word = 0; word < whole; word += kLanes) take(word, load<Bytes>(row + word));
  if (rest > 0) {
    const auto places = as<Bytes>(lane_numbers() * 0x04040404 + 0x03020100);
    take(whole, places < bytes_of(static_cast<int32_t>(rest)) ? load_bytes<Bytes>(row + whole, rest)
                                                              : bytes_of(centre));
  }
  const uint32_t sum = across_lanes(total, [](Words a, Words b) { return a + b; })[0];
  return 128 * (static_cast<uint32_t>(centre * round_up(depth, kVectorBytes)) - sum);
}

// Of the four bytes whose products will share 16 bits, in the place of each pair.
TILEWORK_INLINE Vector<int16_t> shared_sums(Bytes v) {
  const auto pairs = as<Words>(byte_pairs(v, bytes_of(1)));
  return as<Vector<int16_t>>(pairs + shuffle<partner<1>>(pairs, pairs));
}

// Gives the length of the excess, unless it passes the allowance.
[[maybe_unused]] std::optional<int64_t> trim(ByteRows from, Recoding to, int32_t centre) {
  std::array<Bytes, Excess::kMostPerWord + 1> low, high;  // of what each part can reach
  for (int32_t part = 0; part <= Excess::kMostPerWord; ++part) {
    low[part] = bytes_of(centre - kSafe * (1 + 2 * part));
    high[part] = bytes_of(centre + kSafe * (1 + 2 * part));
  }
  const Bytes middle = bytes_of(centre);
  int64_t count = 0;
  for (int32_t row = 0; row < from.count; ++row) {
    const auto list = [&](int64_t word, Ints excess) {
      for (uint32_t bits = lane_bits(excess != 0); bits != 0; bits &= bits - 1) {
        const int lane = std::countr_zero(bits);
        to.excess[count++] = {word + lane, row, as<Word>(excess[lane])};
      }
    };
    const auto put = [&](int64_t word, Bytes v) {
      const auto unsafe = as<Bytes>((shared_sums(greater(v, middle) - middle) > 127) |
                                    (shared_sums(middle - lesser(v, middle)) > 128));
      Bytes kept = v;
      if (any(as<Ints>(unsafe))) [[unlikely]] {
        const auto reached = [&](int part) {
          return (lesser(greater(v, low[part]), high[part]) & unsafe) | (v & ~unsafe);
        };
        Bytes done = kept = reached(0);
        for (int part = 1; any(as<Ints>(done ^ v)); ++part) {
          list(word, as<Ints>(reached(part) - done));
          done = reached(part);
        }
      }
      store(to.words + row * to.pitch + word, kept - middle);
    };
    to.starts[row] = read_row(from.words + row * from.pitch, to.depth, centre, put);
    if (static_cast<double>(count) >
        to.allowance * static_cast<double>(row + 1 + Recoding::kSpareRows))
      return std::nullopt;
  }
  return count;
}

[[maybe_unused]] void widen(ByteRows from, Recoding to, int32_t centre) {
  for (int64_t row = 0; row < from.count; ++row) {
    Word* const words = to.words + row * to.pitch;
    const auto put = [&](int64_t word, Bytes v) {
      store(words + word, (as<Shorts>(v) & 255) - static_cast<uint16_t>(centre));
      store(words + to.pitch / 2 + word, (as<Shorts>(v) >> 8) - static_cast<uint16_t>(centre));
    };
    to.starts[row] = read_row(from.words + row * from.pitch, to.depth, centre, put);
  }
}

[[maybe_unused]] [[gnu::flatten]] ByteRows recode(const ByteRows& from, const Recoding& to) {
  const int32_t centre = std::clamp(from.zero, kSafe, 255 - kSafe);
  const std::optional<int64_t> count = trim(from, to, centre);
  if (!count) widen(from, to, centre);
  return {to.words,
          to.pitch,
          from.count,
          from.zero - centre,
          !count,
          to.starts,
          {to.excess, to.excess + count.value_or(0)}};
}

[[maybe_unused]] TILEWORK_INLINE Words widened(Shorts sums) {
  return short_pairs(sums, broadcast<Shorts>(uint16_t{1}));
}

// Sums of integers have no latency to hide, so three rows do. They leave registers for two steps.
template <int Rows, int Vectors, bool IsWidened>
TILEWORK_INLINE void multiply_tile(const ByteRows& a, int64_t first, int64_t words, const Word* b,
                                   Lookahead& ahead, float* to) {
  constexpr int64_t kWidth = int64_t{Vectors} * kLanes;
  Words sums[Rows][Vectors];
  const auto each = [&](const auto& body) {
    TILEWORK_UNROLL
    for (int64_t row = 0; row < Rows; ++row) {
      TILEWORK_UNROLL
      for (int64_t v = 0; v < Vectors; ++v) body(sums[row][v], row, v * kLanes);
    }
  };
  each([&](Words& sum, int64_t row, int64_t) { sum = broadcast<Words>(a.starts[first + row]); });
  const Word* left = a.words + first * a.pitch;
  const auto word = [&](int64_t row, int64_t k) { return broadcast(left[row * a.pitch + k]); };
  for (const Word* const end = left + words; left < end; left += 2, b += 2 * kWidth) {
    prefetch<64, /*IsOneRun=*/true>(ahead);
    if constexpr (IsWidened) {
      TILEWORK_UNROLL
      for (int64_t k = 0; k < 2; ++k) {
        each([&](Words& sum, int64_t row, int64_t column) {
          const auto right = load<Shorts>(b + k * kWidth + column);
          sum += short_pairs(right & 255, as<Shorts>(word(row, k))) +
                 short_pairs(right >> 8, as<Shorts>(word(row, k + a.pitch / 2)));
        });
      }
    } else {
      each([&](Words& sum, int64_t row, int64_t column) {
        sum += widened(byte_pairs(load<Bytes>(b + column), as<Bytes>(word(row, 0))) +
                       byte_pairs(load<Bytes>(b + kWidth + column), as<Bytes>(word(row, 1))));
      });
    }
  }
  each([&](Words& sum, int64_t row, int64_t column) {
    store(to + (first + row) * kWidth + column, sum);
  });
}

template <int Vectors, bool IsWidened>
[[gnu::flatten, gnu::noinline]] void multiply_tiles(ByteRows a, int64_t words, Panel panel,
                                                    float* sums) {
  constexpr int64_t kRows = 3;
  const bool fetches = panel.next.data != nullptr;
  // It takes a step for each pair of words.
  Lookahead ahead{reinterpret_cast<uintptr_t>(fetches ? panel.next.data : panel.words),
                  fetches ? ceil_div(8 * panel.width, ceil_div(a.count, kRows)) : 0};
  int64_t row = 0;
  for (; row + kRows <= a.count; row += kRows)
    multiply_tile<kRows, Vectors, IsWidened>(a, row, words, panel.words, ahead, sums);
  for (; row < a.count; ++row)
    multiply_tile<1, Vectors, IsWidened>(a, row, words, panel.words, ahead, sums);
}

template <int Vectors = kRegisters / 8>
void multiply_recoded(const ByteRows& a, int64_t words, const Panel& panel, float* sums) {
  constexpr int64_t kWidth = int64_t{Vectors} * kLanes;
  if constexpr (Vectors > 1) {
    if (panel.width < kWidth) return multiply_recoded<Vectors - 1>(a, words, panel, sums);
  }
  if (a.is_widened) return multiply_tiles<Vectors, true>(a, words, panel, sums);
  multiply_tiles<Vectors, false>(a, words, panel, sums);
  const Word* const b = panel.words;
  for (const Excess each : a.excess) {
    TILEWORK_UNROLL
    for (int64_t column = 0; column < kWidth; column += kLanes) {
      float* const sum = sums + each.row * kWidth + column;
      store(sum, load<Words>(sum) + widened(byte_pairs(load<Bytes>(b + each.word * kWidth + column),
                                                       as<Bytes>(broadcast(each.bytes)))));
    }
  }
}

constexpr RecodedKernels describe_recoded_kernels() noexcept {
  if constexpr (kPairsSaturate) return {recode, multiply_recoded<>};
  return {};
}

}  // namespace

constinit const RecodedKernels kRecodedKernels = describe_recoded_kernels();

}  // namespace tilework::cpu::gemm::TILEWORK_ISA
