#include <set>
#include <utility>

#include "core/workspace.h"
#include "graph/session/plan_memory.h"

namespace tilework::graph {
namespace {

// Best fit among the holes, which merge as they open.
class Arena {
 public:
  int64_t size() const { return size_; }

  int64_t take(int64_t bytes) {
    int64_t at = size_, room = 0;
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      at = fit->second;
    } else if (!holes_.empty() && holes_.rbegin()->first + holes_.rbegin()->second == size_) {
      at = holes_.rbegin()->first;
    }
    if (at < size_) room = close(at);
    if (room > bytes) open(at + bytes, room - bytes);
    size_ = std::max(size_, at + bytes);
    require(size_ <= kSizeLimit, Status::kNoMemory, "the tensors need more than 2^56 bytes");
    return at;
  }

  void give_back(int64_t at, int64_t bytes) {
    if (holes_.contains(at + bytes)) bytes += close(at + bytes);
    if (const auto after = holes_.lower_bound(at); after != holes_.begin()) {
      const auto [start, size] = *std::prev(after);
      if (start + size == at) {
        at = start;
        bytes += close(at);
      }
    }
    open(at, bytes);
  }

 private:
  void open(int64_t at, int64_t bytes) {
    holes_[at] = bytes;
    by_size_.emplace(bytes, at);
  }

  int64_t close(int64_t at) {
    const int64_t bytes = holes_.extract(at).mapped();
    by_size_.erase({bytes, at});
    return bytes;
  }

  int64_t size_ = 0;
  std::map<int64_t, int64_t> holes_;  // offset to size
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

// Whether the step reads this input's buffer only as its output will lie there.
bool may_overwrite(const Step& step, size_t input) {
  const Operand& output = step.outputs[0].value();
  const size_t buffer = step.inputs[input].value().buffer;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const std::optional<Operand>& other = step.inputs[i];
    if (!other || other->buffer != buffer) continue;
    if (other->offset != output.offset || other->tensor != output.tensor ||
        std::ranges::count(step.in_place, i) == 0)
      return false;
  }
  return true;
}

}  // namespace

void plan_memory(Program& program) {
  std::vector<Buffer>& buffers = program.buffers;
  const auto for_each_buffer = [&](const Step& step, const auto& body) {
    for (const auto* operands : {&step.inputs, &step.outputs}) {
      for (const auto& operand : *operands) {
        if (operand && buffers[operand->buffer].home == Buffer::Home::kArena &&
            buffers[operand->buffer].bytes > 0)
          body(operand->buffer);
      }
    }
  };
  std::vector<const Step*> last_use(buffers.size());
  int64_t workspace = 0;
  for (const Step& step : program.steps) {
    for_each_buffer(step, [&](size_t buffer) { last_use[buffer] = &step; });
    workspace = std::max(workspace, step.plan->workspace_bytes());
  }

  Arena arena;
  std::vector<int64_t> held(buffers.size());  // the bytes of the arena that each has now
  for (const Step& step : program.steps) {
    for_each_buffer(step, [&](size_t buffer) {
      if (held[buffer] > 0) return;
      for (const size_t input : step.in_place) {
        const size_t dying = step.inputs[input].value().buffer;
        if (last_use[dying] != &step || held[dying] < buffers[buffer].bytes ||
            !may_overwrite(step, input))
          continue;
        buffers[buffer].at = buffers[dying].at;
        std::swap(held[buffer], held[dying]);
        return;
      }
      held[buffer] = round_up(buffers[buffer].bytes, kCacheLine);
      buffers[buffer].at = arena.take(held[buffer]);
    });
    for_each_buffer(step, [&](size_t buffer) {
      if (last_use[buffer] == &step && held[buffer] > 0)
        arena.give_back(buffers[buffer].at, std::exchange(held[buffer], 0));
    });
  }
  program.workspace = arena.size();
  program.arena_bytes = arena.size() + workspace;
}

}  // namespace tilework::graph
