// Register tiles of a matrix product: Rows scalars of `a` are broadcast against Vectors vectors of
// `b` at each step of the reduction.
//
// Six rows by two vectors fill 16 registers and six by four fill 32. Either has the ten or so
// independent sums that hide the latency of two FMA units, at under one load for each FMA, and
// leaves a general register for each row's pointer.
#include <span>

#include "cpu/gemm/kernels/prefetch.h"
#include "cpu/simd/epilogue.h"

namespace tilework::cpu::gemm::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

constexpr std::array<int, kTileRows> kWidest =
    kRegisters == 32 ? std::array{4, 4, 4, 4, 4, 4} : std::array{4, 4, 3, 3, 2, 2};

// How a word of `a` times a word of `b` is added to each sum. The loops of a product that is rarely
// needed are not unrolled.
struct F32Product {
  static constexpr bool kExists = true, kIsInteger = false, kIsRare = kIsGeneric;
  TILEWORK_INLINE static Floats add(Floats a, Floats b, Floats sum) {
    return accumulate(a, b, sum);
  }
};

struct Bf16PairProduct {
  [[maybe_unused]] static constexpr bool kExists = kHasPairDot, kIsInteger = false, kIsRare = false;
  TILEWORK_INLINE static Floats add(Floats a, Floats b, Floats sum) { return pair_dot(a, b, sum); }
};

// The same steps as the hardware's dot product, which differs only in flushing subnormals.
struct WidenedPairProduct {
  [[maybe_unused]] static constexpr bool kExists = kHasPairDot, kIsInteger = false, kIsRare = true;
  TILEWORK_INLINE static Floats add(Floats a, Floats b, Floats sum) {
    const auto high = [](Floats pair) { return as<Floats>(as<Words>(pair) & 0xffff0000); };
    const auto low = [](Floats pair) { return as<Floats>(as<Words>(pair) << 16); };
    return multiply_add(low(a), low(b), multiply_add(high(a), high(b), sum));
  }
};

template <bool IsDot>
struct ByteProduct {
  static constexpr bool kExists = IsDot ? kHasByteDot : !kPairsSaturate, kIsInteger = true,
                        kIsRare = kIsGeneric;
  TILEWORK_INLINE static Floats add(Floats a, Floats b, Floats sum) {
    if constexpr (IsDot)
      return as<Floats>(byte_dot(as<Ints>(a), as<Ints>(b), as<Ints>(sum)));
    else
      return as<Floats>(byte_products(as<Ints>(a), as<Ints>(b), as<Ints>(sum)));
  }
};

struct ShortPairProduct {
  [[maybe_unused]] static constexpr bool kExists = kPairsSaturate, kIsInteger = true,
                                         kIsRare = false;
  TILEWORK_INLINE static Floats add(Floats a, Floats b, Floats sum) {
    return as<Floats>(add_short_pairs(as<Shorts>(a), as<Shorts>(b), as<Words>(sum)));
  }
};

template <int Rows, int Vectors, class Product>
struct Tile {
  static constexpr int64_t kWidth = int64_t{Vectors} * kLanes;

  Floats sums[Rows * Vectors] = {};  // by rows

  template <class Body>
  TILEWORK_INLINE void each(const Body& body) {
    TILEWORK_UNROLL
    for (int64_t row = 0; row < Rows; ++row) {
      TILEWORK_UNROLL
      for (int64_t v = 0; v < Vectors; ++v) body(sums[row * Vectors + v], row, v * kLanes);
    }
  }

