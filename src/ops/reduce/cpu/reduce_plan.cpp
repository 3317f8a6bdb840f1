#include "ops/reduce/reduce_plan.h"

#include "core/scalar.h"
#include "core/workspace.h"
#include "cpu/map.h"
#include "ops/reduce/cpu/reduce_kernels.h"

namespace tilework::reduce {
namespace {

constexpr int64_t kTotalsBytes = 16384;  // a tile's totals stay in L1
constexpr int64_t kBufferBytes = 16384;
constexpr int64_t kEnoughTiles = 128;  // fewer are made up by cutting the reduced axes too

Constants constants_of(const Problem& problem) {
  const BitFields fields(problem.dst.type);
  if (problem.kind == Kind::kSum) return {};
  if (problem.kind == Kind::kMean)
    return {.flip = fields.sign, .divisor = problem.reduced.elements()};
  // A minimum is the maximum of the complements. The bias carries the NaNs that sort below every
  // number round to the top, beside the others.
  const uint64_t top_bit = uint64_t{1} << (8 * size_of(problem.dst.type) - 1);
  return {.magnitude = fields.is_float() ? fields.all & ~fields.sign : 0,
          .flip = (top_bit ^ fields.sign) ^ (problem.kind == Kind::kMin ? ~uint64_t{0} : 0),
          .bias = fields.fraction};
}

// The innermost kept axis and the innermost reduced one form a matrix; the others are walked. The
// cut into tiles and chunks depends only on the shape and strides, and with it the order of
// every sum.
class Reduction final : public Plan {
 public:
  Reduction(const Problem& problem, const cpu::Machine& machine)
      : width_(size_of(problem.dst.type)),
        kernels_(TILEWORK_FOR_ISA(machine.isa, kernels)(problem.kind, problem.dst.type)),
        constants_(constants_of(problem)),
        copy_(cpu::copy_kernel(machine.isa, width_)),
        terms_(problem.reduced.elements()),
        outer_(problem.reduced),
        inner_(outer_.take_innermost()) {
    Loop loop = problem.kept;
    const LoopAxis kept = loop.take_innermost();
    choose_direction(kept);

    const int64_t most = kTotalsBytes / kernels_.total_bytes;
    const int64_t wanted = cpu::kItemBytes / width_ / inner_.size;
    tile_ = even_piece(kept.size, along_rows_ ? std::min(most, wanted) : most);
    if (!along_rows_) tile_ = std::min({kept.size, most, round_up(tile_, kCacheLine)});
    const int64_t tiles = loop.elements() * ceil_div(kept.size, tile_);
    const int64_t tile_bytes = saturating_product({tile_, terms_, width_});
    chunks_ = std::clamp<int64_t>(std::min(tile_bytes / cpu::kItemBytes, terms_ / 64), 1,
                                  ceil_div(kEnoughTiles, tiles));

    // Columns are summed apart, so cutting them for many threads changes no result.
    if (const int64_t cuts = machine.threads / 2 / std::max<int64_t>(tiles * chunks_, 1);
        cuts > 1 && !along_rows_ && joined_ == 1)
      tile_ = std::min(tile_, round_up(ceil_div(tile_, 2 * cuts), kCacheLine));

    // Chunks are an outermost axis that moves no pointer.
    loop.axes.insert(loop.axes.end(), {LoopAxis{}, kept});
    results_ = cpu::Tiles(loop, 1, tile_, chunks_ * kernels_.total_bytes, machine);
    loop.axes.insert(loop.axes.begin(), LoopAxis{.size = chunks_});
    tiles_ = cpu::Tiles(loop, 1, tile_, (terms_ / chunks_ + 1) * width_, machine);
    partial_bytes_ = round_up(tile_ * kernels_.total_bytes, kCacheLine);
  }

  int64_t workspace_bytes() const override {
    return chunks_ > 1 ? tiles_.count() * partial_bytes_ : 0;
  }

  void run(const Call& call) const override {
    const auto partial = [&](int64_t index) { return call.workspace + index * partial_bytes_; };
    tiles_.for_each([&](const cpu::Tile& tile) {
      alignas(kCacheLine) std::array<std::byte, kTotalsBytes> totals;
      accumulate(static_cast<const std::byte*>(call.inputs[0]) + tile.offsets[kSrc], tile.columns,
                 share(terms_, chunks_, tile.index / results_.count()), totals.data());
      if (chunks_ == 1) return finish(call, tile, totals.data());
      std::copy_n(totals.data(), tile.columns * kernels_.total_bytes, partial(tile.index));
    });
    if (chunks_ == 1) return;
    results_.for_each([&](const cpu::Tile& tile) {
      for (int64_t chunk = 1; chunk < chunks_; ++chunk) {
        kernels_.merge(partial(tile.index), partial(tile.index + chunk * results_.count()),
                       tile.columns);
      }
      finish(call, tile, partial(tile.index));
    });
  }

  bool is_light() const override { return true; }
  std::string describe() const override {
    return text(along_rows_ ? "along rows, " : "down columns, ", buffered_ ? "buffered, " : "",
                chunks_ > 1 ? text(chunks_, " chunks, ") : "", tiles_.describe());
  }

