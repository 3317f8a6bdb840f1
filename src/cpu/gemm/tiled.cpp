// The product by register tiles, for any shape and strides.
//
// For each chunk of the reduction, a block's rows of `a` stay in L2 while the panels of b pass
// them. Unless b is packed already, its panels are packed a group at a time, just before their use,
// and the next group is prefetched while the tiles multiply by this one.
#include "cpu/cost.h"
#include "cpu/gemm/packed_matrix.h"
#include "cpu/gemm/product.h"

namespace tilework::cpu::gemm {
namespace {

constexpr int64_t kMostRows = 512;
constexpr int64_t kGroupColumns = 256;  // long enough runs of b's rows for the prefetchers

bool has_packed_form(const MatrixProduct& shape, const Kernel& kernel) {
  return shape.a_type() == kernel.operand && shape.a_rows_are_contiguous() && shape.a.row % 4 == 0;
}

// Cycles to pack one vector of a matrix, along the axis whose stride is `along`.
double pack_cycles(const MatrixProduct& shape, int64_t lanes, int64_t along, int64_t across) {
  if (along == shape.bytes()) return cost::kCopy;
  return across == shape.bytes() ? cost::kTranspose : cost::product(lanes, cost::kGather);
}

Blocking blocking_of(const MatrixProduct& shape, const PackedMatrix& b, const Machine& machine) {
  const Kernel& kernel = b.kernel();
  const int64_t row_units = std::max<int64_t>(ceil_div(shape.rows, kTileRows), 1);
  const int64_t panels = std::max<int64_t>(ceil_div(shape.columns, b.panel_width()), 1);
  // Half of L2 for the rows' chunk. Partial sums leave the cache anyway, and are merely bounded.
  const int64_t most_row_units = std::clamp<int64_t>(
      std::min(machine.l2_bytes / 2 / 4 / b.chunk_words(), kMostRows) / kTileRows, 1, row_units);
  const int64_t most_panels = std::clamp<int64_t>(
      machine.l2_bytes / std::max<int64_t>(most_row_units * kTileRows, 64) / b.panel_width(), 1,
      panels);

  const int64_t rows = std::min(shape.rows, kTileRows);
  const int64_t vectors = b.width_of({0, std::min(shape.columns, b.panel_width())}) / kernel.lanes;
  const double for_row =
      has_packed_form(shape, kernel)
          ? cost::product(b.words(), 4, cost::kByteFromCache)
          : cost::product(ceil_div(b.words(), kernel.lanes),
                          pack_cycles(shape, kernel.lanes, shape.a.column, shape.a.row));
  const double for_vector =
      cost::product(kernel.lanes, 4, cost::kByteFromCache) +
      (shape.packed_b ? 0 : pack_cycles(shape, kernel.lanes, shape.b.column, shape.b.row));
  return {.row_unit = kTileRows,
          .column_unit = b.panel_width(),
          .work = {.copies = 1,
                   .row_units = row_units,
                   .most_row_units = most_row_units,
                   .column_units = panels,
                   .most_column_units = most_panels,
                   .cycles_for_both = cost::product(b.words(), cost::tile_step(rows, vectors)) +
                                      cost::product(b.chunks(), cost::kTile),
                   .cycles_for_row_unit = cost::product(rows, for_row),
                   .cycles_for_column_unit = cost::product(b.words(), vectors, for_vector)}};
}

class Tiled final : public Product {
 public:
  Tiled(const MatrixProduct& shape, const PackedMatrix& b, const Machine& machine)
      : Product(shape, machine, blocking_of(shape, b, machine)),
        b_(b),
        reads_a_in_place_(has_packed_form(shape, b.kernel())),
        a_pitch_(reads_a_in_place_ ? shape.a.row / 4 : unaliased_pitch(b.chunk_words())),
        group_columns_(!shape.packed_b && shape.b.column == shape.bytes()
                           ? std::min(kGroupColumns, blocking_.most_columns())
                           : b.panel_width()) {
    if (!reads_a_in_place_) rows_ = scratch_.reserve<Word>({blocking_.most_rows(), a_pitch_});
    if (!shape.packed_b || b.storage_type() != DataType::kF32)
      group_ = scratch_.reserve<Word>({group_columns_, b.chunk_words()});
    sums_ = scratch_.reserve<float>(
        {blocking_.most_rows(), b.chunks() > 1 ? blocking_.most_columns() : b.panel_width()});
  }

  std::string name() const override {
    return text(kTileRows, "x", b_.panel_width(), " ", b_.kernel().name, " tiles");
  }

