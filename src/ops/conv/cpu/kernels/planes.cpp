// Depthwise convolution in which a vector is adjacent columns of one channel.
//
// A vector walks down its plane. Each input row is loaded once, and added to the sums of all the
// output rows that it reaches; the oldest of those is then complete. Nothing is padded: dead rows
// are skipped, and dead lanes are masked. Two narrow planes share a vector, half each.
#include "core/workspace.h"
#include "cpu/simd/simd.h"
#include "ops/conv/cpu/conv2d_kernels.h"

namespace tilework::conv2d::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

// A load often straddles two cache lines, which costs more than a shuffle. So only some taps'
// inputs are loaded, and these shuffles make the others'.

// The vector that starts between two that lie two elements apart.
constexpr size_t between(size_t lane) { return lane % 4 < 2 ? lane + 1 : kLanes + lane - 1; }

// The even or odd elements of two vectors, in the order that needs no move between runs of 16
// bytes. Sums stay in that order until they are stored.
template <size_t Odd>
constexpr size_t near_phase(size_t lane) {
  return lane / 4 * 4 + lane % 2 * 2 + lane / 2 % 2 * kLanes + Odd;
}
template <size_t Span>
constexpr size_t from_near_phase(size_t lane) {
  const size_t output = lane % Span;
  return lane - output + output % (Span / 2) / 2 * 4 + output % 2 + output / (Span / 2) * 2;
}

// The output whose sum a lane holds at a stride of 2, in a plane that has `Span` lanes.
template <size_t Span>
constexpr size_t output_of(size_t lane) {
  const size_t element = near_phase<0>(lane % Span);
  return (element % kLanes + element / kLanes * Span) / 2;
}

// The same phase one output on, where the second vector has the element that follows it.
template <size_t Span>
constexpr size_t next_in_phase(size_t lane) {
  const size_t first = lane - lane % Span, output = output_of<Span>(lane) + 1;
  return output < Span ? from_near_phase<Span>(first + output) : kLanes + first;
}

// The planes of one vector, in a tensor in which the second lies `pitch` after the first.
template <int Count>
struct Abreast {
  static constexpr size_t kSpan = kLanes / Count;
  using Part = Vector<float, kSpan>;

  TILEWORK_INLINE Floats read(const float* from) const {
    return join(load<Part>(from), load<Part>(from + pitch));
  }
  TILEWORK_INLINE Floats repeat(const float* from) const {
    return join(broadcast<Part>(*from), broadcast<Part>(from[pitch]));
  }
  TILEWORK_INLINE void write(float* to, Floats values, int64_t columns) const {
    store_lanes(to, values, columns);
    if constexpr (Count == 2)
      store_lanes(to + pitch, shuffle<partner<kSpan>>(values, values), columns);
  }

  TILEWORK_INLINE static Floats join(Part first, Part second) {
    if constexpr (Count == 1)
      return first;
    else
      return concatenate(first, second);
  }

  int64_t pitch;
};

// The filter, with as many taps in registers as leave room for the sums and inputs.
template <PlaneFilter Filter>
class Taps {
 public:
  TILEWORK_INLINE Taps(const float* weights, Abreast<Filter.planes> planes)
      : weights_(weights), planes_(planes) {
    TILEWORK_UNROLL
    for (int tap = 0; tap < kHeld; ++tap) held_[tap] = planes.repeat(weights + tap);
  }

  // Stops the compiler from loading the other taps before the loop, only to spill them.
  TILEWORK_INLINE void begin_row() {
    if constexpr (kHeld < Filter.height * Filter.width) asm volatile("" : "+r"(weights_));
  }

  TILEWORK_INLINE Floats at(int row, int column) const {
    const int tap = row * Filter.width + column;
    return tap < kHeld ? held_[tap] : planes_.repeat(weights_ + tap);
  }

 private:
  static constexpr int kHeld =
      std::min(Filter.height * Filter.width, kRegisters - Filter.height - 4);

