// What a schedule assumes of the sizes that change from run to run.
//
// The passes see such sizes as unknown. A rule that depends on one asks a question, which is
// answered from the run at hand and recorded with its answer, whether yes or no. The schedule then
// serves the runs that give the same answers, which are exactly those for which the passes would
// make it again. So a result never depends on which shapes a session saw before.
#pragma once

#include "graph/graph.h"

namespace tilework::graph {

// The values of a segment as they are in one run, by their Value::origin.
class Example {
 public:
  virtual const Value& operator[](ValueId id) const = 0;

  // Where two runs have the same number for a value, it is the same in both.
  virtual int64_t version(ValueId id) const = 0;

 protected:
  ~Example() = default;
};

class Guards {
 public:
  using Question = std::function<int64_t(Values)>;

  // `example` answers the questions. It must outlive the guards, and may move on to other runs.
  explicit Guards(const Example& example) : example_(example) {}

  // The question sees the values with their shapes, and with data those that are from the tape.
  // There is no answer if the run has not settled a shape yet.
  std::optional<int64_t> ask(Question question, Values values);

  // Gives a value whose rank is unknown the rank that it has in this run.
  void assume_rank(Value& value);

  // Makes a constant of a value from the tape, if it is a scalar or a short list. Tells whether the
  // value is a constant now.
  bool assume_constant(Value& value);

  // For the run that the example has now.
  bool hold();

 private:
  struct Guard {
    Question question;
    std::vector<Value> values;  // without data
    int64_t answer;
  };

  // A value that a guard asks about, and its version when the guard last held.
  struct Seen {
    uint32_t guard, origin;
    int64_t version;
  };

  std::optional<int64_t> answer(const Guard& guard) const;

  const Example& example_;
  std::vector<Seen> seen_;     // in the guards' order
  std::vector<Guard> guards_;  // each may rely on those before it
};

}  // namespace tilework::graph
