// Depthwise convolution in which a vector is adjacent columns of one channel.
//
// A vector walks down its plane. Each input row is loaded once, and added to the sums of all the
// output rows that it reaches; the oldest of those is then complete. Nothing is padded: dead rows
// are skipped, and dead lanes are masked.
#include "cpu/simd/simd.h"
#include "ops/conv2d/cpu/kernels.h"

namespace tilework::conv2d::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

// Most loads straddle two cache lines, which costs more than a shuffle. So only some taps' inputs
// are loaded, and these shuffles make the others'.

// The vector that starts between two that lie two elements apart.
constexpr size_t between(size_t lane) { return lane % 4 < 2 ? lane + 1 : kLanes + lane - 1; }

// The even or odd elements of two vectors, in the order that needs no move between runs of 16
// bytes. Sums stay in that order until they are stored.
template <size_t Odd>
constexpr size_t near_phase(size_t lane) {
  return lane / 4 * 4 + lane % 2 * 2 + lane / 2 % 2 * kLanes + Odd;
}
constexpr size_t from_near_phase(size_t lane) {
  return lane % (kLanes / 2) / 2 * 4 + lane % 2 + lane / (kLanes / 2) * 2;
}

// The same phase one output on, where the second vector begins with the element that follows it.
constexpr size_t next_in_phase(size_t lane) {
  const size_t output = near_phase<0>(lane) / 2 + 1;
  return output < kLanes ? from_near_phase(output) : kLanes;
}

// One plane's filter, with as many taps in registers as leave room for the sums and inputs.
template <PlaneFilter Filter>
class Taps {
 public:
  TILEWORK_INLINE explicit Taps(const float* weights) : weights_(weights) {
    TILEWORK_UNROLL
    for (int tap = 0; tap < kHeld; ++tap) held_[tap] = broadcast(weights[tap]);
  }

  // Stops the compiler from loading the other taps before the loop, only to spill them.
  TILEWORK_INLINE void begin_row() {
    if constexpr (kHeld < Filter.height * Filter.width) asm volatile("" : "+r"(weights_));
  }

  TILEWORK_INLINE Floats at(int row, int column) const {
    const int tap = row * Filter.width + column;
    return tap < kHeld ? held_[tap] : broadcast(weights_[tap]);
  }

 private:
  static constexpr int kHeld =
      std::min(Filter.height * Filter.width, kRegisters - Filter.height - 4);

  const float* weights_;
  Floats held_[kHeld];
};

// The sums of the output rows that have begun and are not yet stored, newest first.
template <PlaneFilter Filter>
class OpenRows {
 public:
  static constexpr int kCount = (Filter.height - 1) / Filter.row_stride + 1;

  // The first output's first tap reads column `first` of an image that has `width`.
  TILEWORK_INLINE OpenRows(int64_t first, int64_t width, int64_t dilation)
      : OpenRows(as<Words>(lane_columns()) + static_cast<uint32_t>(first),
                 broadcast<Words>(static_cast<uint32_t>(width)), dilation,
                 std::make_index_sequence<Filter.width>()) {}

  TILEWORK_INLINE void open(Floats bias) {
    TILEWORK_UNROLL
    for (int age = kCount - 1; age > 0; --age) sums_[age] = sums_[age - 1];
    sums_[0] = bias;
  }

  // x is row `Phase` of the newest sum's window.
  template <int Phase>
  TILEWORK_INLINE void add(const float* x, Taps<Filter>& taps) {
    taps.begin_row();
    Floats inputs[Filter.width];
    TILEWORK_UNROLL
    for (int column = 0; column < Filter.width; ++column) {
      read(x, column, inputs);
      const LiveLanes& lanes = lanes_[column];
      const Floats input = lanes.admit(inputs[column]);
      TILEWORK_UNROLL
      for (int age = (Filter.height - 1 - Phase) / Filter.row_stride; age >= 0; --age) {
        sums_[age] =
            lanes.accumulate(input, taps.at(age * Filter.row_stride + Phase, column), sums_[age]);
      }
    }
  }

  TILEWORK_INLINE Floats oldest() const {
    const Floats sum = sums_[kCount - 1];
    return Filter.column_stride == 1 ? sum : shuffle<from_near_phase>(sum, sum);
  }

 private:
  template <size_t... Column>
  TILEWORK_INLINE OpenRows(Words columns, Words width, int64_t dilation,
                           std::index_sequence<Column...> /*taps*/)
      : lanes_{{columns + static_cast<uint32_t>(Column * dilation), width}...},
        dilation_(dilation) {}

  TILEWORK_INLINE static Ints lane_columns() {
    const Ints lanes = lane_numbers();
    return Filter.column_stride == 1 ? lanes : shuffle<near_phase<0>>(lanes, lanes + kLanes);
  }

