// Register tiles for weights of 4 and 8 bits in blocks. Codes are widened in registers, and each
// vector of them serves all of a tile's rows.
//
// With few rows the product is bound by memory, and one stream does not keep enough loads in
// flight. So a tile's panels lie far apart, and each of its streams runs on into the next tile's
// panel.
#include <cfloat>

#include "cpu/gemm/block_kernel.h"
#include "cpu/simd/epilogue.h"
#include "cpu/simd/float_formats.h"

namespace tilework::cpu::gemm::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

constexpr int64_t kCodesAhead = 256;  // bytes that each stream is prefetched by

TILEWORK_INLINE Floats to_floats(Ints whole) { return __builtin_convertvector(whole, Floats); }

// A product has a Group, which is how it reads the left side, and prepare(), which makes those. Its
// add() adds one word of each stream's codes to the Sums, and fold() a group's Sum to a total.

// Codes less their zero points are exact in f32, so a weight is never rounded. With 32 bits, the
// codes are those differences already.
template <int Bits>
struct FloatBlocks {
  static constexpr int kBits = Bits;
  static constexpr int kMostRows =
      kRegisters == 32 || Bits == 32 ? kTileRows : 4;  // more would spill
  static constexpr bool kIsUnrolled = false;
  static constexpr std::string_view kName = "f32";

  struct Group {
    float values[kLargestGroup];
  };
  using Sum = Floats;

  static void prepare(const float* row, int64_t groups, int64_t size, std::byte* to,
                      int64_t stride) {
    for (int64_t group = 0; group < groups; ++group, to += stride) {
      for (int64_t at = 0; at < size; at += kLanes, row += kLanes) store(to + at * 4, load(row));
    }
  }

  // Of each word's code `index`. One row leaves the FMA units room to stand in for the shift.
  template <bool HasSpareFma>
  TILEWORK_INLINE static Floats difference(Words codes, int index, Floats zero) {
    if constexpr (Bits == 32) {
      return as<Floats>(codes);
    } else {
      constexpr uint32_t kMask = (1U << Bits) - 1;
      const int shift = index * Bits;
      if (HasSpareFma && shift > 0 && shift + Bits < 32) {
        return multiply_add(to_floats(as<Ints>(codes & kMask << shift)),
                            broadcast(1.0f / static_cast<float>(1U << shift)), -zero);
      }
      return to_floats(as<Ints>(codes >> shift & kMask)) - zero;
    }
  }

  template <int Rows, int Streams>
  TILEWORK_INLINE static void add(const Group* rows, int64_t word,
                                  const std::byte* const (&codes)[Streams],
                                  const Floats (&zeros)[Streams], Sum (&sums)[Rows][Streams]) {
    constexpr int kCount = 32 / Bits;
    TILEWORK_UNROLL
    for (int i = 0; i < kCount; ++i) {
      Floats weights[Streams];
      TILEWORK_UNROLL
      for (int s = 0; s < Streams; ++s)
        weights[s] = difference<Rows == 1>(load<Words>(codes[s]), i, zeros[s]);
      TILEWORK_UNROLL
      for (int row = 0; row < Rows; ++row) {
        const Floats value = broadcast(rows[row].values[word * kCount + i]);
        TILEWORK_UNROLL
        for (int s = 0; s < Streams; ++s)
          sums[row][s] = accumulate(value, weights[s], sums[row][s]);
      }
    }
  }

  TILEWORK_INLINE static Floats fold(const Group& /*group*/, Sum sum, Floats scale, Floats /*zero*/,
                                     Floats total) {
    return multiply_add(sum, scale, total);
  }
};

constexpr size_t evens_then_odds_of_eight(size_t lane) {
  return lane / 8 * 8 + lane % 4 * 2 + lane % 8 / 4;
}

// A group's sum is exact, and stays so in f32 while its zero point's term is taken off.
template <int Bits, bool IsDot>
struct ByteBlocks {
  static constexpr int kBits = Bits;
  static constexpr int kMostRows = kRegisters == 32 ? kTileRows : 5;
  static constexpr bool kIsUnrolled = Bits == 4 && !kIsGeneric;  // over a whole group
  static constexpr std::string_view kName = IsDot ? "int8 dot-product" : "int8";
  static constexpr bool kByPairs = kPairsSaturate && !IsDot;

  // 16 products of 4 and 8 bits fit 16 bits.
  static constexpr bool kHasShortSums = kByPairs && Bits == 4;

  // Where they are multiplied as signed bytes.
  static constexpr bool kCentresCodes = Bits == 8 && (kByPairs || kSignedBytes);

