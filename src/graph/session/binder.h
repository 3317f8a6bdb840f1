// Makes a schedule's program for the shapes of one run.
//
// Lowering is a pure function of a node's attributes and its operands' layouts, so its results are
// remembered. A node is lowered again only if its operands have changed to what no node of its kind
// has had, and all others share plans: with the last program, and with the equal layers before.
#pragma once

#include "graph/session/parts.h"
#include "graph/session/place_constants.h"
#include "graph/session/tape.h"
#include "lower/assembler.h"

namespace tilework::graph {

struct Binding {
  Program program;
  std::vector<Tensor> outputs;  // without gaps, unless they extend an input

  // The bytes of each large value from the tape that the program holds.
  std::vector<std::pair<const void*, int64_t>> folded;

  // What a ConstantPlacer has still to provide before the program can run.
  std::vector<ConstantPlacer::Use> unplaced;
};

class Binder {
 public:
  // Both must outlive the binder, and the binder its programs.
  Binder(const Graph& graph, const Target& target);

  // Spends all that the program needs, but for its constants and their packed forms. `tape` has run
  // on `inputs`, and the schedule's guards hold.
  Binding bind(const Tape& tape, std::span<const Assumption> inputs, ConstantPlacer& placer,
               Budget& budget);

 private:
  class Pass;

  // An operand without its buffer and values. Equal ones are stored once.
  using Layout = Operand;

  struct Located {
    const Layout* layout = nullptr;
    size_t buffer = 0;
  };

  // What a node makes of its inputs: views of them, or results with a layout that it prefers.
  struct Results {
    bool are_views;
    size_t first;  // in result_layouts_
  };

  struct Lowered {
    std::shared_ptr<const Recipe> recipe;
    std::vector<const ConstantPlacer::Form*> forms;  // of its packings
    int64_t last_binding = 0;                        // that holds the recipe
  };

  struct Instruction {
    int64_t kind;
    uint32_t inputs, outputs;
    uint32_t results = 0, lowered = 0;  // hints for the memos
  };

  // An input or an output of an instruction.
  struct Slot {
    static constexpr uint32_t kOmitted = UINT32_MAX;
    uint32_t value;
    bool with_data;
  };

  // A node can write through the Transpose that makes an output of its result.
  struct Transposed {
    size_t output;
    std::vector<int> inverse;
  };

  void add_instruction(const Node& node, int64_t kind, KeyTable& contents);
  const Layout* intern(Memo<Layout>& memo, Operand operand);
  size_t remembered() const;

  const Graph& graph_;
  const Target& target_;
  std::vector<Label> labels_;  // of the nodes, and then of the outputs
  std::vector<Instruction> instructions_;
  std::vector<Slot> slots_;  // of all instructions in turn

  std::vector<ValueId> constants_;  // by their buffers, which come first: stored, or from the tape
  std::vector<std::pair<ValueId, ValueId>> origins_;  // of the values whose shapes vary
  std::vector<std::optional<uint32_t>> output_of_;    // each value's position among the outputs
  std::vector<std::optional<ValueId>> extended_;      // for each output, the input that it extends
  std::map<ValueId, Transposed> transposed_;
  Parts parts_;

  // Of each value, in the latest binding.
  std::vector<const Shape*> shapes_;
  std::vector<Located> located_;
  std::vector<int64_t>
      contents_;  // names its data, if a lowering reads it: equal names mean equal data

  Memo<Layout> fixed_layouts_, layouts_;
  Memo<const Layout*> derived_layouts_;
  Memo<Results> results_;
  std::vector<Located> result_layouts_;  // a view's buffer is numbered as in a recipe
  Memo<Lowered> lowered_;
  MemoLimit limit_;
  int64_t table_bytes_ = 0;  // of lowered_
  int64_t bindings_ = 0;
  size_t most_steps_ = 0, most_uses_ = 0;  // of a binding
  Key key_, layout_key_;
};

}  // namespace tilework::graph
