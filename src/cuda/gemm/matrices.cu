// The product's loaders for plain matrices, and its plan. A packed b is [matrix][column][term],
// with each column zero-filled to whole chunks.
#include "cuda/gemm/matrices.h"

#include <cstdlib>

#include "cuda/gemm/kernel.cuh"
#include "cuda/gemm/packing.h"
#include "cuda/walk.h"

namespace tilework::cuda::gemm {
namespace {

enum BatchOperand : uint8_t { kY, kA, kB, kResidual };
constexpr size_t kInputB = 1;
constexpr size_t kLargeTile = 0, kSmallTile = 2;

// The rows of a, or the columns of b.
struct Side {
  const std::byte* data;
  int64_t count, line_stride, term_stride;
  bool copies;  // whole chunks are adjacent and aligned
};

struct MatrixParameters : Launch {
  Side a, b;
  int64_t depth;
  int64_t y_row, residual_row;
  Walk<4> batch;

  __device__ RowOffsets locate_row(int product, int64_t row) const {
    const auto at = batch.locate(product);
    return {at.offsets[kY] + row * y_row, at.offsets[kResidual] + row * residual_row};
  }
};

// Lines past the end repeat the last.
template <class T, class Shape, int Lines>
class SideLoader {
 public:
  __device__ SideLoader(const Side& side, int64_t offset, int64_t first_line)
      : first_(side.data + offset + first_line * side.line_stride),
        last_line_(static_cast<int>(std::min<int64_t>(side.count - first_line, Lines)) - 1) {}

  __device__ void fetch(const Side& side, int64_t depth, int step, std::byte* stage) const {
    using U = Unsigned<sizeof(T)>;
    using Share = Bands<Shape, Lines>;
    constexpr int kCount = kPackCount<T>;
    TILEWORK_UNROLL_ALL
    for (int band = 0; band < Share::kCount; ++band) {
      // A gather's lanes run along the lines, which are adjacent in a transposed matrix.
      const int slot = band * Shape::kThreads + thread_number();
      const int line = side.copies ? Share::row(band) : slot % Lines;
      const int chunk = side.copies ? Share::chunk() : slot / Lines;
      const int64_t term = (int64_t{step} * kStepChunks + chunk) * kCount;
      const auto count = static_cast<int>(std::min<int64_t>(depth - term, kCount));
      const std::byte* const from = first_ + std::min(line, last_line_) * side.line_stride +
                                    (count > 0 ? term : 0) * side.term_stride;
      std::byte* const to = stage + staged_offset(line, chunk);
      if (side.copies) {
        copy_async(to, from, count > 0);
      } else {
        store(to, load_pack<U, kCount>(from, side.term_stride, count));
      }
    }
  }

 private:
  static_assert(Lines * kStepChunks % Shape::kThreads == 0);

  const std::byte* first_;
  int last_line_;
};

template <class T, class Shape>
class MatrixLoaders {
 public:
  using Parameters = MatrixParameters;
  static constexpr bool kTransposesA = false;

  __device__ MatrixLoaders(const Parameters& p, const Corner& corner, int /*first_step*/)
      : a_(p.a, p.batch.locate(corner.product).offsets[kA], corner.row),
        b_(p.b, p.batch.locate(corner.product).offsets[kB], corner.column) {}

  __device__ void fetch(const Parameters& p, int step, std::byte* a_stage,
                        std::byte* b_stage) const {
    a_.fetch(p.a, p.depth, step, a_stage);
    b_.fetch(p.b, p.depth, step, b_stage);
  }

  __device__ void deposit(std::byte* /*a_stage*/) const {}