  struct Group {
    int8_t values[kLargestGroup];  // for 4 bits, a word's even ones come before its odd ones
    float scale, total;            // the total of the values
  };
  using Sum = std::conditional_t<kHasShortSums, Shorts, Ints>;

  static void prepare(const float* row, int64_t groups, int64_t size, std::byte* to,
                      int64_t stride) {
    const auto larger = [](Ints a, Ints b) { return a > b ? a : b; };
    for (int64_t index = 0; index < groups; ++index, row += size) {
      Group& group = *reinterpret_cast<Group*>(to + index * stride);
      Ints most{};  // as integers, magnitudes put NaN last
      for (int64_t at = 0; at < size; at += kLanes)
        most = larger(most, load<Ints>(row + at) & 0x7fffffff);
      const auto largest = as<float>(across_lanes(most, larger)[0]);
      const bool is_finite = largest <= FLT_MAX, is_tiny = largest < 0x1p-119f;
      const float inverse = is_tiny ? 0x1p125f : 127 / largest;
      Ints total{};
      for (int64_t at = 0; at < size; at += kLanes) {
        const Floats scaled = is_finite ? load(row + at) * inverse : Floats{};
        const Ints whole = Power{scaled + Power::kRounder}.integer();
        store(group.values + at, low_bytes(whole));
        total += whole;
      }
      const int32_t sum = across_lanes(total, [](Ints a, Ints b) { return a + b; })[0];
      group.scale = is_tiny && largest > 0 ? 1 / inverse : largest * (1.0f / 127);
      group.total = static_cast<float>(sum);
    }
    for (int64_t index = 0; Bits == 4 && index < groups; ++index, to += stride) {
      for (int64_t at = 0; at < size; at += 16) {
        const auto values = load<Vector<int8_t, 16>>(to + at);
        store(to + at, shuffle<evens_then_odds_of_eight>(values, values));
      }
    }
  }

  TILEWORK_INLINE static Sum add_products(Bytes codes, Bytes values, Sum sum,
                                          [[maybe_unused]] bool is_first) {
    if constexpr (kHasShortSums) {
      return is_first ? byte_pairs(codes, values) : add_byte_pairs(codes, values, sum);
    } else if constexpr (kByPairs) {
      // With the codes' signs moved to the values, a pair of products does not saturate.
      const Shorts pairs = byte_pairs(negate_bytes(codes, codes), negate_bytes(values, codes));
      return sum + as<Ints>(short_pairs(pairs, broadcast<Shorts>(uint16_t{1})));
    } else if constexpr (IsDot) {
      return byte_dot(as<Ints>(codes), as<Ints>(values), sum);
    } else {
      return byte_products(as<Ints>(codes), as<Ints>(values), sum);
    }
  }

  template <int Rows, int Streams>
  TILEWORK_INLINE static void add(const Group* rows, int64_t word,
                                  const std::byte* const (&codes)[Streams],
                                  const Floats (& /*zeros*/)[Streams], Sum (&sums)[Rows][Streams]) {
    constexpr int kParts = 8 / Bits;
    TILEWORK_UNROLL
    for (int part = 0; part < kParts; ++part) {
      Bytes weights[Streams];
      TILEWORK_UNROLL
      for (int s = 0; s < Streams; ++s) {
        const std::byte* from = codes[s];
        if (Rows > 1) keep(from);  // loading again is cheaper than a register
        const auto bits = load<Words>(from);
        weights[s] = as<Bytes>(Bits == 4       ? bits >> 4 * part & 0x0f0f0f0f
                               : kCentresCodes ? bits ^ 0x80808080
                                               : bits);
      }
      TILEWORK_UNROLL
      for (int row = 0; row < Rows; ++row) {
        const auto values = as<Bytes>(
            broadcast<Ints>(load<int32_t>(rows[row].values + (word * kParts + part) * 4)));
        TILEWORK_UNROLL
        for (int s = 0; s < Streams; ++s)
          sums[row][s] = add_products(weights[s], values, sums[row][s], word == 0 && part == 0);
      }
    }
  }

  TILEWORK_INLINE static Floats widen(Sum sum) {
    if constexpr (kHasShortSums) {
      return to_floats(as<Ints>(short_pairs(sum, broadcast<Shorts>(uint16_t{1}))));
    } else {
      return to_floats(sum);
    }
  }

  TILEWORK_INLINE static Floats fold(const Group& group, Sum sum, Floats scale, Floats zero,
                                     Floats total) {
    constexpr float kCentre = kCentresCodes ? 128 : 0;
    const Floats exact =
        multiply_add(kCentresCodes ? kCentre - zero : -zero, broadcast(group.total), widen(sum));
    return multiply_add(exact * scale, broadcast(group.scale), total);
  }
};

