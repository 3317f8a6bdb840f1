// The vector kernels that Conv2D's algorithms need beside the GEMM's, one table for each
// instruction set. Pitches count floats; strides of a caller's tensor count bytes.
#pragma once

#include <array>
#include <cstddef>

#include "cpu/gemm/kernel.h"

namespace tilework::conv2d {

namespace gemm = cpu::gemm;
using gemm::kTileRows, gemm::odd_lines, gemm::unaliased_pitch;
using gemm::ListedTile, gemm::Source, gemm::TileOutput;

// Tiles of adjacent output pixels in one row, with one output channel in each lane.
struct Slide {
  const std::byte* x;      // the first tile's first input column, which may lie in padding
  int64_t pixel_stride;    // between input columns
  int64_t output_stride;   // between the inputs of adjacent outputs
  int64_t vector_stride;   // between the inputs of adjacent vectors of channels
  const int64_t* offsets;  // of each step's input row
  int64_t steps;
  const float* weights;  // [vector][step][tap][lane]
  int64_t weights_pitch;
  int64_t group;  // kernels for groups only: their size, and the weights from input to input
  int64_t input_pitch;
  const float* bias;
  std::byte* y;
  int64_t y_pixel_stride;
  const std::byte* residual;
  int64_t residual_pixel_stride;
  const Activation* activation;
  int64_t tiles;
  int64_t vectors;
  const std::byte* ahead;  // each vector of each tile prefetches the next lines from here
  int64_t ahead_lines;
  uint32_t live_columns;  // edge tiles only: a bit for each input column inside the image
  int64_t pixels;         // edge tiles only: how many outputs to store
};

struct SlideKernels {
  void (*interior)(const Slide&);
  void (*edge)(const Slide&);
  int taps;    // of one step: the kernel's width, or 1 where each tap is a step of its own
  int pixels;  // of a tile
};

struct DepthwiseKernels {
  // `pixels` is a wish for 7 or 8. taps = 0 asks for the kernels that take any width, stride and
  // dilation.
  SlideKernels (*slide)(DataType type, int64_t taps, int64_t stride, int pixels);

  // For groups of as many inputs as outputs that lie side by side in a vector of x; null if none.
  SlideKernels (*slide_groups)(DataType type, int64_t taps, int64_t stride, int pixels,
                               int64_t group);

  // to[pixel][j][lane] = from[pixel][first_input[lane] + j] for j < depth.
  void (*spread)(const float* from, int64_t from_pitch, const int32_t* first_input, int64_t depth,
                 int64_t pixels, float* to, int64_t to_pitch);

  // Multiplies weights[vector][pitch] by that vector of factors.
  void (*scale)(float* weights, int64_t pitch, int64_t vectors, const float* factors);
};

// Windows of f32 planes with contiguous rows, each convolved with a filter of its own. Rows outside
// the image are not read. Columns outside it are, up to the last tap of a vector of outputs, and
// count as zero.
struct Planes {
  // Prefetching starts `distance` into each plane, and moves by `step` for each vector of a row.
  struct Ahead {
    int64_t distance = 0, step = 0;
  };

  const float* x;  // the first output's first tap, which may lie in padding
  int64_t plane_pitch, row_pitch;
  Range live_rows, live_columns;  // the image, counted from x
  int64_t row_dilation, column_dilation;
  const float* weights;  // [plane][row][column]
  const float* bias;
  float low = -Activation::kInfinity, high = Activation::kInfinity;  // the sums are clipped
  float* y;
  int64_t y_plane_pitch, y_row_pitch;
  int64_t planes, rows, columns;  // of the output
  Ahead x_ahead, y_ahead;
};

struct PlaneFilter {
  int height, width;
  int row_stride = 1, column_stride = 1;
  bool is_dilated = false;
  int planes = 1;  // in a vector: 2 needs outputs of at most half its lanes across

  bool operator==(const PlaneFilter&) const = default;
};

using PlaneKernel = void(const Planes&);
using ChoosePlaneKernel = PlaneKernel*(const PlaneFilter&);  // null if there is none

// Of the terms that one of a tile's products sums, each the largest input that it is made from.
struct Magnitudes {
  float sum = 0, largest = 0;

  // What the product's rounding error grows with, for weights of 1. Each of the terms that follow a
  // large one is rounded at its size.
  float size(float root_of_terms) const { return std::max(sum, 5 * largest * root_of_terms); }
};

// A 6x6 tile of input pixels with adjacent channels; what lies outside rows x columns is zero.
struct WinogradInput {
  const std::byte* x;
  int64_t row_stride;
  int64_t column_stride;
  Range rows;
  Range columns;
  int64_t channels;  // read and written in whole vectors
  float* transformed;
  int64_t point_pitch, vector_pitch;
};

// The products of four tiles with a chunk of one panel, whose transform never leaves the registers.
struct FourTiles {
  static constexpr int64_t kCount = 4;

