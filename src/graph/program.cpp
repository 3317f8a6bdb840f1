#include "graph/program.h"

#include <chrono>

#include "core/workspace.h"

namespace tilework::graph {

void Program::reserve(Frame& frame) const {
  if (frame.arena_bytes >= arena_bytes) return;
  frame.arena = nullptr;
  frame.arena_bytes = 0;
  frame.arena = allocate_lines(arena_bytes);
  frame.arena_bytes = arena_bytes;
}

void Program::run(const Frame& frame, void* stream, const Observer* observer) const {
  const auto address = [&](const std::optional<Operand>& operand) -> std::byte* {
    if (!operand) return nullptr;
    const Buffer& buffer = buffers[operand->buffer];
    const void* start = buffer.data.get();
    if (buffer.home == Buffer::Home::kArena) start = frame.arena.get() + buffer.at;
    if (buffer.home == Buffer::Home::kInput) start = frame.inputs[buffer.at];
    if (buffer.home == Buffer::Home::kOutput) start = frame.outputs[buffer.at];
    return static_cast<std::byte*>(const_cast<void*>(start)) + operand->offset;
  };
  using Clock = std::chrono::steady_clock;
  for (const Step& step : steps) {
    Call call{.workspace = frame.arena.get() + workspace, .stream = stream};
    std::ranges::transform(step.inputs, call.inputs.begin(), address);
    std::ranges::transform(step.outputs, call.outputs.begin(), address);
    const Clock::time_point start = observer != nullptr ? Clock::now() : Clock::time_point();
    at_node(step.node, step.op, [&] { step.plan->run(call); });
    if (observer != nullptr)
      (*observer)(step, std::chrono::duration<double>(Clock::now() - start).count());
  }
}

}  // namespace tilework::graph