  TILEWORK_INLINE void step(const Word* const (&a)[Rows], int64_t k, const Word* b) {
    Floats columns[Vectors];
    TILEWORK_UNROLL
    for (int64_t v = 0; v < Vectors; ++v) columns[v] = load(b + v * kLanes);
    TILEWORK_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const Floats scalar = broadcast(load<float>(a[row] + k));
      TILEWORK_UNROLL
      for (int v = 0; v < Vectors; ++v)
        sums[row * Vectors + v] = Product::add(scalar, columns[v], sums[row * Vectors + v]);
    }
  }

  // Steps k up to `end`, with b moving through a packed panel. Of those that are unrolled, every
  // second one goes to `odd`, which may be this tile.
  TILEWORK_INLINE void run(const Word* const (&a)[Rows], int64_t k, int64_t end, const Word*& b,
                           Lookahead& ahead, Tile& odd) {
    for (; !Product::kIsRare && k + kUnroll <= end; k += kUnroll, b += kUnroll * kWidth) {
      prefetch<kWidth * 4>(ahead);
      TILEWORK_UNROLL
      for (int u = 0; u < kUnroll; u += 2) {
        step(a, k + u, b + u * kWidth);
        odd.step(a, k + u + 1, b + (u + 1) * kWidth);
      }
      keep(k);
    }
#pragma GCC unroll 1
    for (; k < end; ++k, b += kWidth) {
      step(a, k, b);
      keep(k);
    }
  }

  // Calls body(sum, address, vector) with the element of a matrix that lies under each sum.
  template <class T, class Body>
  TILEWORK_INLINE void over(T* matrix, int64_t pitch, int64_t row, int64_t column,
                            const Body& body) {
    matrix += row * pitch + column;
    TILEWORK_UNROLL
    for (int64_t r = 0; r < Rows; ++r, matrix += pitch) {
      keep(matrix);
      TILEWORK_UNROLL
      for (int64_t v = 0; v < Vectors; ++v) body(sums[r * Vectors + v], matrix + v * kLanes, v);
    }
  }

  // pick(list, row, column) is the list's entry for that sum.
  template <class Pick>
  TILEWORK_INLINE void shift(const float* factor, const float* bias, const Pick& pick) {
    if (factor == nullptr) {
      each([&](Floats& sum, int64_t row, int64_t column) { sum += pick(bias, row, column); });
    } else {
      each([&](Floats& sum, int64_t row, int64_t column) {
        sum = multiply_add(sum, pick(factor, row, column), pick(bias, row, column));
      });
    }
  }

  // The tile lies `row` down and `column` across in the output; the bias does not move with it.
  template <class Operands>
  TILEWORK_INLINE void finish(const TileOutput& out, int64_t row, int64_t column) {
    constexpr bool kMasks =
        kHasMasks && !Product::kIsInteger && !std::is_same_v<Operands, IndexedOperands>;
    const int64_t last_bytes = 4 * (kLanes - out.idle_lanes);
    const auto put = [=](Floats& sum, float* to, int64_t v) {
      (kMasks && v == Vectors - 1) ? store_bytes(to, sum, last_bytes) : store(to, sum);
    };
    if constexpr (Product::kIsInteger) return over(out.data, out.pitch, row, column, put);
    const auto add = [=](Floats& sum, const float* term, int64_t v) {
      sum += kMasks && v == Vectors - 1 ? load_bytes<Floats>(term, last_bytes) : load(term);
    };
    if (out.partial != nullptr) over(out.partial, out.partial_pitch, row, column, add);
    if (std::is_same_v<Operands, StridedOperands> && out.scale != nullptr) [[unlikely]] {
      each([scale = *out.scale](Floats& sum, int64_t, int64_t) { sum *= scale; });
    }
    const auto pick = [](const float* list, int64_t row, int64_t column) {
      return std::is_same_v<Operands, IndexedOperands> ? broadcast(list[row]) : load(list + column);
    };
    if (out.bias != nullptr) shift(out.factor, out.bias, pick);
    if (out.residual != nullptr) over(out.residual, out.residual_pitch, row, column, add);
    activate(sums, out.activation);
    over(out.data, out.pitch, row, column, put);
    if (out.ahead != 0) {
      over(out.data + out.ahead, out.pitch, row, column,
           [](Floats&, float* to, int64_t) { __builtin_prefetch(to); });
    }
  }
};

template <int Rows, int Vectors, class Product>
[[gnu::flatten]] void multiply(const StridedOperands& in, const TileOutput& out) {
  Lookahead ahead = in.ahead;
  for (int64_t i = 0; i < in.tiles; ++i) {
    keep(i);
    Tile<Rows, Vectors, Product> tile;
    const Word* a[Rows];
    TILEWORK_UNROLL
    for (int row = 0; row < Rows; ++row) {
      a[row] = row == 0 ? in.a + i * in.a_step : a[row - 1] + in.a_pitch;
      keep(a[row]);
    }
    const Word* b = in.b + i * in.b_step;
    tile.run(a, 0, in.depth, b, ahead, tile);
    tile.template finish<StridedOperands>(out, i * in.row_step, i * in.column_step);
  }
}