 private:
  SideLoader<T, Shape, Shape::kRows> a_;
  SideLoader<T, Shape, Shape::kColumns> b_;
};

template <class T, size_t Index>
constexpr Launcher<MatrixParameters>::Function kernel_of() {
  return gemm_kernel<T, TileShape<Index>, MatrixLoaders<T, TileShape<Index>>>;
}

// Whether each run of 16 bytes along one axis is a single aligned access, given an aligned address.
bool has_packs(const Loop& batch, BatchOperand operand, int64_t width, int64_t length,
               int64_t along, int64_t across) {
  int64_t strides = across | batch.origin[operand];
  for (const LoopAxis& axis : batch.axes) strides |= axis.strides[operand];
  return along == width && (strides | length * width) % kChunkBytes == 0;
}

MatrixParameters parameters_of(const MatrixProduct& m, Loop batch, const Extent& extent,
                               const Tiling& tiling) {
  const int64_t width = m.bytes();
  Side b{.count = m.columns,
         .line_stride = m.b.column,
         .term_stride = m.b.row,
         .copies = has_packs(batch, kB, width, m.depth, m.b.row, m.b.column)};
  if (m.packed_b) {
    b = {.count = m.columns,
         .line_stride = round_up(m.depth * width, kChunkBytes),
         .term_stride = width,
         .copies = true};
    const int64_t matrix = saturating_product({m.columns, b.line_stride});
    batch.origin[kB] *= matrix;
    for (LoopAxis& axis : batch.axes) axis.strides[kB] *= matrix;
  }
  const bool along_columns =
      m.y.column != 0 && (m.y.row == 0 || std::abs(m.y.column) < std::abs(m.y.row));
  const auto writes_packs = [&](BatchOperand operand, MatrixStrides strides) {
    return along_columns ? has_packs(batch, operand, width, m.columns, strides.column, strides.row)
                         : has_packs(batch, operand, width, m.rows, strides.row, strides.column);
  };
  const Output output{.y_column = m.y.column,
                      .residual_column = m.residual.column,
                      .bias_column = m.bias_stride,
                      .epilogue = m.epilogue,
                      .along_columns = along_columns,
                      .packs = writes_packs(kY, m.y) && writes_packs(kResidual, m.residual)};
  const Side a{.count = m.rows,
               .line_stride = m.a.row,
               .term_stride = m.a.column,
               .copies = !extent.gathers_a};
  return {
      Launch(extent, tiling, output), a, b, m.depth, m.y.row, m.residual.row, Walk<4>(batch, 1)};
}

// Both loaders stage the same values, so an address never changes a result.
class Matrices final : public Plan {
 public:
  Matrices(const MatrixProduct& m, const Loop& batch, const Extent& extent, const Tiling& tiling,
           const Gpu& gpu)
      : gpu_(gpu.shared_from_this()),
        parameters_(parameters_of(m, batch, extent, tiling)),
        launcher_(m.type, extent, tiling, gpu, workspace_),
        kernel_(launcher_.load(with_float(m.type, [&]<class T>(T) {
          return tiling.tile == kLargeTile ? kernel_of<T, kLargeTile>()
                                           : kernel_of<T, kSmallTile>();
        }))) {}

  void take_packed_b(Packing packing, std::string form) {
    packed_b_ = {{.index = kInputB, .form = std::move(form), .bytes = packing.bytes}};
    packing_ = std::move(packing);
  }

  void run(const Call& call) const override {
    const MatrixOperands data = MatrixOperands::of(call);
    MatrixParameters p = parameters_;
    p.a.data = data.a;
    p.b.data = data.b;
    p.a.copies &= is_aligned(data.a);
    p.b.copies &= is_aligned(data.b);
    launcher_.launch(kernel_, p, data, call);
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }
  std::span<const PackedInput> packed_inputs() const override { return packed_b_; }

  std::shared_ptr<const void> pack_input(size_t /*index*/, const void* b,
                                         void* stream) const override {
    return packing_.pack(*gpu_, b, stream);
  }

  std::string describe() const override {
    return launcher_.describe(text("a ", parameters_.a.copies ? "copied" : "gathered", ", b ",
                                   parameters_.b.copies ? "copied" : "gathered"));
  }

 private:
  std::shared_ptr<const Gpu> gpu_;
  MatrixParameters parameters_;
  Reservation workspace_;
  Launcher<MatrixParameters> launcher_;
  Kernel<MatrixParameters> kernel_;
  Packing packing_{};
  std::vector<PackedInput> packed_b_;
};

}  // namespace

std::unique_ptr<Plan> plan_matrices(const MatrixProduct& product, const Loop& batch,
                                    const Loop& b_matrices, std::string_view form, const Gpu& gpu) {
  require(std::max(product.columns, product.depth) <= std::numeric_limits<int32_t>::max(),
          Status::kBadShape, "b has ", product.depth, " rows and ", product.columns,
          " columns; expected fewer than 2^31 of each on a GPU");
  const auto width = static_cast<int>(product.bytes());
  const Extent extent{
      .batch = batch.elements(),
      .rows = product.rows,
      .columns = product.columns,
      .steps = static_cast<int>(ceil_div(product.depth * width, kStepBytes)),
      .width = width,
      .gathers_a = !has_packs(batch, kA, width, product.depth, product.a.column, product.a.row)};
  const Tiling tiling(extent, std::array{kLargeTile, kSmallTile}, gpu.multiprocessors,
                      gpu.forced_algorithm);
  std::optional<Packing> packing;
  if (product.packed_b) {
    std::vector<SourceAxis> axes;
    axes.reserve(b_matrices.axes.size() + 2);
    for (const LoopAxis& axis : b_matrices.axes) axes.push_back({axis.size, axis.strides[0]});
    axes.insert(axes.end(), {{product.columns, product.b.column}, {product.depth, product.b.row}});
    packing = plan_reordering("columns", axes, width, kChunkBytes / width, gpu);
    Reservation().reserve<std::byte>({packing->bytes});  // checks its size
  }
  auto plan = std::make_unique<Matrices>(product, batch, extent, tiling, gpu);
  if (packing) plan->take_packed_b(std::move(*packing), text(form, ", columns, on GPU ", gpu.id));
  return plan;
}

}  // namespace tilework::cuda::gemm