template <class Product, int Rows, int Streams>
class BlockTile {
 public:
  TILEWORK_INLINE BlockTile(const BlockOperands& in, int64_t first, int64_t distance) : in_(in) {
    // Past the end, a stream repeats the last panel.
    each_stream([&](int s) { panels_[s] = std::min(first + s * distance, in.panels - 1); });
  }

  TILEWORK_INLINE void run() const {
    const BlockPanels& b = in_.b;
    constexpr int kStep = Product::kBits == 32 ? 4 : 1;
    const int64_t words = b.group_size * Product::kBits / 32;
    const auto* rows = reinterpret_cast<const typename Product::Group*>(in_.rows);
    const std::byte* codes[Streams];
    each_stream([&](int s) { codes[s] = b.codes + panels_[s] * b.panel_bytes; });
    Floats totals[Rows][Streams] = {};
    int64_t block = 0, left = b.groups_per_block;
    for (int64_t group = 0; group < b.groups; ++group, rows += Rows) {
      Floats zeros[Streams], scales[Streams];
      read_zeros(block, zeros);
      typename Product::Sum sums[Rows][Streams] = {};
      const auto step = [&](int64_t word, bool prefetches) {
        Product::add(rows, word, codes, zeros, sums);
        each_stream([&](int s) {
          if (prefetches) __builtin_prefetch(codes[s] + kCodesAhead);
          codes[s] += kVectorBytes;
        });
      };
      if constexpr (Product::kIsUnrolled) {
        TILEWORK_UNROLL
        for (int64_t word = 0; word < Product::kBits; ++word) {
          if (word == Product::kBits / 2 && word == words) break;  // a group of 16
          step(word, word * kVectorBytes % 64 == 0);
        }
      } else {
#pragma GCC unroll 1
        for (int64_t word = 0; word < words; word += kStep) {
          TILEWORK_UNROLL
          for (int i = 0; i < kStep; ++i) step(word + i, Product::kBits < 32);
        }
      }
      read_scales(block, scales);
      each_sum([&](int row, int s) {
        totals[row][s] =
            Product::fold(rows[row], sums[row][s], scales[s], zeros[s], totals[row][s]);
      });
      if (--left == 0) {
        left = b.groups_per_block;
        ++block;
      }
    }
    each_sum([&](int row, int s) {
      store(in_.sums + row * in_.pitch + panels_[s] * kLanes, totals[row][s]);
    });
  }

  // Writes the first panel's codes less their zero points.
  TILEWORK_INLINE void expand(float* to) const {
    const BlockPanels& b = in_.b;
    const std::byte* codes = b.codes + panels_[0] * b.panel_bytes;
    for (int64_t group = 0; group < b.groups; ++group) {
      Floats zeros[Streams];
      read_zeros(group / b.groups_per_block, zeros);
      for (int64_t word = 0; word < b.group_size * Product::kBits / 32;
           ++word, codes += kVectorBytes) {
        TILEWORK_UNROLL
        for (int i = 0; i < 32 / Product::kBits; ++i, to += kLanes)
          store(to, Product::template difference<false>(load<Words>(codes), i, zeros[0]));
      }
    }
  }

 private:
  template <class Body>
  TILEWORK_INLINE static void each_stream(const Body& body) {
    unrolled<Streams>(body);
  }

  template <class Body>
  TILEWORK_INLINE static void each_sum(const Body& body) {
    unrolled<Rows * Streams>([&](int i) { body(i / Streams, i % Streams); });
  }

  TILEWORK_INLINE int64_t term(int stream, int64_t block) const {
    return (panels_[stream] * in_.b.blocks + block) * kLanes;
  }

  TILEWORK_INLINE void read_scales(int64_t block, Floats (&scales)[Streams]) const {
    with_format(in_.b.scale_type, [&]<class Format>(Format) {
      each_stream([&](int s) {
        const std::byte* const from = in_.b.scales + term(s, block) * Format::kBytes;
        __builtin_prefetch(from + kCodesAhead);
        scales[s] = Format::read(from);
      });
    });
  }

  TILEWORK_INLINE void read_zeros(int64_t block, Floats (&zeros)[Streams]) const {
    const BlockPanels& b = in_.b;
    each_stream([&](int s) { zeros[s] = broadcast(b.zero_offset); });
    if (b.zero_points == nullptr) return;
    if (b.has_float_zeros)
      return each_stream([&](int s) { zeros[s] += load(b.zero_points + term(s, block) * 4); });
    each_stream([&](int s) {
      zeros[s] +=
          to_floats(as<Ints>(load_widened<uint32_t, uint8_t>(b.zero_points + term(s, block))));
    });
  }

