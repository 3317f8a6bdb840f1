// Attention in blocks, with a running softmax, so that the matrix of scores never exists.
//
// An item is some queries of one head. For each block of keys it packs k and v once, and takes its
// queries through both products a strip at a time. Blocks and strips begin at fixed places, so the
// results do not depend on the items. A few queries read k and v as they lie instead.
#include "ops/attention/attention_plan.h"

#include <cmath>

#include "core/workspace.h"
#include "cpu/cost.h"
#include "cpu/gemm/panel.h"
#include "cpu/gemm/streams.h"
#include "cpu/threads.h"
#include "ops/attention/cpu/attention_kernels.h"

namespace tilework::attention {
namespace {

namespace gemm = cpu::gemm;

constexpr int64_t kStrip = 48;  // queries: whole register tiles, and whole vectors of rows
constexpr int64_t kMostStrips = 12;
constexpr int64_t kBlockValues = 16384;  // of k or v, for a block of keys

// The last two axes of a tensor, for one head.
struct Matrix {
  const std::byte* data;
  DataType type;
  int64_t row_stride, column_stride;

  Matrix(const void* start, int64_t offset, const Tensor& tensor)
      : data(static_cast<const std::byte*>(start) + offset),
        type(tensor.type),
        row_stride(tensor.byte_stride(tensor.rank() - 2)),
        column_stride(tensor.byte_stride(tensor.rank() - 1)) {}

  const std::byte* at(int64_t row, int64_t column = 0) const {
    return data + row * row_stride + column * column_stride;
  }
};

struct Head {
  Matrix y, q, k, v;
  std::optional<Matrix> mask, bias;
  int64_t keys, first_position;
};

Loop over_heads(std::initializer_list<const Tensor*> tensors) {
  Loop loop = Loop::over(std::span(tensors));
  loop.axes.resize(loop.axes.size() - 2);
  return loop;
}

class Attention final : public Plan {
 public:
  Attention(Problem problem, const cpu::Machine& machine)
      : p_(std::move(problem)),
        isa_(machine.isa),
        gemm_(gemm::f32_kernel(isa_)),
        kernels_(kernels_for(isa_)),
        heads_(over_heads({&p_.y, &p_.q, &p_.k, &p_.v})),
        limits_(over_heads({&p_.y, p_.mask ? &*p_.mask : &p_.y, p_.lengths ? &*p_.lengths : &p_.y,
                            p_.bias ? &*p_.bias : &p_.y})),
        size_(p_.q.shape.back()),
        value_size_(p_.gives_scores ? 0 : p_.v.shape.back()),
        streams_((p_.queries() <= kMostStreamed || p_.has_heads_as_queries) &&
                 p_.k.strides.back() == 1 && p_.v.strides.back() == 1) {
    const auto widest = std::max<int64_t>({size_, value_size_, 32});
    block_ = round_up(even_piece(std::max<int64_t>(p_.keys(), 1),
                                 std::max(kBlockValues / widest, gemm_.panel_width())),
                      gemm_.panel_width());
    const int64_t strips = ceil_div(p_.queries(), kStrip), heads = heads_.elements();
    const double cycles = cpu::cost::product(heads, std::max(p_.queries(), kMostStreamed),
                                             p_.keys(), size_ + value_size_ + 32) /
                          static_cast<double>(2 * gemm_.lanes);
    threads_ = cycles > 3 * cpu::cost::kWakeTeam ? machine.threads : 1;
    // Each part of a head packs k and v again, so there are only as many as the threads need.
    parts_ = std::clamp(heads % threads_ == 0 ? 1 : ceil_div(int64_t{4} * threads_, heads),
                        ceil_div(strips, kMostStrips), strips);

    const int64_t rows = ceil_div(strips, parts_) * kStrip;
    query_pitch_ = gemm::unaliased_pitch(round_up(size_, gemm_.lanes));
    sum_pitch_ = gemm::unaliased_pitch(round_up(value_size_, gemm_.lanes));
    score_pitch_ = gemm::odd_lines(block_ + gemm_.lanes);
    queries_ = scratch_.reserve<float>({rows, query_pitch_});
    sums_ = scratch_.reserve<float>({rows, sum_pitch_});
    largest_ = scratch_.reserve<float>({rows});
    totals_ = scratch_.reserve<float>({rows});
    scores_ = scratch_.reserve<float>({kStrip, score_pitch_});
    keys_ = scratch_.reserve<float>({size_, block_});
    values_ = scratch_.reserve<float>({block_, sum_pitch_});
    workspace_.reserve<std::byte>({threads_, scratch_.bytes()});
  }

  void run(const Call& call) const override {
    for (int64_t head = 0; p_.lengths && head < heads_.elements(); ++head) {
      const int64_t length = length_of(call, Odometer(limits_, head).offsets());
      require(length >= 0 && length <= p_.keys(), Status::kBadParam, "lengths has the value ",
              length, "; expected 0 to ", p_.keys());
    }
    cpu::parallel_for(threads_, heads_.elements() * parts_, [&](int64_t item, int thread) {
      attend(head_at(call, item / parts_),
             share_in_units(p_.queries(), kStrip, parts_, item % parts_),
             call.workspace + thread * scratch_.bytes());
    });
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }

