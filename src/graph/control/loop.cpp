// A loop's body is a session of its own: optimised once, and bound only for shapes that it has not
// seen. A carried tensor takes turns between two blocks, so nothing is copied from turn to turn.
#include <cstring>
#include <utility>

#include "graph/control/operators.h"
#include "graph/control/procedure.h"
#include "graph/session/session.h"

namespace tilework::graph {
namespace {

// Both the node and its body have these inputs: a count of turns, a condition, and the rest.
constexpr size_t kTurns = 0, kCondition = 1, kFirstCarried = 2;

// Gathers a tensor from each turn, along a new first axis.
class Stack {
 public:
  void push(const Feed& row, const Context& context) {
    if (rows_ == 0) shape_ = Shape(row.shape.begin(), row.shape.end());
    require(std::ranges::equal(row.shape, shape_), Status::kBadShape, "output ",
            quoted_name(row.name), " has shape ", row.shape, " on turn ", rows_, "; expected ",
            shape_, ", as before");
    const int64_t bytes = product_of(row.shape) * size_of(row.type), used = rows_++ * bytes;
    if (bytes == 0) return;
    if (used + bytes > capacity_) {
      constexpr int64_t kFirstBytes = 4096;
      capacity_ = std::max({2 * capacity_, bytes, kFirstBytes});
      std::shared_ptr<std::byte> larger = context.heap.allocate(capacity_, 0, context.budget);
      if (used > 0) std::memcpy(larger.get(), memory_.get(), used);
      memory_ = std::move(larger);
    }
    std::memcpy(memory_.get() + used, row.data, bytes);
  }

  // `expected` is what is known of a row, in case there is none.
  Item finish(const Value& expected) {
    if (rows_ == 0) {
      shape_ = expected.shape.value_or(Shape());
      std::ranges::replace(shape_, kUnknown, 0);
    }
    shape_.insert(shape_.begin(), rows_);
    return {Tensor::make("the stack", expected.type, shape_), memory_.get(), memory_};
  }

 private:
  Shape shape_;
  int64_t rows_ = 0, capacity_ = 0;
  std::shared_ptr<std::byte> memory_;
};

// A carried value between two turns.
struct Carried {
  Block block;
  Shape shape;
  Sequence sequence;
  Sequence next_sequence;  // it waits, since another output may be this input
};

class LoopProcedure final : public Procedure {
 public:
  LoopProcedure(const Graph& outer, Node& node, const Inherited& inherited)
      : carried_count_(node.attributes.integer("carried")) {
    Graph body = *node.body;
    node.body = nullptr;
    for (size_t i = 1 + carried_count_; i < body.outputs.size(); ++i) {
      const Value& row = body.values[body.outputs[i].value];
      const Inferred& declared = body.outputs[i].declared;
      rows_.push_back({row.type, declared && !row.known() ? declared : row.shape});
    }
    keep_what_changes(body);
    take_constants(outer, node, body);
    session_.emplace(
        std::move(body), inherited.target, inherited.memory_limit,
        SessionOptions{.direct = inherited.direct, .seed = inherited.seed, .is_body = true});
  }

  void run(std::span<const Feed> inputs, std::span<Result> outputs,
           const Context& context) override {
    const int64_t most = is_given(inputs[kTurns]) ? read_turns(inputs[kTurns]) : INT64_MAX;
    bool goes_on =
        !is_given(inputs[kCondition]) || read_scalar(inputs[kCondition], "the condition") != 0;
    int64_t turn = 0;
    std::vector<Feed> feeds(inputs.begin(), inputs.end());
    feeds[kTurns] = {.name = "the turn", .type = DataType::kI64, .data = &turn};
    feeds[kCondition] = {.name = "the condition", .type = DataType::kBool, .data = &goes_on};
    std::vector<Carried> carried(changing_.size());
    std::vector<Stack> stacks(rows_.size());

    Session::Turns body(*session_, context);
    for (int64_t carried_bytes = 0; goes_on && turn < most; ++turn) {
      require(context.interrupter == nullptr || !(*context.interrupter)(), Status::kExecutionFailed,
              "the run was stopped before turn ", turn);
      body.run(feeds, fed_, carried_bytes);
      size_t next = 0;
      if (computes_condition_) goes_on = read_scalar(body.output(next++), "the condition") != 0;
      carried_bytes = 0;
      for (size_t i = 0; i < changing_.size(); ++i) {
        carry(body, next++, carried[i], feeds[kFirstCarried + changing_[i]]);
        carried_bytes += carried[i].block.bytes;
      }
      for (Carried& each : carried) each.sequence = std::exchange(each.next_sequence, {});
      for (Stack& stack : stacks) stack.push(body.output(next++), context);
    }

    for (size_t i = 0; i < carried_count_; ++i) {
      const Feed& last = feeds[kFirstCarried + i];
      if (last.sequence != nullptr) {
        outputs[i].sequence = *last.sequence;
      } else {
        outputs[i].item = {tensor_of(last), static_cast<const std::byte*>(last.data)};
      }
    }
    for (size_t i = 0; i < changing_.size(); ++i)
      outputs[changing_[i]].item.owner = carried[i].block.data;
    for (size_t i = 0; i < stacks.size(); ++i)
      outputs[carried_count_ + i].item = stacks[i].finish(rows_[i]);
    body.finish();
  }

 private:
  static int64_t read_turns(const Feed& feed) {
    if (feed.shape.size() != 1) return read_scalar(feed, "the number of turns");
    const Shape lengths = read_integers(feed);
    require(!lengths.empty() && std::ranges::min(lengths) == std::ranges::max(lengths),
            Status::kBadShape, "the inputs have the lengths ", lengths, "; expected one length");
    return lengths[0];
  }