  const BlockOperands& in_;
  int64_t panels_[Streams];
};

template <class Product, int Rows>
[[gnu::flatten]] void multiply_blocks(const BlockOperands& given) {
  constexpr int kStreams = Rows <= kRegisters / 8 && !kIsGeneric ? kMostStreams : 2;
  const BlockOperands in = given;
  const int64_t distance = ceil_div(in.panels, kStreams);
  for (int64_t first = 0; first < distance; ++first)
    BlockTile<Product, Rows, kStreams>(in, first, distance).run();
}

template <int Bits>
[[gnu::flatten]] BlockPanels expand_blocks(const BlockPanels& b, int64_t panels, float* to) {
  const BlockOperands in{.b = b, .panels = panels};
  const int64_t pitch = b.groups * b.group_size * kLanes;
  for (int64_t panel = 0; panel < panels; ++panel)
    BlockTile<FloatBlocks<Bits>, 1, 1>(in, panel, 0).expand(to + panel * pitch);
  BlockPanels expanded = b;
  expanded.codes = reinterpret_cast<const std::byte*>(to);
  expanded.panel_bytes = pitch * 4;
  return expanded;
}

template <class Format>
void finish_block_row(float* sums, int64_t columns, const BlockOutput& to, int64_t row) {
  const auto combine = [&](const std::byte* terms, const auto& with) {
    for (int64_t at = 0; at < columns; at += kLanes) {
      const std::byte* const from = terms + at * Format::kBytes;
      store(sums + at,
            with(load(sums + at),
                 at + kLanes <= columns ? Format::read(from) : Format::read(from, columns - at)));
    }
  };
  const auto plus = [](Floats a, Floats b) { return a + b; };
  if (to.bias != nullptr) combine(to.bias, plus);
  if (to.residual != nullptr) combine(to.residual + row * to.residual_stride, plus);
  if (!to.activation.is_clip()) {
    apply_curve(to.activation, reinterpret_cast<Floats*>(sums), ceil_div(columns, kLanes));
  } else if (!to.activation.is_identity()) {
    for (int64_t at = 0; at < columns; at += kLanes)
      store(sums + at,
            functions::Clip::of<VectorMath>(to.activation.coefficients, load(sums + at)));
  }
  if (to.factor != nullptr)
    combine(to.factor + row * to.factor_stride, [](Floats a, Floats b) { return a * b; });
  std::byte* const y = to.y + row * to.y_stride;
  int64_t at = 0;
  for (; at + kLanes <= columns; at += kLanes)
    Format::write(y + at * Format::kBytes, load(sums + at));
  if (at < columns) Format::write(y + at * Format::kBytes, load(sums + at), columns - at);
}

void finish_blocks(float* sums, int64_t pitch, int64_t rows, int64_t columns,
                   const BlockOutput& to) {
  with_format(to.type, [&]<class Format>(Format) {
    for (int64_t row = 0; row < rows; ++row)
      finish_block_row<Format>(sums + row * pitch, columns, to, row);
  });
}

template <class Product>
constexpr BlockKernel kBlockKernel = []<int... Row>(std::integer_sequence<int, Row...>) {
  return BlockKernel{.name = Product::kName,
                     .lanes = kLanes,
                     .most_rows = sizeof...(Row),
                     .group_bytes = sizeof(typename Product::Group),
                     .prepare = Product::prepare,
                     .multiply = {multiply_blocks<Product, Row + 1>...},
                     .finish = finish_blocks};
}(std::make_integer_sequence<int, kIsGeneric ? 2 : Product::kMostRows>());

template <int Bits>
constexpr BlockKernel kExpandingKernel = [] {
  BlockKernel kernel = kBlockKernel<FloatBlocks<32>>;
  kernel.name = "f32, expanded";
  kernel.expand = expand_blocks<Bits>;
  return kernel;
}();

template <int Bits>
const BlockKernel& block_kernel_of(BlockRows rows) {
  if (rows == BlockRows::kFloats) return kBlockKernel<FloatBlocks<Bits>>;
  if (rows == BlockRows::kManyFloats) return kExpandingKernel<Bits>;
  return rows == BlockRows::kBytesByDot ? kBlockKernel<ByteBlocks<Bits, kHasByteDot>>
                                        : kBlockKernel<ByteBlocks<Bits, false>>;
}

}  // namespace

const BlockKernel& block_kernel(BlockRows rows, int64_t bits) {
  return bits == 4 ? block_kernel_of<4>(rows) : block_kernel_of<8>(rows);
}

}  // namespace tilework::cpu::gemm::TILEWORK_ISA