  double operations() const override {
    return cpu::cost::product(2, heads_.elements(), p_.queries(), p_.keys(), size_ + value_size_);
  }

  std::string describe() const override {
    return text(streams_ ? "streamed" : "tiled", " attention, blocks of ", block_, " keys, ",
                cpu::name_of(isa_), ", ",
                cpu::describe_split(heads_.elements() * parts_, threads_));
  }

 private:
  static int64_t length_of(const Call& call, const Offsets& limits) {
    return *reinterpret_cast<const int64_t*>(static_cast<const std::byte*>(call.inputs[kLengths]) +
                                             limits[2]);
  }

  Head head_at(const Call& call, int64_t index) const {
    const Offsets at = Odometer(heads_, index).offsets(),
                  limits = Odometer(limits_, index).offsets();
    const int64_t keys = p_.lengths ? length_of(call, limits) : p_.keys();
    Head head{.y = {call.outputs[0], at[0], p_.y},
              .q = {call.inputs[kQ], at[1], p_.q},
              .k = {call.inputs[kK], at[2], p_.k},
              .v = {call.inputs[kV], at[3], p_.v},
              .keys = p_.mask ? std::min(keys, p_.mask->shape.back()) : keys,
              .first_position = p_.lengths ? keys - p_.queries() : p_.first_position};
    if (p_.mask) head.mask.emplace(call.inputs[kMask], limits[1], *p_.mask);
    if (p_.bias) head.bias.emplace(call.inputs[kBias], limits[3], *p_.bias);
    return head;
  }

  // The keys of `among` that any of those queries sees.
  Range seen(const Head& head, Range queries, Range among) const {
    const int64_t begin =
        std::clamp(head.first_position + queries.begin - p_.window.before, among.begin, among.end);
    return {begin,
            std::clamp(head.first_position + queries.end + p_.window.after, begin, among.end)};
  }

  void attend(const Head& head, Range queries, std::byte* scratch) const {
    const int64_t count = queries.size();
    float *const largest = largest_.in(scratch), *const totals = totals_.in(scratch);
    const Rows packed{queries_.in(scratch), query_pitch_, count, size_},
        sums{sums_.in(scratch), sum_pitch_, count, value_size_};
    if (size_ % gemm_.lanes != 0) std::fill_n(packed.data, count * query_pitch_, 0.0f);
    gemm_.pack({head.q.at(queries.begin), head.q.type, head.q.row_stride, head.q.column_stride},
               count, size_, {packed.data, query_pitch_});
    std::fill_n(totals, count, p_.scale);
    kernels_.scale(packed, totals);
    std::fill_n(largest, round_up(count, kStrip), -INFINITY);
    std::fill_n(totals, round_up(count, kStrip), 0.0f);
    std::fill_n(sums.data, count * sum_pitch_, 0.0f);

    for (int64_t first = 0; first < head.keys; first += block_) {
      const Range block{first,
                        seen(head, queries, {first, std::min(first + block_, head.keys)}).end};
      if (seen(head, queries, block).empty()) continue;
      if (!streams_) pack(head, block, scratch);
      for (int64_t row = 0; row < count; row += kStrip) {
        const Range strip{queries.begin + row, std::min(queries.begin + row + kStrip, queries.end)};
        const Range keys = seen(head, strip, block);
        if (keys.empty()) continue;
        const Rows scores =
            score(head, {packed[row], query_pitch_, strip.size(), size_}, block, keys, scratch);
        limit(head, scores, strip, keys);
        if (p_.gives_scores) {
          write(head.y, scores, strip.begin, keys.begin);
          continue;
        }
        const Rows own{sums[row], sum_pitch_, strip.size(), value_size_};
        kernels_.weigh(scores, largest + row, totals + row, own);
        add_values(head, scores, own, block, keys, scratch);
      }
    }
    divide(sums, totals);
    write(head.y, sums, queries.begin, 0);
  }

  // The total is 0 for a query that sees no key, and NaN after a score of NaN or infinity.
  void divide(const Rows& sums, float* totals) const {
    for (int64_t row = 0; row < sums.count; ++row) {
      const bool is_zero = totals[row] == 0
                               ? p_.zero_rows != ZeroRows::kNever
                               : std::isnan(totals[row]) && p_.zero_rows == ZeroRows::kIfNan;
      if (is_zero) std::fill_n(sums[row], sums.length, 0.0f);
      totals[row] = is_zero ? 0 : 1 / totals[row];
    }
    kernels_.scale(sums, totals);
  }

  void write(const Matrix& y, const Rows& rows, int64_t row, int64_t column) const {
    gemm_.store(rows.data, rows.pitch, rows.count, rows.length,
                {.y = const_cast<std::byte*>(y.at(row, column)),
                 .row_stride = y.row_stride,
                 .column_stride = y.column_stride,
                 .type = y.type});
  }