  static void carry(Session::Turns& body, size_t output, Carried& kept, Feed& feed) {
    const Feed& given = body.output(output);
    if (given.sequence != nullptr) {
      kept.next_sequence = *given.sequence;
      feed.sequence = &kept.sequence;
      return;
    }
    if (!std::ranges::equal(given.shape, kept.shape))
      kept.shape = Shape(given.shape.begin(), given.shape.end());
    feed = {feed.name, given.type, kept.shape, {}, given.data};
    body.exchange_memory(output, kept.block);
  }

  // Drops the outputs that only pass their input on, but leaves at least one.
  void keep_what_changes(Graph& body) {
    const auto passes_on = [&](size_t output) {
      return body.outputs[output].value == body.inputs[kCondition + output].value;
    };
    std::vector<Terminal> outputs;
    for (size_t i = 1; i < body.outputs.size(); ++i) {
      if (i <= carried_count_ && passes_on(i)) continue;
      if (i <= carried_count_) changing_.push_back(i - 1);
      outputs.push_back(body.outputs[i]);
    }
    computes_condition_ = !passes_on(0) || outputs.empty();
    if (computes_condition_) outputs.insert(outputs.begin(), body.outputs[0]);
    body.outputs = std::move(outputs);
  }

  // What is constant outside, and the same on each turn, can be folded and packed within.
  void take_constants(const Graph& outer, Node& node, Graph& body) {
    std::vector<Terminal> inputs;
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      const bool varies = i < kFirstCarried || std::ranges::count(changing_, i - kFirstCarried) > 0;
      Value& input = body.values[body.inputs[i].value];
      if (!varies && outer.values[*node.inputs[i]].data && input.kind == Kind::kTensor) {
        input = outer.values[*node.inputs[i]];
        if (i >= kFirstCarried + carried_count_) node.inputs[i].reset();
      } else {
        inputs.push_back(body.inputs[i]);
        fed_.push_back(i);
      }
    }
    body.inputs = std::move(inputs);
  }

  size_t carried_count_;
  bool computes_condition_ = true;
  std::vector<size_t> changing_;  // among the carried values
  std::vector<size_t> fed_;       // for each of the session's inputs, its position among the node's
  std::vector<Value> rows_;       // of each stack
  std::optional<Session> session_;
};

std::shared_ptr<Procedure> prepare_loop(const Graph& graph, Node& node,
                                        const Inherited& inherited) {
  return std::make_shared<LoopProcedure>(graph, node, inherited);
}

constexpr std::array kLoopAttributes{AttributePort{"carried", AttributeKind::kInteger}};
constexpr Prototype kLoopPrototype{"Loop", kAnyValues, kAnyValues};
constexpr DynamicOperator kLoop(kLoopPrototype, prepare_loop, kLoopAttributes);

void require_like(std::string_view what, const Value& value, const Value& model) {
  const auto is_tensor = [](const Value& each) { return each.kind == Kind::kTensor; };
  require(value.type == model.type && is_tensor(value) == is_tensor(model) &&
              is_sequence(value.kind) == is_sequence(model.kind),
          Status::kBadParam, what, " is ", value, "; expected ", model.kind, " of ", model.type);
}

// NOLINTNEXTLINE(misc-no-recursion): to kDeepestLoops
int depth_of(const Graph& graph) {
  int depth = 0;
  for (const Node& node : graph.nodes)
    depth = std::max(depth, node.body ? 1 + depth_of(*node.body) : 0);
  return depth;
}

}  // namespace

const Node& add_loop(Builder& builder, std::string_view name, LoopNode loop) {
  Node node{.op = &kLoop,
            .name = name.empty() ? text("Loop_", builder.graph().nodes.size()) : std::string(name),
            .inputs = {loop.turns, loop.condition},
            .attributes = attributes_of(kLoop, {{"carried", std::ssize(loop.carried)}})};
  node.inputs.insert(node.inputs.end(), loop.carried.begin(), loop.carried.end());
  node.inputs.insert(node.inputs.end(), loop.captured.begin(), loop.captured.end());
  const Graph& body = loop.body;
  std::vector<Value> outputs;
  at_node(node.name, "Loop", [&] {
    constexpr int kDeepestLoops = 32;
    require(depth_of(body) < kDeepestLoops, Status::kBadParam, "loops are nested more than ",
            kDeepestLoops, " deep, which is the limit");
    const size_t fewest = std::max<size_t>(1 + loop.carried.size(), 2);
    require(body.inputs.size() == node.inputs.size() && body.outputs.size() >= fewest,
            Status::kBadParam, "the body has ", body.inputs.size(), " inputs and ",
            body.outputs.size(), " outputs; expected ", node.inputs.size(), " and at least ",
            fewest);
    const auto input = [&](size_t i) -> const Value& { return body.values[body.inputs[i].value]; };
    require_like("the body's first input", input(kTurns), {DataType::kI64});
    require_like("the body's second input", input(kCondition), {DataType::kBool});
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i]) require_like(text("input ", i), builder.value(*node.inputs[i]), input(i));
    }
    for (size_t i = 0; i < body.outputs.size(); ++i) {
      const Value& given = body.values[body.outputs[i].value];
      const bool is_stacked = i > loop.carried.size();
      require_like(text("the body's output ", i), given,
                   is_stacked ? Value{given.type} : input(kCondition + i));
      if (i > 0) outputs.push_back({.type = given.type, .kind = given.kind});
    }
  });
  node.body = std::make_shared<const Graph>(std::move(loop.body));
  return builder.add_dynamic_node(std::move(node), std::move(outputs));
}

}  // namespace tilework::graph
