#include "graph/session/program.h"

#include <chrono>

namespace tilework::graph {

void Program::reserve(Frame& frame) const {
  frame.addresses.resize(std::max(frame.addresses.size(), most_operands));
  if (frame.arena_bytes >= arena_bytes) return;
  frame.arena = nullptr;
  frame.arena_bytes = 0;
  frame.arena = target.allocate(arena_bytes);
  frame.arena_bytes = arena_bytes;
}

void Program::run_step(const Step& step, Frame& frame, void* stream) const {
  const auto address = [&](const std::optional<Operand>& operand) -> std::byte* {
    if (!operand) return nullptr;
    const Buffer& buffer = buffers[operand->buffer];
    const void* start = buffer.data.get();
    if (buffer.home == Buffer::Home::kArena) start = frame.arena.get() + buffer.at;
    if (buffer.home == Buffer::Home::kInput) start = frame.inputs[buffer.at];
    if (buffer.home == Buffer::Home::kOutput) start = frame.outputs[buffer.at];
    return static_cast<std::byte*>(const_cast<void*>(start)) + operand->offset;
  };
  void** const inputs = frame.addresses.data();
  void** const outputs = std::ranges::transform(step.inputs, inputs, address).out;
  std::ranges::transform(step.outputs, outputs, address);
  const Call call{.inputs = {static_cast<const void* const*>(inputs), step.inputs.size()},
                  .outputs = {outputs, step.outputs.size()},
                  .workspace = frame.arena.get() + workspace,
                  .stream = stream,
                  .origin = step.origin};
  at_node(step.node, step.op, [&] { step.plan->run(call); });
}

void Program::run(Frame& frame, void* stream, const Observer* observer,
                  const Interrupter* interrupter) const {
  using Clock = std::chrono::steady_clock;
  const auto now = [&] {
    if (target.gpu) target.gpu->wait(stream);
    return Clock::now();
  };
  for (const Step& step : steps) {
    if (interrupter != nullptr && (*interrupter)())
      fail(Status::kExecutionFailed, "the run was stopped before node ", quoted_name(step.node));
    const Clock::time_point start = observer != nullptr ? now() : Clock::time_point();
    run_step(step, frame, stream);
    if (observer != nullptr)
      (*observer)(step, std::chrono::duration<double>(now() - start).count());
  }
}

}  // namespace tilework::graph
