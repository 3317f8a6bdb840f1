// The vector kernels that Conv2D's algorithms are built from, one table for each instruction set.
//
// Kernels compute on "words": f32 values or, where the processor has a bf16 dot product, the bf16
// values of two adjacent input channels. Buffers of words are typed float and pitches count words;
// strides of a caller's tensor count bytes.
#pragma once

#include <array>
#include <cstddef>

#include "cpu/dispatch.h"
#include "ops/conv2d/spec.h"

namespace tilework::conv2d {

// A matrix in a caller's tensor.
struct Source {
  const std::byte* data;
  DataType type;
  int64_t row_stride;
  int64_t column_stride;
  bool paired = false;  // a word is an element and the one pair_stride after it
  int64_t pair_stride = 0;
};

// Row r of a staged matrix starts at data + r % period * pitch + r / period * period_pitch.
struct Staging {
  float* data;
  int64_t pitch;
  int64_t period = kSizeLimit;
  int64_t period_pitch = 0;
};

// A matrix in y, and the same one in the residual.
struct Destination {
  std::byte* y;
  int64_t row_stride;
  int64_t column_stride;
  const std::byte* residual;  // may be null
  int64_t residual_row_stride;
  int64_t residual_column_stride;
  DataType type;
  Clamp activation;
};

inline constexpr int64_t kTileRows = 6;
inline constexpr int kMaxTileVectors = 4;

// A register tile is sum over k of a[row][k] * b[k][column]. The terms below that are not null are
// added to it in order, and then it is clamped and stored.
struct TileOutput {
  float* data = nullptr;
  int64_t pitch = 0;
  const float* column_bias = nullptr;
  const float* row_bias = nullptr;
  const float* partial = nullptr;
  int64_t partial_pitch = 0;
  const float* residual = nullptr;
  int64_t residual_pitch = 0;
  const Clamp* activation = nullptr;
  int64_t ahead = 0;  // if not 0, the tile this many words on is prefetched
};

// A kernel fetches the next panel as it goes, `step` bytes for every kUnroll steps of its tiles.
struct Lookahead {
  const void* next = nullptr;
  int64_t step = 0;
};
inline constexpr int kUnroll = 4;

// Tiles whose rows of `a` lie at one pitch, and which follow each other at fixed steps.
struct StridedOperands {
  const float* a = nullptr;
  int64_t a_pitch = 0;
  const float* b = nullptr;  // a packed panel
  int64_t depth = 0;
  int64_t tiles = 0;
  int64_t a_step = 0, b_step = 0, row_step = 0, column_step = 0;
  Lookahead ahead;
};

// A tile whose rows of `a` lie anywhere, and which reads a rectangle of the taps.
struct ListedTile {
  int64_t first_row, rows;  // in the output
  Range tap_rows, tap_columns;
  std::array<int64_t, kTileRows> offsets;  // in `a`, of each row's first tap in that rectangle
};

struct ListedOperands {
  const ListedTile* tiles = nullptr;
  int64_t count = 0;
  const float* a = nullptr;
  int64_t tap_row_step = 0, tap_column_step = 0;  // in `a`
  const float* b = nullptr;                       // [tap row][tap column][word][column]
  int64_t tap_rows = 0, tap_columns = 0, words = 0;
  Lookahead ahead;
};

// Tiles side by side. Row k of b starts at b + offsets[k].
struct IndexedOperands {
  const float* a = nullptr;
  int64_t a_pitch = 0;
  const float* b = nullptr;
  const int64_t* offsets = nullptr;
  int64_t depth = 0;
  int64_t tiles = 0;
};

template <class Operands>
using TileKernel = void (*)(const Operands&, const TileOutput&);
template <class Operands>  // [rows - 1][vectors - 1]
using TileTable = std::array<std::array<TileKernel<Operands>, kMaxTileVectors>, kTileRows>;

struct GemmKernels {
  std::array<int, kTileRows> widest;  // the most vectors that a tile of 1 to kTileRows rows has
  std::array<TileTable<StridedOperands>, 2> strided;  // [paired]
  std::array<TileTable<ListedOperands>, 2> listed;
  std::array<TileTable<IndexedOperands>, 2> indexed;
};

struct StagingKernels {
  // Writes exactly rows x columns words.
  void (*stage)(const Source& from, int64_t rows, int64_t columns, const Staging& to);

  // Adds the residual, clamps, rounds and stores. Reads the rows of `sums` in whole vectors.
  void (*finish)(const float* sums, int64_t pitch, int64_t rows, int64_t columns,
                 const Destination& to);
};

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
  const Clamp* activation;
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

struct LanewiseKernels {
  // `pixels` is 7 or 8. taps = 0 asks for the kernels that take any width, stride and dilation.
  SlideKernels (*slide)(DataType type, int64_t taps, int64_t stride, int pixels);

  // For groups of as many inputs as outputs that lie side by side in a vector of x; null if none.
  SlideKernels (*slide_groups)(DataType type, int64_t taps, int64_t stride, int pixels,
                               int64_t group);

  // to[pixel][j][lane] = from[pixel][first_input[lane] + j] for j < depth.
  void (*spread)(const float* from, int64_t from_pitch, const int32_t* first_input, int64_t depth,
                 int64_t pixels, float* to, int64_t to_pitch);
};

// A 6x6 tile of input pixels with adjacent channels; what lies outside rows x columns is zero.
struct WinogradInput {
  const std::byte* x;
  int64_t row_stride;
  int64_t column_stride;
  Range rows;
  Range columns;
  int64_t vectors;
  float* transformed;  // [point][channel]
  int64_t point_pitch;
};

// The first rows x columns pixels of a 4x4 output tile.
struct WinogradOutput {
  const float* products;  // [point][channel]
  int64_t point_pitch;
  int64_t vectors;
  const float* bias;
  const Clamp* activation;
  float* y;
  int64_t row_pitch;
  int64_t column_pitch;
  int64_t rows;
  int64_t columns;
};

struct WinogradKernels {
  void (*input)(DataType type, const WinogradInput&);

  // Turns taps[9][words] into row `row` of the 6x6 points, transformed[6][point_pitch].
  void (*filter)(const float* taps, int64_t words, int64_t row, float* transformed,
                 int64_t point_pitch);

  // False if any value was not finite before the activation.
  bool (*output)(const WinogradOutput&);
};

// Runs of words, each transformed along the inputs that lie `step` apart. Whole vectors are read
// and written.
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
  const float* bias;
  const Clamp* activation;
  float* y;
  int64_t step, run_pitch, outputs;
};

struct LineKernels {
  void (*input)(const LineInput&);

  // Taps beyond the first `live` are zero, and then the point at infinity is not written.
  void (*filter)(const float* taps, int64_t step, int64_t live, int64_t words, float* transformed,
                 int64_t point_pitch);

  // False if any value was not finite before the activation.
  bool (*output)(const LineOutput&);
};
using LineTable = std::array<LineKernels, 6>;  // for 2 to 7 taps

TILEWORK_DECLARE_PER_ISA(extern const int kFloatLanes; extern const GemmKernels kGemm;
                         extern const StagingKernels kStaging;
                         extern const LanewiseKernels kLanewise;
                         extern const WinogradKernels kWinograd; extern const LineTable kLines;)

struct Kernels {
  int64_t lanes;
  const GemmKernels* gemm;
  const StagingKernels* staging;
  const LanewiseKernels* lanewise;
  const WinogradKernels* winograd;
  const LineTable* lines;

  // The output channels of a panel: the width of a tile of kTileRows rows.
  int64_t panel_width() const { return gemm->widest.back() * lanes; }
};

}  // namespace tilework::conv2d
