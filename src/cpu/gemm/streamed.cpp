// Products with few rows or few columns, in which packing the large side would cost more than
// multiplying by it. Only the small side is packed, and the large one is read once, as it lies.
#include <optional>

#include "cpu/cost.h"
#include "cpu/gemm/product.h"
#include "cpu/gemm/streams.h"

namespace tilework::cpu::gemm {
namespace {

constexpr int64_t kMostFew = 16;
constexpr int64_t kFewValues = 16384;  // of the small side at a time
constexpr int64_t kMostSums = 8192;    // of a block, which then stay in L1
constexpr int64_t kRowUnit = 16;

// Scaled rows are added one strip after another, so their rounding error grows with the depth.
constexpr int64_t kLongestScaledSum = 65536;

// Cycles.
constexpr double kProduct = 0.6;   // for one vector, with the load of its factor
constexpr double kStartRow = 200;  // until the prefetchers follow a block's part of a row of b
constexpr double kTotal = 4;       // adding up the lanes of one dot product

enum class Form : uint8_t {
  kDotsWithB,  // few rows, and b's columns are contiguous
  kRowsOfB,    // few rows, and b's rows are contiguous
  kDotsWithA,  // few columns, and a's rows are contiguous
};

std::optional<Form> form_of(const MatrixProduct& shape, const Machine& machine) {
  if (std::min({shape.rows, shape.columns, shape.depth}) == 0) return std::nullopt;
  const int64_t bytes = shape.bytes();
  if (shape.packed_b) {
    // Tiles would leave many lanes idle. The number of rows must not enter this choice.
    const Kernel& kernel = kernel_for(machine.isa, shape.type, shape.depth);
    const bool is_narrow =
        4 * shape.columns <= 3 * kernel.lanes && shape.depth >= 16 * kernel.lanes;
    const bool streams = is_narrow && kernel.depth_step == 1 && shape.a_rows_are_contiguous();
    return streams ? std::optional(Form::kDotsWithA) : std::nullopt;
  }
  if (shape.columns < shape.rows && shape.columns <= kMostFew && shape.a_rows_are_contiguous())
    return Form::kDotsWithA;
  if (shape.rows > kMostFew) return std::nullopt;
  if (shape.b.row == bytes) return Form::kDotsWithB;
  if (shape.b.column == bytes && shape.depth <= kLongestScaledSum) return Form::kRowsOfB;
  return std::nullopt;
}

Blocking blocking_of(const MatrixProduct& shape, Form form, const Kernel& kernel) {
  const bool few_rows = form != Form::kDotsWithA;
  const int64_t few = few_rows ? shape.rows : shape.columns,
                many = few_rows ? shape.columns : shape.rows;
  const int64_t unit = few_rows ? kernel.panel_width() : kRowUnit, units = ceil_div(many, unit);
  const int64_t most =
      std::clamp<int64_t>(kMostSums / (few_rows ? few : kMostFew) / unit, 1, units);
  const int64_t count = std::min(many, unit);
  const double product =
      form == Form::kRowsOfB
          ? cost::product(ceil_div(count, kernel.lanes), shape.depth, kProduct)
          : cost::product(count,
                          cost::product(ceil_div(shape.depth, kernel.lanes), kProduct) + kTotal);
  const double both = cost::product(few, product) +
                      cost::product(count, shape.depth, shape.bytes(), cost::kByteFromCache);
  const double packing = cost::product(few, ceil_div(shape.depth, kernel.lanes), cost::kCopy);
  if (few_rows) {
    const double start = form == Form::kRowsOfB ? cost::product(shape.depth, kStartRow) : 0;
    return {.row_unit = few,
            .column_unit = unit,
            .work = {.copies = 1,
                     .row_units = 1,
                     .most_row_units = 1,
                     .column_units = units,
                     .most_column_units = most,
                     .cycles_for_both = both,
                     .cycles_for_row_unit = packing + start},
            .cycles_to_start = start};
  }
  return {.row_unit = unit,
          .column_unit = few,
          .work = {.copies = 1,
                   .row_units = units,
                   .most_row_units = most,
                   .column_units = 1,
                   .most_column_units = 1,
                   .cycles_for_both = both,
                   .cycles_for_column_unit = packing}};
}

class Streamed final : public Product {
 public:
  Streamed(const MatrixProduct& shape, Form form, const Machine& machine)
      : Product(shape, machine, blocking_of(shape, form, f32_kernel(machine.isa))),
        form_(form),
        // A packed b is one panel of one vector.
        b_(shape.packed_b ? MatrixStrides{f32_.lanes * shape.bytes(), shape.bytes()} : shape.b),
        add_(form == Form::kRowsOfB ? scaled_rows_kernel(machine.isa) : dots_kernel(machine.isa)),
        few_count_(form == Form::kDotsWithA ? shape.columns : shape.rows),
        chunk_(round_up(even_piece(shape.depth, kFewValues / few_count_), 16)),
        few_(scratch_.reserve<float>({few_count_, odd_lines(chunk_)})),
        sums_(
            scratch_.reserve<float>({blocking_.most_rows(), odd_lines(blocking_.most_columns())})) {
  }