  const float* weights_;
  Abreast<Filter.planes> planes_;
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
  TILEWORK_INLINE void add(const float* x, Abreast<Filter.planes> planes, Taps<Filter>& taps) {
    taps.begin_row();
    Floats inputs[Filter.width];
    TILEWORK_UNROLL
    for (int column = 0; column < Filter.width; ++column) {
      read(x, planes, column, inputs);
      const LiveLanes& lanes = lanes_[column];
      // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): it loses track of Filter.width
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
    return Filter.column_stride == 1 ? sum : shuffle<from_near_phase<kSpan>>(sum, sum);
  }

 private:
  static constexpr size_t kSpan = Abreast<Filter.planes>::kSpan;

  template <size_t... Column>
  TILEWORK_INLINE OpenRows(Words columns, Words width, int64_t dilation,
                           std::index_sequence<Column...> /*taps*/)
      : lanes_{{columns + static_cast<uint32_t>(Column * dilation), width}...},
        dilation_(dilation) {}

  TILEWORK_INLINE static Ints lane_columns() {
    const Ints lanes = lane_numbers();
    if constexpr (Filter.column_stride == 1) return lanes % int{kSpan};
    return 2 * shuffle<output_of<kSpan>>(lanes, lanes);
  }

  // Fills inputs[column], unless an earlier column has done so.
  TILEWORK_INLINE void read(const float* x, Abreast<Filter.planes> planes, int column,
                            Floats (&inputs)[Filter.width]) const {
    if constexpr (Filter.column_stride == 2) {
      if (column == 0) {
        const Floats low = planes.read(x), high = planes.read(x + kSpan);
        inputs[0] = shuffle<near_phase<0>>(low, high);
        inputs[1] = shuffle<near_phase<1>>(low, high);
      } else if (column > 1 && kVectorBytes == kCacheLine) {
        inputs[column] = shuffle<next_in_phase<kSpan>>(inputs[column - 2],
                                                       planes.repeat(x + 2 * kSpan + column - 2));
      } else if (column > 1) {
        inputs[column] = shuffle<near_phase<1>>(planes.read(x + column - 1),
                                                planes.read(x + column - 1 + kSpan));
      }
    } else if (Filter.is_dilated || column == 0) {
      inputs[column] = planes.read(x + column * dilation_);
    } else if (column % 2 == 1) {
      inputs[column + 1] = planes.read(x + column + 1);
      inputs[column] = shuffle<between>(inputs[column - 1], inputs[column + 1]);
    }
  }

  LiveLanes lanes_[Filter.width];
  int64_t dilation_;
  Floats sums_[kCount] = {};
};

// A vector's planes, and the lines that are prefetched in order as they are computed.
template <int Count>
struct Walk {
  const float *x, *x_ahead;
  float* y;
  const float* y_ahead;
  Abreast<Count> x_planes, y_planes;
};

// The vector at `column`, in the output rows from `first` on that lie a dilation apart.
template <PlaneFilter Filter>
TILEWORK_INLINE void walk_down(const Planes& in, Taps<Filter>& taps, Floats bias, int64_t first,
                               int64_t column, Walk<Filter.planes>& walk) {
  const int64_t dilation = Filter.is_dilated ? in.row_dilation : 1;
  const int64_t left = column * Filter.column_stride;
  OpenRows<Filter> rows(left - in.live_columns.begin, in.live_columns.size(),
                        Filter.is_dilated ? in.column_dilation : 1);
  const float* x = walk.x + first * in.row_pitch + left;
  float* y = walk.y + first * in.y_row_pitch + column;
  auto row = static_cast<uint64_t>(first - in.live_rows.begin);
  const auto live_rows = static_cast<uint64_t>(in.live_rows.size());
  const auto add_row = [&](auto phase) __attribute__((always_inline)) {
    if (row < live_rows) [[likely]] {
      rows.template add<phase>(x, walk.x_planes, taps);
      __builtin_prefetch(walk.x_ahead);
      if constexpr (Filter.column_stride == 2 && kVectorBytes == kCacheLine)
        __builtin_prefetch(walk.x_ahead + kLanes);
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
      walk.y_planes.write(y, sum, std::min<int64_t>(in.columns, kLanes));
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
  const int64_t columns = Filter.planes == 2 ? 1 : in.columns;
  const int64_t last_column = std::max<int64_t>(columns - kLanes, 0);  // it overlaps
  const int64_t lattices = Filter.is_dilated ? std::min(in.row_dilation, in.rows) : 1;
  constexpr int64_t kTaps = int64_t{Filter.height} * Filter.width;
  for (int64_t plane = 0; plane < in.planes; plane += Filter.planes) {
    const int64_t second = Filter.planes > 1 && plane + 1 < in.planes;  // or the first, twice
    Taps<Filter> taps(in.weights + plane * kTaps, {second * kTaps});
    const Floats bias = Abreast<Filter.planes>{second}.repeat(in.bias + plane);
    const float* const x = in.x + plane * in.plane_pitch;
    float* const y = in.y + plane * in.y_plane_pitch;
    Walk<Filter.planes> walk{x,
                             x + in.x_ahead.distance,
                             y,
                             y + in.y_ahead.distance,
                             {second * in.plane_pitch},
                             {second * in.y_plane_pitch}};
    for (int64_t first = 0; first < lattices; ++first) {
      for (int64_t column = 0; column < columns; column += kLanes)
        walk_down<Filter>(in, taps, bias, first, std::min(column, last_column), walk);
    }
  }
}

template <PlaneFilter... Filters>
PlaneKernel* find_among(const PlaneFilter& filter) {
  PlaneKernel* found = nullptr;
  ((found = filter == Filters ? convolve<Filters> : found), ...);
  return found;
}

// Heights and widths are odd.
template <int... Taps>
PlaneKernel* find_of_sizes(const PlaneFilter& filter) {
  return find_among<PlaneFilter{Taps, Taps}..., PlaneFilter{Taps, Taps, 2, 2}...,
                    PlaneFilter{Taps, 1}..., PlaneFilter{1, Taps}...>(filter);
}

}  // namespace

PlaneKernel* plane_kernel(const PlaneFilter& filter) {
  using F = PlaneFilter;
  if constexpr (kLanes == 16) {
    if (filter.planes == 2)
      return find_among<F{3, 3, 1, 1, false, 2}, F{3, 3, 2, 2, false, 2}, F{5, 5, 1, 1, false, 2},
                        F{5, 5, 2, 2, false, 2}>(filter);
  }
  if (PlaneKernel* const kernel = find_of_sizes<3, 5, 7>(filter)) return kernel;
  return find_among<F{3, 3, 2, 1}, F{5, 5, 2, 1}, F{3, 3, 1, 2}, F{5, 5, 1, 2},
                    F{3, 3, 1, 1, true}>(filter);
}

}  // namespace tilework::conv2d::TILEWORK_ISA