template <int Rows, int Vectors, class Product, bool HasTwoChains>
TILEWORK_INLINE void multiply_listed(const ListedOperands& in, const TileOutput& out) {
  const int64_t tap_words = in.words * Vectors * kLanes;
  const bool folded = in.tap_column_step == in.words;  // a row of taps is one run of words
  Lookahead ahead = in.ahead;
  for (const ListedTile& listed : std::span(in.tiles, in.count)) {
    Tile<Rows, Vectors, Product> tile, odd;
    const Word* a[Rows];
    TILEWORK_UNROLL
    for (int row = 0; row < Rows; ++row) {
      a[row] = in.a + listed.offsets[row];
      keep(a[row]);
    }
    const int64_t columns = listed.tap_columns.end - listed.tap_columns.begin;
    const int64_t depth = folded ? columns * in.words : in.words;
    const int64_t runs = folded ? 1 : columns;
    const int64_t end = std::min(listed.tap_rows.end, in.tap_rows);
    for (int64_t row = listed.tap_rows.begin, first = 0; row < end;
         ++row, first += in.tap_row_step) {
      const Word* b = in.b + (row * in.tap_columns + listed.tap_columns.begin) * tap_words;
      for (int64_t left = runs, k = first; left > 0; --left, k += in.tap_column_step) {
        keep(k);
        tile.run(a, k, k + depth, b, ahead, HasTwoChains ? odd : tile);
      }
    }
    if constexpr (HasTwoChains) unrolled<Rows>([&](int row) { tile.sums[row] += odd.sums[row]; });
    tile.template finish<ListedOperands>(out, listed.first_row, 0);
  }
}

// Six sums cannot hide the latency of a dot product, so a tile of one vector has two for each
// output. Which one a word goes to must not depend on the taps that are skipped, or on whether a
// pointwise layer's tiles are listed, since both change with the number of threads.
template <int Rows, int Vectors, class Product>
[[gnu::flatten]] void multiply(const ListedOperands& in, const TileOutput& out) {
  if constexpr (Vectors == 1 && kRegisters == 32) {
    if (in.words % kUnroll == 0 && in.tap_rows * in.tap_columns > 1)
      return multiply_listed<Rows, Vectors, Product, true>(in, out);
  }
  multiply_listed<Rows, Vectors, Product, false>(in, out);
}

template <int Rows, int Vectors, class Product>
[[gnu::flatten]] void multiply(const IndexedOperands& in, const TileOutput& out) {
  const Word* a[Rows];
  TILEWORK_UNROLL
  for (int row = 0; row < Rows; ++row) a[row] = in.a + row * in.a_pitch;
  Lookahead ahead = in.ahead;
  for (int64_t i = 0; i < in.tiles; ++i) {
    Tile<Rows, Vectors, Product> tile;
    const Word* b = in.b + i * tile.kWidth;
    keep(b);
    const int64_t* offsets = in.offsets;
    const int64_t depth = in.depth;
    int64_t k = 0;
    for (; !Product::kIsRare && k + kUnroll <= depth; k += kUnroll) {
      prefetch<64>(ahead);
      TILEWORK_UNROLL
      for (int u = 0; u < kUnroll; ++u) {
        const Word* row = b + offsets[k + u];
        __builtin_prefetch(row + tile.kWidth);
        tile.step(a, k + u, row);
      }
      keep(k);
    }
#pragma GCC unroll 1
    for (; k < depth; ++k) {
      tile.step(a, k, b + offsets[k]);
      keep(k);
    }
    tile.template finish<IndexedOperands>(out, 0, i * tile.kWidth);
  }
}

template <class Operands, class Product, int Index = 0>
constexpr TileTable<Operands> make_table() noexcept {
  if constexpr (Index == kTileRows * kMaxTileVectors || !Product::kExists) {
    return {};
  } else {
    constexpr int kRows = Index / kMaxTileVectors + 1;
    constexpr int kVectors = Index % kMaxTileVectors + 1;
    // Panels have one width, whatever the number of rows.
    constexpr int kLimit =
        kWidest[std::is_same_v<Operands, IndexedOperands> ? kRows - 1 : kTileRows - 1];
    TileTable<Operands> table = make_table<Operands, Product, Index + 1>();
    if constexpr (kVectors <= kLimit)
      table[kRows - 1][kVectors - 1] = multiply<kRows, kVectors, Product>;
    return table;
  }
}