  void compute(const MatrixOperands& data, Range rows, Range columns,
               std::byte* scratch) const override {
    const Kernel& kernel = b_.kernel();
    const float* const bias = pack_bias(data, columns, scratch);
    for (int64_t chunk = 0; chunk < b_.chunks(); ++chunk) {
      const Range words = b_.chunk(chunk);
      const Word* const a = fetch_rows(data, rows, words, scratch);
      bool a_may_underflow = false;
      for (int64_t row = 0; kernel.may_underflow != nullptr && row < rows.size(); ++row)
        a_may_underflow |= kernel.may_underflow(a + row * a_pitch_, words.size());

      for (int64_t done = 0; done < columns.size(); done += b_.panel_width()) {
        const Range live{columns.begin + done,
                         std::min(columns.begin + done + b_.panel_width(), columns.end)};
        Factors factors{&kernel, a, a_pitch_, words.size(),
                        fetch_panel(data, columns, live, chunk, scratch)};
        const int64_t width = factors.panel.width;
        if (kernel.may_underflow != nullptr &&
            (a_may_underflow ||
             (shape_.packed_b ? b_.may_underflow(data.b, live.begin, chunk)
                              : kernel.may_underflow(factors.panel.words, words.size() * width))))
          factors.kernel = kernel.without_underflow;

        float* const sums = sums_.in(scratch) + (b_.chunks() > 1 ? done * rows.size() : 0);
        TileOutput out{.data = sums,
                       .pitch = width,
                       .partial = chunk > 0 ? sums : nullptr,
                       .partial_pitch = width};
        if (chunk + 1 < b_.chunks()) {
          multiply_rows(*factors.kernel, a, a_pitch_, rows.size(), words.size(), factors.panel,
                        out);
        } else {
          if (bias != nullptr) out.bias = bias + done;
          finish(data, rows, live, factors, out);
        }
      }
    }
  }

 private:
  const Word* fetch_rows(const MatrixOperands& data, Range rows, Range words,
                         std::byte* scratch) const {
    const int64_t step = b_.kernel().depth_step;
    const std::byte* const first = data.a + shape_.a.offset(rows.begin, words.begin * step);
    if (reads_a_in_place_) return reinterpret_cast<const Word*>(first);
    b_.kernel().pack({.data = first,
                      .type = shape_.a_type(),
                      .row_stride = shape_.a.row,
                      .column_stride = shape_.a.column * step,
                      .depth_stride = shape_.a.column},
                     rows.size(), words.size(), {rows_.in(scratch), a_pitch_});
    return rows_.in(scratch);
  }

  // Panels must be asked for in order.
  Panel fetch_panel(const MatrixOperands& data, Range block, Range live, int64_t chunk,
                    std::byte* scratch) const {
    const int64_t width = b_.width_of(live), in_group = (live.begin - block.begin) % group_columns_;
    const auto group_at = [&](int64_t first) {
      return Range{first, std::min(first + group_columns_, block.end)};
    };
    const Range group = group_at(live.begin - in_group);
    const bool ends_chunk = group.end == block.end;
    const Range next_group = group_at(ends_chunk ? block.begin : group.end);
    const int64_t next_chunk = chunk + (ends_chunk ? 1 : 0);
    Word* const staged = group_.in(scratch);
    Upcoming next;
    if (shape_.packed_b) {
      const DataType stored = b_.storage_type();
      if (next_chunk < b_.chunks()) {
        next = {b_.find(data.b, next_group.begin, next_chunk),
                b_.chunk(next_chunk).size() * b_.width_of(next_group) * size_of(stored)};
      }
      const std::byte* const panel = b_.find(data.b, live.begin, chunk);
      return {as_words(f32_, panel, stored, b_.chunk(chunk).size() * width, staged), width, next};
    }
    if (in_group == 0)
      b_.pack(data.b, b_.chunk(chunk), group, staged, b_.panel_width() * b_.chunk_words());
    if (next_chunk < b_.chunks()) {
      next = b_.plain(data.b, b_.chunk(next_chunk), next_group)
                 .part(ceil_div(group.size(), b_.panel_width()), in_group / b_.panel_width());
    }
    return {staged + in_group * b_.chunk_words(), width, next};
  }

  PackedMatrix b_;
  bool reads_a_in_place_;
  int64_t a_pitch_, group_columns_;
  Slot<Word> rows_, group_;
  Slot<float> sums_;
};

}  // namespace

std::unique_ptr<const Product> plan_tiled(const MatrixProduct& shape, const Machine& machine) {
  return std::make_unique<Tiled>(shape, PackedMatrix(shape, machine), machine);
}

}  // namespace tilework::cpu::gemm
