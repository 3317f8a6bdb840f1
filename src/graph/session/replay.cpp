#include "graph/session/replay.h"

namespace tilework::graph {
namespace {

bool is_same_on_every_run(const Program& program, const Step& step) {
  const auto stays = [](const Address& address) {
    return address.home == Address::Home::kArena || address.home == Address::Home::kConstant;
  };
  return !step.plan->raises_flag() && std::ranges::all_of(program.addresses_of(step), stays);
}

}  // namespace

const Replayer::Recording& Replayer::recording_of(const std::shared_ptr<const Program>& program,
                                                  const Frame& frame, const Target& target) {
  std::erase_if(recordings_, [&](const Recording& recording) {
    return recording.program.expired() || recording.arena != frame.arena.data.get();
  });
  for (const Recording& recording : recordings_) {
    if (recording.program.lock() == program) return recording;
  }
  Recording made{program, frame.arena.data.get()};
  const std::vector<Step>& steps = program->steps;
  for (size_t begin = 0; begin < steps.size(); begin = made.stretches.back().end) {
    size_t end = begin;
    while (end < steps.size() && is_same_on_every_run(*program, steps[end])) ++end;
    if (end <= begin + 1) {
      made.stretches.push_back({begin + 1});
      continue;
    }
    made.stretches.push_back({end, target.gpu->record([&](void* stream) {
                                for (size_t i = begin; i < end; ++i)
                                  program->run(steps[i], frame.call(stream));
                              })});
  }
  return recordings_.emplace_back(std::move(made));
}

void Replayer::run(const std::shared_ptr<const Program>& program, const Frame& frame,
                   const Target& target, void* stream, const Observer* observer) {
  if (!fence_) fence_ = target.gpu->make_fence();
  fence_->await(stream);
  if (observer != nullptr) {
    frame.run(*program, target, stream, observer);
  } else {
    for (const auto& [end, replay] : recording_of(program, frame, target).stretches)
      replay ? replay(stream) : program->run(program->steps[end - 1], frame.call(stream));
  }
  fence_->signal(stream);
}

}  // namespace tilework::graph