// Products of operands from 2^-56 up are multiples of 2^-126, and so no sum of them is subnormal.
bool has_tiny_bf16(const Word* words, int64_t count) {
  constexpr uint16_t kLeastSafe = (127 - 56) << 7;
  constexpr int64_t kRun = 4;  // vectors at a time, so that few steps wait for the one before
  const auto lesser = [](Shorts a, Shorts b) { return a < b ? a : b; };
  // Less 1, so that 0 wraps.
  const auto magnitudes = [](Shorts pairs) -> Shorts { return (pairs & 0x7fff) - 1; };
  const auto at = [&](int64_t vector) { return magnitudes(load<Shorts>(words + vector * kLanes)); };
  auto least = broadcast<Shorts>(uint16_t{0xffff});
  for (; count >= kRun * kLanes; count -= kRun * kLanes, words += kRun * kLanes)
    least = lesser(least, lesser(lesser(at(0), at(1)), lesser(at(2), at(3))));
  for (; count >= kLanes; count -= kLanes, words += kLanes) least = lesser(least, at(0));
  least = lesser(least, magnitudes(load_bytes<Shorts>(words, count * 4)));
  return any(as<Ints>(least < kLeastSafe - 1));
}

template <bool IsDot>
constexpr Kernel describe_byte_kernel() noexcept {
  return {.name = IsDot ? "int8 dot-product" : "int8",
          .operand = kSignedBytes ? DataType::kI8 : DataType::kU8,
          .sum = DataType::kI32,
          .depth_step = 4,
          .lanes = kLanes,
          .widest = kWidest,
          .strided = make_table<StridedOperands, ByteProduct<IsDot>>(),
          .recoded = kPairsSaturate && !IsDot ? &kRecodedKernels : nullptr};
}

constexpr Kernel kWidenedPairKernel{.name = "bf16 widened",
                                    .operand = DataType::kBF16,
                                    .sum = DataType::kF32,
                                    .depth_step = 2,
                                    .lanes = kLanes,
                                    .widest = kWidest,
                                    .pack = pack_bf16_pairs,
                                    .store = store_bf16_sums,
                                    .strided = make_table<StridedOperands, WidenedPairProduct>()};

}  // namespace

constinit const Kernel kF32Kernel{.name = "f32",
                                  .operand = DataType::kF32,
                                  .sum = DataType::kF32,
                                  .depth_step = 1,
                                  .lanes = kLanes,
                                  .widest = kWidest,
                                  .pack = pack_f32,
                                  .store = store_sums,
                                  .strided = make_table<StridedOperands, F32Product>(),
                                  .listed = make_table<ListedOperands, F32Product>(),
                                  .indexed = make_table<IndexedOperands, F32Product>(),
                                  .masks_lanes = kHasMasks};

// It has tiles only where the instruction set may have the dot product.
constinit const Kernel kBf16PairKernel{.name = "bf16 dot-product",
                                       .operand = DataType::kBF16,
                                       .sum = DataType::kF32,
                                       .depth_step = 2,
                                       .lanes = kLanes,
                                       .widest = kWidest,
                                       .pack = pack_bf16_pairs,
                                       .store = store_bf16_sums,
                                       .strided = make_table<StridedOperands, Bf16PairProduct>(),
                                       .listed = make_table<ListedOperands, Bf16PairProduct>(),
                                       .indexed = make_table<IndexedOperands, Bf16PairProduct>(),
                                       .may_underflow = has_tiny_bf16,
                                       .without_underflow = &kWidenedPairKernel};

constinit const Kernel kShortKernel{.name = "int16",
                                    .operand = DataType::kI16,
                                    .sum = DataType::kI32,
                                    .depth_step = 2,
                                    .lanes = kLanes,
                                    .widest = kWidest,
                                    .strided = make_table<StridedOperands, ShortPairProduct>()};

constinit const Kernel kByteKernel = describe_byte_kernel<false>();
constinit const Kernel kByteDotKernel = describe_byte_kernel<true>();

}  // namespace tilework::cpu::gemm::TILEWORK_ISA