 private:
  // Vectors run along whichever axis is denser in memory, unless it is too short to fill one.
  void choose_direction(const LoopAxis& kept) {
    const auto distance = [](const LoopAxis& axis) {
      return axis.strides[kSrc] > 0 ? axis.strides[kSrc] : kSizeLimit;
    };
    // Short rows that lie end to end are taken several at a time, as one long row.
    constexpr int64_t kLongRow = 256;
    if (distance(kept) == width_ && distance(inner_) == kept.size * width_ &&
        kept.size <= kLongRow / 2 && inner_.size * kept.size >= 4 * kLongRow) {
      joined_ = kLongRow / kept.size;
      return;
    }
    along_rows_ = distance(inner_) <= distance(kept);
    const LoopAxis &dense = along_rows_ ? inner_ : kept, &other = along_rows_ ? kept : inner_;
    if (dense.size < std::min<int64_t>(kernels_.lanes, 8) && other.size > dense.size)
      along_rows_ = !along_rows_;
    const LoopAxis& vectors = along_rows_ ? inner_ : kept;
    buffered_ = vectors.size > 1 && vectors.strides[kSrc] != width_;
  }

  // Takes `terms` steps of the inner reduced axis into the totals of `count` results.
  void add_matrix(const std::byte* data, int64_t count, int64_t terms, std::byte* totals) const {
    const int64_t kept_stride = tiles_.columns().strides[kSrc], term_stride = inner_.strides[kSrc];
    if (joined_ > 1) {
      kernels_.down_columns(totals, {data, joined_ * term_stride, terms / joined_, joined_ * count},
                            constants_);
      const int64_t left = terms % joined_;
      return kernels_.down_columns(
          totals, {data + (terms - left) * term_stride, 0, 1, left * count}, constants_);
    }
    const auto kernel = along_rows_ ? kernels_.along_rows : kernels_.down_columns;
    const Rows rows =
        along_rows_ ? Rows{data, kept_stride, count, terms} : Rows{data, term_stride, terms, count};
    if (!buffered_) return kernel(totals, rows, constants_);

    alignas(kCacheLine) std::array<std::byte, kBufferBytes> buffer;
    const int64_t step = along_rows_ ? term_stride : kept_stride;
    const int64_t length =
        std::min(rows.length, kBufferBytes / width_ / std::min<int64_t>(rows.count, 8));
    const int64_t height = kBufferBytes / width_ / length;
    for (int64_t row = 0; row < rows.count; row += height) {
      for (int64_t column = 0; column < rows.length; column += length) {
        const Rows part{buffer.data(), length * width_, std::min(height, rows.count - row),
                        std::min(length, rows.length - column)};
        copy_({buffer.data(), part.stride, width_},
              {data + row * rows.stride + column * step, rows.stride, step}, part.count,
              part.length);
        kernel(totals + (along_rows_ ? row : column) * kernels_.total_bytes, part, constants_);
      }
    }
  }

  void accumulate(const std::byte* data, int64_t count, Range terms, std::byte* totals) const {
    kernels_.start(totals, joined_ * count);
    Odometer at(outer_, terms.begin / inner_.size);
    for (int64_t first = terms.begin % inner_.size, left = terms.size(); left > 0;
         first = 0, at.advance()) {
      const int64_t steps = std::min(left, inner_.size - first);
      add_matrix(data + at.offsets()[kSrc] + first * inner_.strides[kSrc], count, steps, totals);
      left -= steps;
    }
    for (int64_t i = 1; i < joined_; ++i)
      kernels_.merge(totals, totals + i * count * kernels_.total_bytes, count);
  }

  void finish(const Call& call, const cpu::Tile& tile, const std::byte* totals) const {
    std::byte* const dst = static_cast<std::byte*>(call.outputs[0]) + tile.offsets[kDst];
    const int64_t stride = tiles_.columns().strides[kDst];
    if (stride == width_ || tile.columns == 1)
      return kernels_.finish(totals, tile.columns, dst, constants_);
    alignas(kCacheLine) std::array<std::byte, kTotalsBytes> results;
    kernels_.finish(totals, tile.columns, results.data(), constants_);
    copy_({dst, 0, stride}, {results.data(), 0, width_}, 1, tile.columns);
  }

  int64_t width_;
  Kernels kernels_;
  Constants constants_;
  cpu::CopyKernel copy_;
  int64_t terms_;  // of each result
  Loop outer_;     // the reduced axes but for inner_
  LoopAxis inner_;
  bool along_rows_ = false, buffered_ = false;
  int64_t joined_ = 1;
  int64_t tile_, chunks_, partial_bytes_;
  cpu::Tiles tiles_, results_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  if (problem.kept.elements() == 0 || problem.reduced.elements() == 0) {
    return cpu::plan_fill(problem.dst, result_of_nothing(problem), machine);
  }
  return std::make_unique<Reduction>(problem, machine);
}

}  // namespace tilework::reduce
