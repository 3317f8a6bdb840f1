#include "cpu/map.h"

#include <cstdlib>
#include <cstring>
#include <utility>

#include "core/workspace.h"

namespace tilework::cpu {
namespace {

constexpr int64_t kBufferBytes = 8192;  // all four fit in L1
constexpr int64_t kShortestSpan = 64;   // shorter rows are joined, so that calls stay few
constexpr int64_t kFewestRepeats = 128;

// An outer axis along which some operand is contiguous, though it is not along the innermost.
std::optional<size_t> transposed_axis(const Loop& loop, std::span<const Tensor* const> tensors) {
  for (size_t i = 0; i < tensors.size() && loop.axes.size() > 1; ++i) {
    const int64_t width = size_of(tensors[i]->type);
    if (std::abs(loop.axes.back().strides[i]) <= width) continue;
    for (size_t axis = 0; axis + 1 < loop.axes.size(); ++axis) {
      if (loop.axes[axis].strides[i] == width) return axis;
    }
  }
  return std::nullopt;
}

// Rows that are contiguous on both sides need no buffer, and short ones are not worth a call each.
// Nor does a small matrix that is transposed, as in a shuffle of channels.
class CopyRows final : public Plan {
 public:
  CopyRows(const Loop& loop, int64_t width, const Machine& machine)
      : tiles_(loop, kBufferBytes / width / loop.axes.back().size, loop.axes.back().size, 2 * width,
               machine),
        copy_(copy_kernel(machine.isa, width)) {}

  static bool suits(const Loop& loop, int64_t width) {
    if (loop.axes.size() < 2) return false;
    const LoopAxis& row = loop.axes.back();
    if (row.strides[0] != width || row.size == 0) return false;
    const LoopAxis& column = loop.axes.rbegin()[1];
    return row.strides[1] == width
               ? row.size * width <= 1024
               : column.strides[1] == width && column.size * row.size * width <= kBufferBytes;
  }

  void run(const Call& call) const override {
    const LoopAxis &rows = tiles_.rows(), &columns = tiles_.columns();
    tiles_.for_each([&](const Tile& tile) {
      copy_({static_cast<std::byte*>(call.outputs[0]) + tile.offsets[0], rows.strides[0],
             columns.strides[0]},
            {static_cast<const std::byte*>(call.inputs[0]) + tile.offsets[1], rows.strides[1],
             columns.strides[1]},
            tile.rows, tile.columns);
    });
  }

  bool is_light() const override { return true; }
  std::string describe() const override { return text("copy, ", tiles_.describe()); }

 private:
  Tiles tiles_;
  CopyKernel copy_;
};

}  // namespace

Map::Map(const std::vector<const Tensor*>& operands, size_t outputs, const Machine& machine,
         bool whole_last_axis)
    : outputs_(outputs), unit_(whole_last_axis ? operands[0]->shape.back() : 1) {
  const std::span tensors(operands);
  Loop loop = fold(Loop::over(tensors), whole_last_axis);
  const std::optional<size_t> transposed = transposed_axis(loop, tensors);
  if (transposed) std::swap(loop.axes[*transposed], loop.axes[loop.axes.size() - 2]);
  Loop outer = loop;
  const LoopAxis columns = outer.take_innermost();
  const LoopAxis rows = outer.take_innermost();
  // Joining rows is all but free if each operand's rows are either adjacent or all the same.
  bool joins_freely = rows.size >= kFewestRepeats && columns.size < kShortestSpan * 8;
  for (size_t i = 0; i < tensors.size(); ++i) {
    joins_freely &=
        rows.strides[i] == 0 || rows.strides[i] == columns.size * size_of(tensors[i]->type);
  }
  by_row_ = (columns.size >= kShortestSpan && !joins_freely) || rows.size == 1;

  int64_t widest = 1, traffic = 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const int64_t width = size_of(tensors[i]->type);
    const bool adjacent = columns.size <= 1 || columns.strides[i] == width;
    const bool buffered = !adjacent || (!by_row_ && rows.strides[i] != columns.size * width);
    operands_.push_back({width, buffered, copy_kernel(machine.isa, width)});
    buffers_ |= buffered;
    widest = std::max(widest, width);
    traffic += width;
  }
  const int64_t elements = (buffers_ ? kBufferBytes : kItemBytes / 8) / widest;
  // A transposed operand is read a whole cache line from each of the tile's columns.
  const int64_t longest =
      transposed ? elements / std::min(rows.size, kCacheLine / widest) / 16 * 16 : elements;
  const int64_t tile_columns = std::clamp<int64_t>(columns.size, 1, longest);
  tiles_ = Tiles(std::move(loop), elements / tile_columns, tile_columns, traffic, machine);
}