  std::string name() const override {
    return form_ == Form::kRowsOfB ? "streamed rows" : "streamed dot products";
  }

  void compute(const MatrixOperands& data, Range rows, Range columns,
               std::byte* scratch) const override {
    const int64_t pitch = odd_lines(columns.size());
    float* const sums = sums_.in(scratch);
    std::fill_n(sums, rows.size() * pitch, 0.0f);
    for (int64_t k = 0; k < shape_.depth; k += chunk_) {
      const std::byte* const a = data.a + shape_.a.offset(rows.begin, k);
      const std::byte* const b = data.b + b_.offset(k, columns.begin);
      Streams in{.few = few_.in(scratch),
                 .few_pitch = odd_lines(chunk_),
                 .few_count = few_count_,
                 .many = b,
                 .type = shape_.type,
                 .many_stride = form_ == Form::kRowsOfB ? b_.row : b_.column,
                 .many_count = columns.size(),
                 .depth = std::min(chunk_, shape_.depth - k),
                 .sums = sums,
                 .few_step = pitch,
                 .many_step = 1};
      Source few{a, shape_.a_type(), shape_.a.row, shape_.a.column};
      if (form_ == Form::kDotsWithA) {
        few = {b, shape_.type, b_.column, b_.row};
        in.many = a;
        in.type = shape_.a_type();
        in.many_stride = shape_.a.row;
        in.many_count = rows.size();
        std::swap(in.few_step, in.many_step);
      }
      f32_.pack(few, few_count_, in.depth, {few_.in(scratch), in.few_pitch});
      add_(in);
    }

    // Tiles with nothing left to multiply apply the epilogue.
    const float* const bias = pack_bias(data, columns, scratch);
    for (int64_t done = 0; done < columns.size(); done += f32_.panel_width()) {
      const Range live{columns.begin + done,
                       std::min(columns.begin + done + f32_.panel_width(), columns.end)};
      const Factors none{
          .kernel = &f32_, .a = sums, .panel = {sums, round_up(live.size(), f32_.lanes), {}}};
      finish(data, rows, live, none,
             {.data = sums + done,
              .pitch = pitch,
              .partial = sums + done,
              .partial_pitch = pitch,
              .bias = bias != nullptr ? bias + done : nullptr});
    }
  }

 private:
  Form form_;
  MatrixStrides b_;
  StreamFunction* add_;
  int64_t few_count_, chunk_;
  Slot<float> few_, sums_;
};

}  // namespace

std::unique_ptr<const Product> plan_streamed(const MatrixProduct& shape, const Machine& machine) {
  const std::optional<Form> form = form_of(shape, machine);
  return form ? std::make_unique<Streamed>(shape, *form, machine) : nullptr;
}

}  // namespace tilework::cpu::gemm
