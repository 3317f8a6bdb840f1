// Takes a warp's sums through the epilogue to y. They pass through shared memory, a slab of 32 rows
// at a time, so that the residual is read and y written along whichever axis is contiguous.
#pragma once

#include "cuda/epilogue.cuh"
#include "cuda/gemm/multiply.cuh"

namespace tilework::cuda::gemm {

template <class T, class Shape, class Parameters>
class WarpOutput {
 public:
  static constexpr int kRows = 32, kColumns = Shape::kWarpColumns;
  static constexpr int kPitch = 36;  // keeps lines aligned, and spreads a piece over the banks
  static constexpr int kSlabBytes = kRows * kPitch * 4;
  static_assert(Shape::kThreads / kWarp * kSlabBytes <= Shape::kStages * Shape::kStageBytes);

  __device__ WarpOutput(const Parameters& p, const Corner& corner, int split)
      : p_(p),
        slab_(reinterpret_cast<float*>(shared_memory() +
                                       ptrdiff_t{thread_number() / kWarp} * kSlabBytes)),
        corner_(corner),
        split_(split) {}

  __device__ void finish(Sums<Shape>& sums) {
    using S = Sums<Shape>;
    constexpr int kEach = kRows * kColumns / kWarp;
    const Output& out = p_.output;
    float bias[kColumns / 4];
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < kColumns / 4; ++i) {
      const int column = S::column(i / 2 * 4 + i % 2);
      const bool present =
          out.bias != nullptr && split_ == 0 && column < p_.columns - corner_.column;
      bias[i] = present ? widen(load<T>(out.bias + corner_.product * out.bias_product +
                                        (int64_t{corner_.column} + column) * out.bias_column))
                        : 0;
    }
    const int row_step = out.along_columns ? kPitch : 1,
              column_step = out.along_columns ? 1 : kPitch;
    TILEWORK_UNROLL_NONE
    for (int done = 0; done < Shape::kWarpRows && corner_.row < p_.rows; done += kRows) {
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < kEach; ++i) {
        slab_[S::row(i) * row_step + S::column(i) * column_step] =
            fmaf(sums[i], out.epilogue.scale, bias[i / 4 % S::kAcross * 2 + i % 2]);
        // The second slab moves down, so that this loop's code stands once.
        if constexpr (S::kCount > kEach) sums[i] = sums[i + kEach];
      }
      __syncwarp();
      if (p_.parts != nullptr) {
        write_part();
      } else if (out.packs) {
        write<kPackCount<T>>();
      } else {
        write<1>();
      }
      __syncwarp();
      corner_.row += kRows;
    }
  }

 private:
  // A place in the slab.
  struct Spot {
    int row;
    int64_t column;  // in the product
    bool live;
    const float* sums;
  };

  __device__ Spot spot(int element) const {
    const bool along_columns = p_.output.along_columns;
    const int line = along_columns ? element / kColumns : element / kRows;
    const int within = along_columns ? element % kColumns : element % kRows;
    const int row = along_columns ? line : within, column = along_columns ? within : line;
    return {row, int64_t{corner_.column} + column,
            corner_.row + row < p_.rows && column < p_.columns - corner_.column,
            &slab_[line * kPitch + within]};
  }

  __device__ void write_part() const {
    float* const part = p_.parts + split_ * p_.rows * p_.all_columns;
    TILEWORK_UNROLL_NONE
    for (int element = Sums<Shape>::lane(); element < kRows * kColumns; element += kWarp) {
      const Spot at = spot(element);
      const int64_t row = corner_.row + at.row,
                    column = int64_t{corner_.product} * p_.columns + at.column;
      if (at.live)
        part[p_.output.along_columns ? row * p_.all_columns + column : column * p_.rows + row] =
            *at.sums;
    }
  }

  template <int Count>
  __device__ void write() const {
    using Values = Pack<T, Count>;
    constexpr int kRounds = kColumns / Count, kBatch = kRounds < 4 ? kRounds : 4;
    const Output& out = p_.output;
    const int lane = Sums<Shape>::lane();
    // Each lane finds one row, for all.
    const RowOffsets mine =
        p_.locate_row(corner_.product, std::min(corner_.row + lane, p_.rows - 1));
    TILEWORK_UNROLL_NONE
    for (int round = 0; round < kRounds; round += kBatch) {
      const auto spot_of = [&](int i) { return spot(((round + i) * kWarp + lane) * Count); };
      // Loads first, since y may lie over the residual and no compiler would move them.
      Values residuals[kBatch] = {};
      if (out.residual != nullptr) {
        TILEWORK_UNROLL_ALL
        for (int i = 0; i < kBatch; ++i) {
          const Spot at = spot_of(i);
          const int64_t offset =
              __shfl_sync(~0U, mine.residual, at.row) + at.column * out.residual_column;
          if (at.live) residuals[i] = load<Values>(out.residual + offset);
        }
      }
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < kBatch; ++i) {
        const Spot at = spot_of(i);
        const int64_t offset = __shfl_sync(~0U, mine.y, at.row) + at.column * out.y_column;
        const auto sums = *reinterpret_cast<const Pack<float, Count>*>(at.sums);
        const Values results = activate<T, Count>(
            out.epilogue.activation, [&](int j) { return sums[j] + widen(residuals[i][j]); });
        if (at.live) store(out.y + offset, results);
      }
    }
  }

  const Parameters& p_;
  float* slab_;
  Corner corner_;  // the slab's
  int split_;
};

inline constexpr int kAddThreads = 256;

// The end of the epilogue where the steps were split.
template <class T, class Parameters>
__global__ void __launch_bounds__(kAddThreads) add_parts(const __grid_constant__ Parameters p) {
  const Output& out = p.output;
  const int64_t elements = p.rows * p.all_columns;
  await_prior_kernels();
  for_each_item(elements, [&](int64_t element) {
    const auto at = p.part_line.divide(element);
    const auto column = p.product_columns.divide(out.along_columns ? at.remainder : at.quotient);
    const RowOffsets row = p.locate_row(static_cast<int>(column.quotient),
                                        out.along_columns ? at.quotient : at.remainder);
    float sum = 0;
    for (int split = 0; split < p.splits; ++split) sum += p.parts[split * elements + element];
    if (out.residual != nullptr)
      sum += widen(load<T>(out.residual + row.residual + column.remainder * out.residual_column));
    store(out.y + row.y + column.remainder * out.y_column,
          activate<T, 1>(out.epilogue.activation, [&](int) { return sum; }));
  });
}

}  // namespace tilework::cuda::gemm
