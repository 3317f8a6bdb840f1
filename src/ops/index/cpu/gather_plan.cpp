#include "ops/index/gather_plan.h"

#include <bit>
#include <cstring>

#include "cpu/index_check.h"
#include "ops/index/cpu/gather_kernels.h"

namespace tilework::gather {
namespace {

class Gather final : public Plan {
 public:
  Gather(const Problem& problem, const cpu::Machine& machine)
      : problem_(problem),
        check_("indices", problem.indices, problem.size, machine),
        kernels_(TILEWORK_FOR_ISA(machine.isa, kernels)(problem.width)),
        copy_(cpu::copy_kernel(machine.isa, problem.width)) {
    Loop outer = problem.loop;
    const LoopAxis columns = outer.take_innermost();
    const LoopAxis rows = outer.take_innermost();
    by_column_ = columns.strides[kIndices] != 0;
    if (by_column_ && rows.strides[kIndices] != 0)
      pick_ = problem.indices.type == DataType::kI32 ? picker<int32_t>() : picker<int64_t>();
    const int64_t elements = cpu::kItemBytes / 2 / problem.width;
    const int64_t tile_columns =
        std::clamp<int64_t>(columns.size, 1, by_column_ ? kMostOffsets : elements);
    tiles_ = cpu::Tiles(problem.loop, std::min(kMostOffsets, elements / tile_columns), tile_columns,
                        2 * problem.width, machine);
  }

  void run(const Call& call) const override {
    check_.run(call.inputs[1]);
    tiles_.for_each([&](const cpu::Tile& tile) { (this->*pick_)(call, tile); });
  }

  bool is_light() const override { return true; }
  bool reads_selectively() const override { return true; }

  std::string describe() const override {
    return text("check and gather ", by_column_ ? "elements, " : "rows, ", tiles_.describe());
  }

 private:
  using TileFunction = void (Gather::*)(const Call&, const cpu::Tile&) const;

  template <class Index>
  TileFunction picker() const {
    constexpr std::array kByWidth{&Gather::pick_each<Index, 1>, &Gather::pick_each<Index, 2>,
                                  &Gather::pick_each<Index, 4>, &Gather::pick_each<Index, 8>};
    return kByWidth[std::countr_zero(static_cast<uint64_t>(problem_.width))];
  }

  // Where every element has an index of its own, no offset is used twice.
  template <class Index, size_t Width>
  void pick_each(const Call& call, const cpu::Tile& tile) const {
    const int64_t size = problem_.size, stride = problem_.stride;
    const Offsets down = tiles_.rows().strides, across = tiles_.columns().strides;
    for (int64_t row = 0; row < tile.rows; ++row) {
      const auto start = [&](size_t operand) {
        return tile.offsets[operand] + row * down[operand];
      };
      auto* to = static_cast<std::byte*>(call.outputs[0]) + start(kDst);
      const auto* data = static_cast<const std::byte*>(call.inputs[0]) + start(kData);
      const auto* indices = static_cast<const std::byte*>(call.inputs[1]) + start(kIndices);
      const auto pick = [=, count = tile.columns](int64_t to_step, int64_t data_step,
                                                  int64_t index_step, int64_t pitch) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; ++i) {
          const int64_t index = *reinterpret_cast<const Index*>(indices + i * index_step);
          std::memcpy(to + i * to_step,
                      data + i * data_step + (index < 0 ? index + size : index) * pitch, Width);
        }
      };
      // Along a contiguous last axis, constant steps halve the instructions.
      if (across[kDst] == Width && across[kData] == 0 && across[kIndices] == sizeof(Index) &&
          stride == Width) {
        pick(Width, 0, sizeof(Index), Width);
      } else {
        pick(across[kDst], across[kData], across[kIndices], stride);
      }
    }
  }

  template <class Index>
  void lay_offsets(const std::byte* indices, const LoopAxis& axis, int64_t count,
                   int64_t* offsets) const {
    const int64_t size = problem_.size, stride = problem_.stride;
    const int64_t index_stride = axis.strides[kIndices], data_stride = axis.strides[kData];
    for (int64_t i = 0; i < count; ++i) {
      Index index = 0;
      std::memcpy(&index, indices + i * index_stride, sizeof index);
      offsets[i] = (index < 0 ? index + size : index) * stride + i * data_stride;
    }
  }

  void run_tile(const Call& call, const cpu::Tile& tile) const {
    const LoopAxis &rows = tiles_.rows(), &columns = tiles_.columns();
    std::array<int64_t, kMostOffsets> offsets;
    const auto lay = problem_.indices.type == DataType::kI32 ? &Gather::lay_offsets<int32_t>
                                                             : &Gather::lay_offsets<int64_t>;
    (this->*lay)(static_cast<const std::byte*>(call.inputs[1]) + tile.offsets[kIndices],
                 by_column_ ? columns : rows, by_column_ ? tile.columns : tile.rows,
                 offsets.data());
    Work work{.dst = static_cast<std::byte*>(call.outputs[0]) + tile.offsets[kDst],
              .row_stride = rows.strides[kDst],
              .column_stride = columns.strides[kDst],
              .data = static_cast<const std::byte*>(call.inputs[0]) + tile.offsets[kData],
              .data_stride = (by_column_ ? rows : columns).strides[kData],
              .offsets = offsets.data(),
              .rows = tile.rows,
              .columns = tile.columns,
              .stream = tiles_.exceeds_cache()};
    if (by_column_) {
      // With an index for every 32 bytes, most of a row's cache lines will be read.
      const int64_t span = problem_.size * problem_.stride;
      work.has_dense_rows =
          span <= 32 * tile.columns && work.data_stride > 0 && work.data_stride <= 2 * span;
      if (problem_.stride == problem_.width && columns.strides[kData] == 0)
        work.length = problem_.size;
      kernels_.by_column(work);
    } else if (tile.columns == 1 ||
               (work.column_stride == problem_.width && work.data_stride == problem_.width)) {
      work.columns *= problem_.width;
      kernels_.by_row(work);
    } else {
      for (int64_t row = 0; row < tile.rows; ++row) {
        copy_({work.dst + row * work.row_stride, 0, work.column_stride},
              {work.data + offsets[row], 0, work.data_stride}, 1, tile.columns);
      }
    }
  }

  Problem problem_;
  cpu::IndexCheck check_;
  Kernels kernels_;
  cpu::CopyKernel copy_;
  bool by_column_;
  TileFunction pick_ = &Gather::run_tile;
  cpu::Tiles tiles_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<Gather>(problem, machine);
}

}  // namespace tilework::gather
