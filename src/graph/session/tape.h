// Finds every shape of a segment for one run, and the values that follow from shapes alone: the
// sizes that exporters compute with Shape, Gather and Concat, positions, and causal masks.
//
// Each distinct shape or short list is stored once, as a fact, and so has a name: its address. The
// tape has an instruction for each node that depends on the run. An instruction looks up its
// operator and the names of its inputs, and only if no node has had these does it apply the
// operator's own shape rule, or its kernel. So 30 equal layers cost one, and 29 lookups. An
// instruction whose inputs are the last run's is skipped.
#pragma once

#include <utility>

#include "graph/passes/guards.h"
#include "graph/session/feeds.h"
#include "graph/session/memo.h"

namespace tilework::graph {

class Tape final : public Example {
 public:
  struct Fact {
    Value value;
    int64_t serial;  // no other fact of this tape has had it, or will
    Fact* shape;     // the same without data

    // A large value is not compared with others. The tape holds it only while a run needs it, and
    // finds it again for as long as a program does.
    bool is_large = false;
    std::weak_ptr<const std::byte> kept;
    size_t last_reader = 0;
  };

  // The graph must outlive the tape. `decides_shape` is as in Segment.
  Tape(const Graph& graph, const std::vector<bool>& decides_shape);

  // Refuses inputs that some node cannot take. The results below hold until the next run.
  void run(std::span<const Assumption> inputs, const cpu::Machine& machine, Budget budget);

  const Fact& fact(ValueId id) const { return *facts_[2 * id + 1]; }
  const Value& operator[](ValueId id) const override { return fact(id).value; }
  int64_t version(ValueId id) const override { return fact(id).serial; }

  // Whether the value's data differs from run to run, and the tape provides it.
  bool supplies(ValueId id) const {
    return varies_[id] && (fact(id).is_large || fact(id).value.data);
  }

  // Lets go of the large values.
  void release();

 private:
  using Facts = std::vector<Fact*>;

  struct Instruction {
    int64_t kind;
    const Node* node;
    uint32_t inputs, outputs;  // how many operands it has of each; a guard is its last input
    bool evaluates;
    bool gave_large = false;  // in the last run
  };

  void add_instruction(const Node& node, int64_t kind, bool evaluates);
  Fact* intern(Memo<Fact>& memo, Value value);
  Fact* add_large(Memo<Fact>& memo, Value value);
  void compute(const Instruction& instruction, std::span<const uint32_t> inputs,
               const cpu::Machine& machine, Budget budget);
  void execute(size_t index, const uint32_t* operands, const cpu::Machine& machine, Budget& budget);
  void assign(ValueId id, Fact* fact) {
    if (std::exchange(facts_[2 * id], fact->shape) != fact->shape) changed_in_[2 * id] = run_;
    if (std::exchange(facts_[2 * id + 1], fact) != fact) changed_in_[2 * id + 1] = run_;
  }

  const Graph& graph_;
  std::vector<bool> varies_;
  std::vector<size_t> last_reader_;  // of each value's data; the end, if a step or a guard reads it
  std::vector<Instruction> instructions_;

  // Of all instructions in turn: the positions in facts_ of their inputs, then their outputs' ids.
  std::vector<uint32_t> operands_;

  Facts facts_;  // two for each value, without its data and with it; then null, for omitted inputs
  Facts held_;   // the large ones that have their data
  Memo<Fact> fixed_, found_;
  Memo<size_t> results_;  // the position in outputs_ of an instruction's first
  Facts outputs_;
  MemoLimit limit_;
  Key key_;
  int64_t serial_ = 0;

  // The run in which each of facts_ last changed. When the count wraps, some lookups are needless.
  std::vector<uint8_t> changed_in_;
  uint8_t run_ = 0;
  bool is_complete_ = false;  // the last run reached the end, and its facts still stand

  // Of compute().
  std::vector<const Value*> arguments_;
  std::vector<Value> computed_;
};

}  // namespace tilework::graph