// They last from tile to tile, so that an input which is broadcast along them is staged once.
struct Map::Buffers {
  Buffers() {}  // NOLINT(*-use-equals-default): that would zero the data

  alignas(kCacheLine) std::array<std::array<std::byte, kBufferBytes>, kMaxOperands> data;
  std::array<std::array<int64_t, 3>, kMaxOperands> held{};  // the offset, rows and columns
};

void Map::run_tile(const Tile& tile, Buffers& buffers, const Span& whole, MapKernel kernel,
                   const void* parameters) const {
  const auto in_tensor = [&](size_t i) {
    return Matrix<std::byte>{whole.data[i] + tile.offsets[i], tiles_.rows().strides[i],
                             tiles_.columns().strides[i]};
  };
  const auto readable = [](Matrix<std::byte> m) {
    return Matrix<const std::byte>{m.data, m.row_stride, m.column_stride};
  };
  std::array<Matrix<std::byte>, kMaxOperands> seen{};
  for (size_t i = 0; i < operands_.size(); ++i) {
    const Operand& operand = operands_[i];
    seen[i] = operand.buffered ? Matrix<std::byte>{buffers.data[i].data(),
                                                   tile.columns * operand.width, operand.width}
                               : in_tensor(i);
    const std::array wanted{tile.offsets[i], tile.rows, tile.columns};
    if (operand.buffered && i >= outputs_ && std::exchange(buffers.held[i], wanted) != wanted)
      operand.copy(seen[i], readable(in_tensor(i)), tile.rows, tile.columns);
  }
  Span span{.count = by_row_ ? tile.columns : tile.rows * tile.columns, .stream = whole.stream};
  for (int64_t row = 0; row < (by_row_ ? tile.rows : 1); ++row) {
    for (size_t i = 0; i < kMaxOperands; ++i)
      span.data[i] = seen[i].data + row * seen[i].row_stride;
    kernel(span, parameters);
  }
  for (size_t i = 0; i < outputs_; ++i) {
    if (operands_[i].buffered)
      operands_[i].copy(in_tensor(i), readable(seen[i]), tile.rows, tile.columns);
  }
}

void Map::run(std::array<const void*, kMaxOperands> data, MapKernel kernel,
              const void* parameters) const {
  Span whole{.stream = tiles_.exceeds_cache()};
  for (size_t i = 0; i < operands_.size(); ++i) {
    whole.data[i] = static_cast<std::byte*>(const_cast<void*>(data[i]));
    // Streaming saves reading the output's lines, which a call in place does anyway.
    if (i < outputs_ ? operands_[i].buffered : data[i] == data[0]) whole.stream = false;
  }
  const int64_t past_line = reinterpret_cast<intptr_t>(data[0]) % kCacheLine / operands_[0].width;
  const int64_t shift = buffers_ ? 0 : past_line - past_line % unit_;
  tiles_.for_each<Buffers>(
      [&](const Tile& tile, Buffers& buffers) {
        run_tile(tile, buffers, whole, kernel, parameters);
      },
      shift);
}

std::string Map::describe() const { return text(buffers_ ? "buffered, " : "", tiles_.describe()); }

std::unique_ptr<Plan> plan_fill(const Tensor& output, uint64_t bits, const Machine& machine) {
  const MapKernel kernel = fill_kernel(machine.isa, size_of(output.type));
  return std::make_unique<MapPlan<uint64_t>>("fill", Map({&output}, 1, machine), kernel, bits);
}

std::unique_ptr<Plan> plan_copy(const Tensor& to, const Tensor& from, const Machine& machine) {
  const std::array tensors{&to, &from};
  if (Loop loop = fold(Loop::over(tensors)); CopyRows::suits(loop, size_of(to.type))) {
    constexpr int64_t kFewestInTile = 16;
    LoopAxis& rows = loop.axes.rbegin()[1];
    if (rows.size * loop.axes.back().size < kFewestInTile)
      std::swap(rows, *std::ranges::max_element(loop.axes.begin(), loop.axes.end() - 1, {},
                                                &LoopAxis::size));
    return std::make_unique<CopyRows>(loop, size_of(to.type), machine);
  }
  const MapKernel kernel = [](const Span& span, const void* width) {
    std::memcpy(span.data[0], span.data[1], span.count * *static_cast<const int64_t*>(width));
  };
  return std::make_unique<MapPlan<int64_t>>("copy", Map({&to, &from}, 1, machine), kernel,
                                            size_of(to.type));
}

}  // namespace tilework::cpu