  // Calls body(first column, columns, width) for each panel.
  template <class Body>
  void for_each_panel(int64_t columns, const Body& body) const {
    for (int64_t first = 0; first < columns; first += gemm_.panel_width()) {
      const int64_t live = std::min(gemm_.panel_width(), columns - first);
      body(first, live, round_up(live, gemm_.lanes));
    }
  }

  void pack(const Head& head, Range block, std::byte* scratch) const {
    const auto pack_panel = [&](const gemm::Source& from, int64_t depth, int64_t live,
                                int64_t width, float* to) {
      if (live < width) std::fill_n(to, depth * width, 0.0f);
      gemm_.pack(from, depth, live, {to, width});
    };
    const Matrix &k = head.k, &v = head.v;
    for_each_panel(block.size(), [&](int64_t first, int64_t live, int64_t width) {
      pack_panel({k.at(block.begin + first), k.type, k.column_stride, k.row_stride}, size_, live,
                 width, keys_.in(scratch) + first * size_);
    });
    for_each_panel(value_size_, [&](int64_t first, int64_t live, int64_t width) {
      pack_panel({v.at(block.begin, first), v.type, v.row_stride, v.column_stride}, block.size(),
                 live, width, values_.in(scratch) + first * block_);
    });
  }

  Rows score(const Head& head, const Rows& queries, Range block, Range keys,
             std::byte* scratch) const {
    const Rows scores{scores_.in(scratch) + keys.begin - block.begin, score_pitch_, queries.count,
                      keys.size()};
    if (streams_) {
      std::fill_n(scores_.in(scratch), queries.count * score_pitch_, 0.0f);
      gemm::dots_kernel(isa_)({.few = queries.data,
                               .few_pitch = queries.pitch,
                               .few_count = queries.count,
                               .many = head.k.at(keys.begin),
                               .type = head.k.type,
                               .many_stride = head.k.row_stride,
                               .many_count = keys.size(),
                               .depth = size_,
                               .sums = scores.data,
                               .few_step = scores.pitch,
                               .many_step = 1});
      return scores;
    }
    for_each_panel(block.size(), [&](int64_t first, int64_t live, int64_t width) {
      if (block.begin + first >= keys.end || block.begin + first + live <= keys.begin) return;
      multiply_rows(gemm_, queries.data, queries.pitch, queries.count, size_,
                    {keys_.in(scratch) + first * size_, width, {}},
                    {.data = scores_.in(scratch) + first, .pitch = score_pitch_});
    });
    return scores;
  }

  // Applies the cap, the bias, the mask and the window.
  void limit(const Head& head, const Rows& scores, Range strip, Range keys) const {
    if (p_.softcap > 0) kernels_.cap(scores, p_.softcap);
    for (const std::optional<Matrix>& term : {head.bias, head.mask}) {
      if (term)
        kernels_.add_mask(scores,
                          {term->at(strip.begin, keys.begin), term->type, term->row_stride});
    }
    for (int64_t row = 0; row < scores.count; ++row) {
      const Range own = seen(head, {strip.begin + row, strip.begin + row + 1}, keys);
      std::fill_n(scores[row], own.begin - keys.begin, -INFINITY);
      std::fill(scores[row] + own.end - keys.begin,
                scores[row] + round_up(scores.length, gemm_.lanes), -INFINITY);
    }
  }

  void add_values(const Head& head, const Rows& weights, const Rows& sums, Range block, Range keys,
                  std::byte* scratch) const {
    if (streams_) {
      return gemm::scaled_rows_kernel(isa_)({.few = weights.data,
                                             .few_pitch = weights.pitch,
                                             .few_count = weights.count,
                                             .many = head.v.at(keys.begin),
                                             .type = head.v.type,
                                             .many_stride = head.v.row_stride,
                                             .many_count = value_size_,
                                             .depth = keys.size(),
                                             .sums = sums.data,
                                             .few_step = sums.pitch,
                                             .many_step = 1});
    }
    for_each_panel(value_size_, [&](int64_t first, int64_t /*live*/, int64_t width) {
      const float* const panel =
          values_.in(scratch) + first * block_ + (keys.begin - block.begin) * width;
      multiply_rows(gemm_, weights.data, weights.pitch, weights.count, keys.size(),
                    {panel, width, {}},
                    {.data = sums.data + first,
                     .pitch = sums.pitch,
                     .partial = sums.data + first,
                     .partial_pitch = sums.pitch});
    });
  }

  Problem p_;
  cpu::Isa isa_;
  const gemm::Kernel& gemm_;
  const Kernels& kernels_;
  Loop heads_, limits_;
  int64_t size_, value_size_;
  bool streams_;
  int64_t block_, parts_, query_pitch_, sum_pitch_, score_pitch_;
  int threads_;
  Reservation scratch_, workspace_;
  Slot<float> queries_, sums_, largest_, totals_, scores_, keys_, values_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<Attention>(problem, machine);
}

}  // namespace tilework::attention