  // Fills inputs[column], unless an earlier column has done so.
  TILEWORK_INLINE void read(const float* x, int column, Floats (&inputs)[Filter.width]) const {
    if constexpr (Filter.column_stride == 2) {
      if (column == 0) {
        const Floats low = load(x), high = load(x + kLanes);
        inputs[0] = shuffle<near_phase<0>>(low, high);
        inputs[1] = shuffle<near_phase<1>>(low, high);
      } else if (column > 1) {
        inputs[column] =
            shuffle<next_in_phase>(inputs[column - 2], broadcast(x[2 * kLanes + column - 2]));
      }
    } else if (Filter.is_dilated || column == 0) {
      inputs[column] = load(x + column * dilation_);
    } else if (column % 2 == 1) {
      inputs[column + 1] = load(x + column + 1);
      inputs[column] = shuffle<between>(inputs[column - 1], inputs[column + 1]);
    }
  }

  LiveLanes lanes_[Filter.width];
  int64_t dilation_;
  Floats sums_[kCount] = {};
};

// One plane's outputs, and the lines that are prefetched in order as they are computed.
struct Walk {
  const float *x, *x_ahead;
  float* y;
  const float* y_ahead;
};

// The vector at `column`, in the output rows from `first` on that lie a dilation apart.
template <PlaneFilter Filter>
TILEWORK_INLINE void walk_down(const Planes& in, Taps<Filter>& taps, Floats bias, int64_t first,
                               int64_t column, Walk& walk) {
  const int64_t dilation = Filter.is_dilated ? in.row_dilation : 1;
  const int64_t left = column * Filter.column_stride;
  OpenRows<Filter> rows(left - in.live_columns.begin, in.live_columns.size(),
                        Filter.is_dilated ? in.column_dilation : 1);
  const float* x = walk.x + first * in.row_pitch + left;
  float* y = walk.y + first * in.y_row_pitch + column;
  auto row = static_cast<uint64_t>(first - in.live_rows.begin);
  const auto add_row = [&](auto phase) __attribute__((always_inline)) {
    if (row < static_cast<uint64_t>(in.live_rows.size())) [[likely]] {
      rows.template add<phase>(x, taps);
      __builtin_prefetch(walk.x_ahead);
      if constexpr (Filter.column_stride == 2) __builtin_prefetch(walk.x_ahead + kLanes);
      walk.x_ahead += in.x_ahead.step;
    }
    row += dilation;
    x += dilation * in.row_pitch;
  };
  for (int64_t output = first - (OpenRows<Filter>::kCount - 1) * dilation;;) {
    rows.open(bias);
    add_row(std::integral_constant<int, 0>());
    if (output >= 0) [[likely]] {
      const Floats sum = at_most(at_least(rows.oldest(), broadcast(in.low)), broadcast(in.high));
      store_bytes(y, sum, std::min<int64_t>(in.columns, kLanes) * 4);
      y += dilation * in.y_row_pitch;
      __builtin_prefetch(walk.y_ahead);
      walk.y_ahead += in.y_ahead.step;
    }
    output += dilation;
    if (output >= in.rows) return;
    if constexpr (Filter.row_stride == 2) add_row(std::integral_constant<int, 1>());
  }
}

template <PlaneFilter Filter>
void convolve(const Planes& arguments) {
  const Planes in = arguments;
  const int64_t last_column = std::max<int64_t>(in.columns - kLanes, 0);  // it overlaps
  const int64_t lattices = Filter.is_dilated ? std::min(in.row_dilation, in.rows) : 1;
  for (int64_t plane = 0; plane < in.planes; ++plane) {
    Taps<Filter> taps(in.weights + plane * Filter.height * Filter.width);
    const Floats bias = broadcast(in.bias[plane]);
    const float* const x = in.x + plane * in.plane_pitch;
    float* const y = in.y + plane * in.y_plane_pitch;
    Walk walk{x, x + in.x_ahead.distance, y, y + in.y_ahead.distance};
    for (int64_t first = 0; first < lattices; ++first) {
      for (int64_t column = 0; column < in.columns; column += kLanes)
        walk_down<Filter>(in, taps, bias, first, std::min(column, last_column), walk);
    }
  }
}

// Heights and widths are odd.
constexpr PlaneFilter kFilters[]{{3, 3},
                                 {5, 5},
                                 {7, 7},
                                 {3, 3, 2, 2},
                                 {5, 5, 2, 2},
                                 {7, 7, 2, 2},
                                 {3, 3, 2, 1},
                                 {5, 5, 2, 1},
                                 {3, 3, 1, 2},
                                 {5, 5, 1, 2},
                                 {3, 1},
                                 {5, 1},
                                 {7, 1},
                                 {1, 3},
                                 {1, 5},
                                 {1, 7},
                                 {3, 3, 1, 1, true}};

}  // namespace

PlaneKernel* plane_kernel(const PlaneFilter& filter) {
  return [&]<size_t... Index>(std::index_sequence<Index...>) {
    PlaneKernel* found = nullptr;
    ((found = filter == kFilters[Index] ? convolve<kFilters[Index]> : found), ...);
    return found;
  }(std::make_index_sequence<std::size(kFilters)>());
}

}  // namespace tilework::conv2d::TILEWORK_ISA
