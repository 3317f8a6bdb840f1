// A graph whose shapes are all known, as a list of plans over buffers. Immutable once compiled.
#pragma once

#include "graph/graph.h"

namespace tilework::graph {

struct Buffer {
  enum class Home : uint8_t { kArena, kInput, kOutput, kConstant };

  Home home = Home::kArena;
  int64_t bytes = 0;
  int64_t at = 0;  // its offset in the arena, or its position among the inputs or outputs
  std::shared_ptr<const void> data;  // of a constant
  std::shared_ptr<Weight> weight;    // or this, until the constants are placed
};

struct Step {
  std::shared_ptr<const Plan> plan;
  std::vector<std::optional<Operand>> inputs, outputs;
  std::string node;
  std::string_view op;
  std::string origin;            // for Call, if the plan raises a flag
  std::vector<size_t> in_place;  // the inputs that the output may lie exactly over
};

// The memory of one run.
struct Frame {
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
  std::shared_ptr<std::byte> arena;
  int64_t arena_bytes = 0;
  std::vector<void*> addresses;  // of the step that is running
};

using Observer = std::function<void(const Step& step, double seconds)>;

// Asked before each step whether the run is to end there, with an error.
using Interrupter = std::function<bool()>;

struct Program {
  Target target;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<Tensor> outputs;  // without gaps
  size_t most_operands = 0;     // of a step
  int64_t arena_bytes = 0;
  int64_t workspace = 0;  // its offset in the arena

  // Grows the frame if it must; otherwise allocates nothing.
  void reserve(Frame& frame) const;
  void run(Frame& frame, void* stream, const Observer* observer = nullptr,
           const Interrupter* interrupter = nullptr) const;
  void run_step(const Step& step, Frame& frame, void* stream) const;
};

// Chooses layouts, plans every node and then the arena. `inputs` have the strides that runs bring.
Program compile(const Graph& graph, std::span<const Tensor> inputs, const Target& target,
                Budget& budget);

}  // namespace tilework::graph
