#include "graph/program.h"

#include <chrono>

namespace tilework::graph {

void Program::reserve(Frame& frame) const {
  if (frame.arena_bytes >= arena_bytes) return;
  frame.arena = nullptr;
  frame.arena_bytes = 0;
  frame.arena = target.allocate(arena_bytes);
  frame.arena_bytes = arena_bytes;
}

void Program::run_step(const Step& step, const Frame& frame, void* stream) const {
  const auto address = [&](const std::optional<Operand>& operand) -> std::byte* {
    if (!operand) return nullptr;
    const Buffer& buffer = buffers[operand->buffer];
    const void* start = buffer.data.get();
    if (buffer.home == Buffer::Home::kArena) start = frame.arena.get() + buffer.at;
    if (buffer.home == Buffer::Home::kInput) start = frame.inputs[buffer.at];
    if (buffer.home == Buffer::Home::kOutput) start = frame.outputs[buffer.at];
    return static_cast<std::byte*>(const_cast<void*>(start)) + operand->offset;
  };
  Call call{.workspace = frame.arena.get() + workspace, .stream = stream, .origin = step.origin};
  std::ranges::transform(step.inputs, call.inputs.begin(), address);
  std::ranges::transform(step.outputs, call.outputs.begin(), address);
  at_node(step.node, step.op, [&] { step.plan->run(call); });
}

void Program::run(const Frame& frame, void* stream, const Observer* observer) const {
  using Clock = std::chrono::steady_clock;
  const auto now = [&] {
    if (target.gpu) target.gpu->wait(stream);
    return Clock::now();
  };
  for (const Step& step : steps) {
    const Clock::time_point start = observer != nullptr ? now() : Clock::time_point();
    run_step(step, frame, stream);
    if (observer != nullptr)
      (*observer)(step, std::chrono::duration<double>(now() - start).count());
  }
}

}  // namespace tilework::graph
