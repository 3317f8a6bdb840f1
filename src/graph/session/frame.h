// The memory of one run of a program.
#pragma once

#include <functional>

#include "cpu/threads.h"
#include "lower/program.h"
#include "lower/target.h"

namespace tilework::graph {

using Observer = std::function<void(const Step& step, double seconds, const cpu::Tally& shared)>;

// Asked before each step or fork whether the run is to end there, with an error.
using Interrupter = std::function<bool()>;

// Memory that only grows.
struct Block {
  std::shared_ptr<std::byte> data;
  int64_t bytes = 0;

  // Keeps none of the contents.
  void reserve(int64_t needed, const Target& target);
};

struct Frame {
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
  Block arena;

  Call call(void* stream) const {
    return {
        {inputs.data(), inputs.size()}, {outputs.data(), outputs.size()}, arena.data.get(), stream};
  }

  void run(const Program& program, const Target& target, void* stream, const Observer* observer,
           const Interrupter* interrupter = nullptr) const;
};

}  // namespace tilework::graph
