// The second half of GroupQueryAttention. The heads of a group are rows of one product, so each key
// and value is read once for all of them.
//
// Each page of the cache gives a softmax of its own, and these are merged in order. Pages begin at
// fixed positions, and a row's sums do not depend on the other rows. So a token has the same bits
// in a prompt as alone, whether one thread takes all of its pages or several share them.
#include <cmath>

#include "cpu/cost.h"
#include "cpu/threads.h"
#include "ops/attention/cpu/attention_kernels.h"
#include "ops/attention/cpu/gqa_append.h"

namespace tilework::gqa {
namespace {

namespace gemm = cpu::gemm;
using attention::Partial, attention::Rows;

constexpr int64_t kStripRows = 48;  // whole register tiles, and whole vectors of rows
constexpr int64_t kMostItemRows = 4 * kStripRows;

// Room for any number of softmaxes over the same rows.
class Partials {
 public:
  Partials() = default;
  Partials(Reservation& memory, int64_t count, int64_t rows, int64_t size)
      : lists_(round_up(rows, 16)),
        size_(size),
        floats_(2 * lists_ + rows * size),
        slot_(memory.reserve<float>({count, floats_})) {}

  Partial at(std::byte* memory, int64_t index, Range rows) const {
    float* const start = slot_.in(memory) + index * floats_;
    return {start + rows.begin,
            start + lists_ + rows.begin,
            {start + 2 * lists_ + rows.begin * size_, size_, rows.size(), size_}};
  }

 private:
  int64_t lists_ = 0, size_ = 0, floats_ = 0;
  Slot<float> slot_;
};

class GroupQueryAttention final : public Plan {
 public:
  GroupQueryAttention(Problem problem, const cpu::Machine& machine)
      : p_(std::move(problem)),
        isa_(machine.isa),
        f32_(gemm::f32_kernel(isa_)),
        kernels_(attention::kernels_for(isa_)),
        appender_(p_, machine, workspace_),
        heads_(p_.batch() * p_.kv_heads),
        rows_(p_.tokens() * p_.group()),
        pages_(ceil_div(p_.present_length + (p_.cache == Cache::kSliding ? p_.tokens() : 0),
                        kCachePage)) {
    const int64_t size = padded_size(p_.size);
    const double cycles =
        cpu::cost::product(heads_, std::min(p_.present_length, p_.window), 2 * size) *
        (4 * cpu::cost::kByteFromMemory +
         static_cast<double>(rows_) / static_cast<double>(2 * f32_.lanes));
    threads_ = cycles > 3 * cpu::cost::kWakeTeam ? machine.threads : 1;
    splits_pages_ =
        threads_ > 1 && pages_ > 1 && rows_ <= kStripRows && heads_ < int64_t{8} * threads_;
    const int64_t strips = ceil_div(rows_, kStripRows);
    parts_ = std::clamp(threads_ > 1 ? ceil_div(int64_t{8} * threads_, heads_) : 1,
                        ceil_div(rows_, kMostItemRows), strips);

    const int64_t item_rows = std::min(rows_, kMostItemRows), strip = std::min(rows_, kStripRows);
    running_ = Partials(scratch_, 1, item_rows, size);
    latest_ = Partials(scratch_, 1, strip, size);
    scores_ = scratch_.reserve<float>({strip, kScorePitch});
    if (p_.cache != Cache::kPaged || p_.q.type != DataType::kF32) {
      keys_ = scratch_.reserve<float>({appender_.pages().page_floats()});
      values_ = scratch_.reserve<float>({appender_.pages().page_floats()});
    }
    scratches_ = workspace_.reserve<std::byte>({threads_, scratch_.bytes()});
    if (splits_pages_) of_pages_ = Partials(workspace_, heads_ * pages_, rows_, size);
  }