  const float* inputs;  // [vector of channels][point][tile][lane]
  Range channels;       // the chunk's inputs; the products of earlier ones are added to
  const float* taps;    // [tap][input][width]
  int64_t width;
  float* products;  // [point][tile][width]
  int64_t point_pitch;
  gemm::Lookahead ahead;  // a step for each input channel, row of points and vector of outputs
};

// Measures an output's own scale, conv(|x|, |filter|) + |bias|, as far as it has to.
class ScaleProbe {
 public:
  // The channel counts from the panel's first.
  virtual bool reaches(int64_t row, int64_t column, int64_t channel, float least) const = 0;

 protected:
  ~ScaleProbe() = default;
};

// What an output transform does to one panel's sums, and what it judges them by.
struct PanelEpilogue {
  const float *factor, *bias;
  const float* largest_weight;  // of each channel's filter, times its factor
  const ScaleProbe* probe;
};

// The first rows x columns pixels of a 4x4 output tile.
struct WinogradOutput {
  const float* products;  // [point][channel]
  int64_t point_pitch;
  int64_t vectors;
  PanelEpilogue panel;
  float input_size;   // Magnitudes::size()
  int64_t top, left;  // for the probe
  const Activation* activation;
  float* y;
  int64_t row_pitch;
  int64_t column_pitch;
  int64_t rows;
  int64_t columns;
};

struct WinogradKernels {
  Magnitudes (*input)(DataType type, const WinogradInput&);

  // Turns taps[9][words] into row `row` of the 6x6 points, transformed[6][point_pitch].
  void (*filter)(const float* taps, int64_t words, int64_t row, float* transformed,
                 int64_t point_pitch);

  // False, at once, if the tile must be computed directly.
  bool (*output)(const WinogradOutput&);

  // Gives the same bits as `filter` and then the GEMM's tiles. May be null.
  void (*multiply_four)(const FourTiles&);
};

// Runs of words, each transformed along the inputs that lie `step` apart. Whole vectors are read
// and written. After the last point comes the largest magnitude of those inputs.
struct LineInput {
  const float* x = nullptr;
  int64_t step;
  int64_t live = 0;  // the inputs beyond these are zero
  int64_t words, runs, x_run_pitch;
  float* transformed;
  int64_t run_pitch, point_pitch;
};

// The first `outputs` of four, `step` apart, for each of `runs` adjacent lines of products.
struct LineOutput {
  const float* products;  // [point][run][channel]
  int64_t point_pitch, width, runs;
  PanelEpilogue panel;
  const float* input_sizes;  // of each run
  bool down;                 // a line's outputs are a column of the image
  int64_t top, left;
  const Activation* activation;
  float* y;
  int64_t step, run_pitch, outputs;
};

struct LineKernels {
  void (*input)(const LineInput&);

  // Taps beyond the first `live` are zero, and then the point at infinity is not written.
  void (*filter)(const float* taps, int64_t step, int64_t live, int64_t words, float* transformed,
                 int64_t point_pitch);

  // False, at once, if a line must be computed directly.
  bool (*output)(const LineOutput&);
};
using LineTable = std::array<LineKernels, 6>;  // for 2 to 7 taps

// Magnitudes::size() of each line, whose terms are `runs` runs of words in each phase.
struct LineSizes {
  const float* values;
  int64_t words, runs, run_pitch;
  int64_t phases, phase_pitch;
  int64_t lines, line_pitch;
  float* sizes;
};

struct SizeKernels {
  void (*measure_lines)(const LineSizes&);

  // Raises each of largest[width] to the magnitudes in its column of matrix[rows][width].
  void (*raise_to_columns)(const float* matrix, int64_t rows, int64_t width, float* largest);

  // The sum of |x * weight| over a row of each, of one type. It may stop once it has `enough`.
  float (*sum_terms)(const Source& x, const Source& weights, int64_t count, float enough);
};

// The patches of some adjacent outputs: a run of 16-bit elements for each tap row, and then zeros
// up to a whole word. Up to a vector more is written. Only where the instruction set has the bf16
// dot product.
struct Patches {
  const std::byte* x;  // the input row of the first live tap
  int64_t taps, tap_stride;
  Range live_taps;
  int64_t start, step, run, row_length;  // in elements; the first patch may start in the padding
  int64_t count;
  Range interior;  // the patches whose runs lie inside the row
  float* to;
  int64_t pitch;
};

TILEWORK_DECLARE_PER_ISA(extern const DepthwiseKernels kDepthwise; ChoosePlaneKernel plane_kernel;
                         extern const WinogradKernels kWinograd; extern const LineTable kLines;
                         extern const SizeKernels kSizes;
                         void gather_patches(const Patches& patches);)

inline const DepthwiseKernels& depthwise_kernels(cpu::Isa isa) {
  return TILEWORK_FOR_ISA(isa, kDepthwise);
}

struct Kernels {
  int64_t lanes;
  const gemm::Kernel* f32;
  const DepthwiseKernels* depthwise;
  ChoosePlaneKernel* plane_kernel;
  const WinogradKernels* winograd;
  const LineTable* lines;
  const SizeKernels* sizes;

  // The output channels of a panel: the width of a tile of kTileRows rows.
  int64_t panel_width() const { return f32->panel_width(); }
};

}  // namespace tilework::conv2d