  void run(const Call& call) const override {
    appender_.run(call);
    const auto scratch = [&](int thread) {
      return scratches_.in(call.workspace) + thread * scratch_.bytes();
    };
    if (splits_pages_) {
      cpu::parallel_for(threads_, heads_ * pages_, [&](int64_t item, int thread) {
        const Head head = head_at(call, item / pages_);
        const Range rows{0, head.rows};
        if (const Page page = read_page(head, rows, item % pages_, scratch(thread));
            page.keys != nullptr)
          weigh_page(head, rows, page, of_pages_.at(call.workspace, item, rows), scratch(thread));
      });
    }
    cpu::parallel_for(splits_pages_ ? 1 : threads_, heads_ * parts_, [&](int64_t item, int thread) {
      // Later rows see more keys, and so go first.
      attend(head_at(call, item / parts_),
             share_in_units(rows_, kStripRows, parts_, parts_ - 1 - item % parts_),
             scratch(thread));
    });
    appender_.slide(call);
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }

  std::string describe() const override {
    return text("attention over a ", p_.cache == Cache::kPaged ? "paged" : "plain", " cache, ",
                cpu::name_of(isa_), ", ",
                cpu::describe_split(heads_ * (splits_pages_ ? pages_ : parts_), threads_));
  }

 private:
  static constexpr int64_t kScorePitch = gemm::odd_lines(kCachePage);

  // Of keys and values.
  struct Head {
    const Call& call;
    int64_t index;
    Sequence sequence;
    int64_t rows;  // that are not padding
  };

  struct Page {
    int64_t first;
    const float *keys = nullptr, *values = nullptr;  // null if no row sees it
  };

  Head head_at(const Call& call, int64_t index) const {
    const Sequence sequence = appender_.sequence(call, index / p_.kv_heads);
    return {call, index, sequence, sequence.tokens * p_.group()};
  }

  // The positions in the page at `first` that any of those rows sees, counted from there.
  Range seen(const Head& head, Range rows, int64_t first) const {
    if (rows.empty()) return {};
    const Sequence& own = head.sequence;
    const int64_t end = p_.causal ? own.first + (rows.end - 1) / p_.group() + 1 : own.length;
    return Range{own.first + rows.begin / p_.group() + 1 - p_.window - first, end - first}.clipped(
        kCachePage);
  }

  // The batch's index, the head's and the token's.
  std::array<int64_t, 3> query_of(const Head& head, int64_t row) const {
    return {head.index / p_.kv_heads, head.index % p_.kv_heads * p_.group() + row % p_.group(),
            row / p_.group()};
  }

  Page read_page(const Head& head, Range rows, int64_t index, std::byte* scratch) const {
    const int64_t first = index * kCachePage;
    const Range keys = seen(head, rows, first);
    if (keys.empty()) return {first};
    const Range positions{first, first + keys.end};
    const CachePages& pages = appender_.pages();
    return {first,
            pages.keys(appender_.cache(head.call, kKeys, head.index), positions, keys_.in(scratch)),
            pages.values(appender_.cache(head.call, kValues, head.index), positions,
                         values_.in(scratch))};
  }

  static void clear(const Partial& partial) {
    const int64_t room = round_up(partial.sums.count, 16);
    std::fill_n(partial.largest, room, -INFINITY);
    std::fill_n(partial.totals, room, 0.0f);
  }

  // Applies the cap, the bias, causality and the window.
  void limit(const Head& head, Range rows, int64_t first, const Rows& scores) const {
    if (p_.softcap > 0) kernels_.cap(scores, p_.softcap);
    const int64_t room = round_up(scores.length, f32_.lanes);
    const bool sees_all = seen(head, {rows.begin, rows.begin + 1}, first).end == scores.length &&
                          seen(head, {rows.end - 1, rows.end}, first).begin == 0;
    if (sees_all && room == scores.length && !p_.bias) return;
    for (int64_t i = 0; i < scores.count; ++i) {
      if (p_.bias) {
        const auto [batch, own, token] = query_of(head, rows.begin + i);
        const Tensor& bias = *p_.bias;
        kernels_.add_mask(
            {scores[i], 0, 1, scores.length},
            {static_cast<const std::byte*>(head.call.inputs[kBias]) + batch * bias.byte_stride(0) +
                 own * bias.byte_stride(1) + token * bias.byte_stride(2) +
                 (head.sequence.evicted + first) * bias.byte_stride(3),
             bias.type, 0});
      }
      const Range own = seen(head, {rows.begin + i, rows.begin + i + 1}, first).clipped(room);
      std::fill_n(scores[i], own.begin, -INFINITY);
      std::fill(scores[i] + own.end, scores[i] + room, -INFINITY);
    }
  }

  // For a strip of rows, some of which see the page.
  void weigh_page(const Head& head, Range rows, const Page& page, const Partial& out,
                  std::byte* scratch) const {
    const CachePages& pages = appender_.pages();
    const Range keys = seen(head, rows, page.first);
    const Rows scores{scores_.in(scratch), kScorePitch, rows.size(), keys.end};
    const int64_t pitch = appender_.query_pitch();
    const float* const queries = appender_.queries(head.call, head.index) + rows.begin * pitch;
    pages.for_each_key_panel(keys, [&](int64_t first, int64_t width, int64_t offset) {
      multiply_rows(f32_, queries, pitch, rows.size(), p_.size, {page.keys + offset, width, {}},
                    {.data = scores.data + first, .pitch = scores.pitch});
    });
    limit(head, rows, page.first, scores);
    clear(out);
    kernels_.weigh(scores, out.largest, out.totals, {out.sums.data, 0, 0, 0});
    pages.for_each_value_panel([&](int64_t first, int64_t width, int64_t offset) {
      multiply_rows(f32_, scores.data + keys.begin, scores.pitch, rows.size(), keys.size(),
                    {page.values + offset + keys.begin * width, width, {}},
                    {.data = out.sums.data + first, .pitch = out.sums.pitch});
    });
  }

  void attend(const Head& head, Range all, std::byte* scratch) const {
    const Range rows = all.clipped(head.rows);
    const Partial running = running_.at(scratch, 0, {0, all.size()});
    clear(running);
    std::fill_n(running.sums.data, all.size() * running.sums.pitch, 0.0f);
    // A sink is one more score, whose value is zero.
    const auto* const sinks = static_cast<const float*>(head.call.inputs[kSinks]);
    for (int64_t i = 0; sinks != nullptr && i < rows.size(); ++i) {
      running.largest[i] = sinks[query_of(head, rows.begin + i)[1]];
      running.totals[i] = 1;
    }
    for (int64_t index = 0; index < pages_; ++index) {
      if (seen(head, rows, index * kCachePage).empty()) continue;
      if (splits_pages_) {
        kernels_.merge(running_.at(scratch, 0, rows),
                       of_pages_.at(head.call.workspace, head.index * pages_ + index, rows));
        continue;
      }
      const Page page = read_page(head, rows, index, scratch);
      for (int64_t done = 0; done < rows.size(); done += kStripRows) {
        const int64_t count = std::min(kStripRows, rows.size() - done);
        const Range strip{rows.begin + done, rows.begin + done + count};
        if (seen(head, strip, page.first).empty()) continue;
        const Partial latest = latest_.at(scratch, 0, {0, count});
        weigh_page(head, strip, page, latest, scratch);
        kernels_.merge(running_.at(scratch, 0, {done, done + count}), latest);
      }
    }
    write(head, all, running);
  }

  // Padding, and a query that sees no key, give zeros.
  void write(const Head& head, Range rows, const Partial& result) const {
    for (float& total : std::span(result.totals, rows.size())) total = total == 0 ? 0 : 1 / total;
    kernels_.scale(result.sums, result.totals);
    for (int64_t i = 0; i < rows.size(); ++i) {
      const auto [batch, own, token] = query_of(head, rows.begin + i);
      f32_.store(
          result.sums[i], 0, 1, p_.size,
          {.y = static_cast<std::byte*>(head.call.outputs[kY]) + batch * p_.y.byte_stride(0) +
                token * p_.y.byte_stride(1) + own * p_.size * p_.y.byte_stride(2),
           .column_stride = p_.y.byte_stride(2),
           .type = p_.y.type});
    }
  }

  Problem p_;
  cpu::Isa isa_;
  const gemm::Kernel& f32_;
  const attention::Kernels& kernels_;
  Reservation workspace_, scratch_;  // the second is one thread's
  Appender appender_;
  int64_t heads_, rows_, pages_;  // rows and pages of each head
  int threads_;
  bool splits_pages_;
  int64_t parts_;  // of a head's rows
  Partials running_, latest_, of_pages_;
  Slot<float> scores_, keys_, values_;
  Slot<std::byte> scratches_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<GroupQueryAttention>(problem, machine);
}

}  // namespace tilework::gqa
