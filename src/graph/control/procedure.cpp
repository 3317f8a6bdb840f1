#include "graph/control/procedure.h"

#include <atomic>

#include "core/mix.h"
#include "graph/control/operators.h"
#include "graph/passes/passes.h"

namespace tilework::graph {
namespace {

class RandomKey final : public Procedure {
 public:
  explicit RandomKey(uint64_t seed) : seed_(mix_bits(seed)) {}

  void run(std::span<const Feed> /*inputs*/, std::span<Result> outputs,
           const Context& /*context*/) override {
    outputs[0].set_scalar(DataType::kI64, static_cast<int64_t>(random_bits(seed_, calls_++)));
  }

 private:
  uint64_t seed_;
  std::atomic<uint64_t> calls_ = 0;
};

std::shared_ptr<Procedure> prepare_key(const Graph& /*graph*/, Node& node,
                                       const Inherited& inherited) {
  const std::vector<double>& seed = node.attributes.numbers("seed");
  return std::make_shared<RandomKey>(seed.empty() ? inherited.seed
                                                  : std::bit_cast<uint64_t>(seed[0]));
}

constexpr std::array kSeed{AttributePort{"seed", AttributeKind::kNumbers, ""}};
constexpr Prototype kKeyPrototype{"RandomKey", kAnyValues, kAnyValues};
constexpr DynamicOperator kKey(kKeyPrototype, prepare_key, kSeed);

// Applies the rule of an operator that always gives a view of its first input.
class View final : public Procedure {
 public:
  explicit View(const Node& node) : op_(*node.op), attributes_(node.attributes) {}

  void run(std::span<const Feed> inputs, std::span<Result> outputs,
           const Context& context) override {
    Arguments arguments{*op_.prototype, attributes_, {}};
    arguments.inputs.resize(inputs.size());
    std::vector<Item> copies;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!is_given(inputs[i])) continue;
      Operand& operand = arguments.inputs[i].emplace(Operand{tensor_of(inputs[i])});
      if (i == 0) continue;
      require(operand.rank() <= 1, Status::kBadShape, op_.prototype->input(i).name, " has shape ",
              operand.shape(), "; expected a list");
      operand.constant = operand.tensor.is_contiguous()
                             ? static_cast<const std::byte*>(inputs[i].data)
                             : copies.emplace_back(context.copy_of(inputs[i])).data;
    }
    Operand view = std::move(op_.views(arguments, op_.infer_shapes(arguments))[0]);
    const int64_t offset = view.tensor.elements() > 0 ? view.offset : 0;
    outputs[0].item = {std::move(view.tensor),
                       static_cast<const std::byte*>(inputs[0].data) + offset};
  }

 private:
  const Operator& op_;
  AttributeMap attributes_;
};

constexpr Prototype kSlicePrototype{"Slice", kAnyValues, kAnyValues};
constexpr DynamicOperator kSlice(kSlicePrototype, nullptr);

void make_slices_dynamic(Graph& graph) {
  const std::vector<bool> planned = computed_while_planning(graph);
  const auto is_computed = [&](const std::optional<ValueId>& id) {
    return id && !graph.values[*id].data && !planned[*id];
  };
  for (Node& node : graph.nodes) {
    if (!node.is("Slice") || std::none_of(node.inputs.begin() + 1, node.inputs.end(), is_computed))
      continue;
    node.procedure = std::make_shared<View>(node);
    node.op = &kSlice;
  }
}

}  // namespace

const Operator& kRandomKey = kKey;

void prepare_procedures(Graph& graph, const Inherited& inherited, bool is_body) {
  uint64_t count = 0;
  for (Node& node : graph.nodes) {
    if (!node.op->is_dynamic) continue;
    Inherited own = inherited;
    own.seed = random_bits(inherited.seed, count++);
    node.procedure = at_node(node.name, node.op->name(), [&] {
      return static_cast<const DynamicOperator*>(node.op)->prepare(graph, node, own);
    });
  }
  if (count > 0) remove_dead_nodes(graph);
  if (is_body) make_slices_dynamic(graph);
}

Item Context::allocate(DataType type, Shape shape) const {
  Tensor tensor = Tensor::make("the result", type, std::move(shape));
  std::shared_ptr<std::byte> memory = heap.allocate(tensor.elements() * size_of(type), 1, budget);
  return {std::move(tensor), memory.get(), std::move(memory)};
}

Item Context::copy_of(const Feed& feed) const {
  const Tensor from = tensor_of(feed);
  Item copy = allocate(from.type, from.shape);
  copy_elements(copy.tensor, const_cast<std::byte*>(copy.data), from, feed.data, target.machine);
  return copy;
}

Tensor tensor_of(const Feed& feed) {
  return Tensor::make(feed.name, feed.type, {feed.shape.begin(), feed.shape.end()},
                      {feed.strides.begin(), feed.strides.end()});
}

Feed feed_of(std::string_view name, const Item& item, const Sequence* sequence) {
  return {name, item.tensor.type, item.tensor.shape, item.tensor.strides, item.data, sequence};
}

int64_t read_scalar(const Feed& feed, std::string_view name) {
  require(product_of(feed.shape) == 1, Status::kBadShape, name, " has shape ", feed.shape,
          "; expected one element");
  if (feed.type == DataType::kBool) return *static_cast<const uint8_t*>(feed.data) != 0 ? 1 : 0;
  return feed.type == DataType::kI32 ? *static_cast<const int32_t*>(feed.data)
                                     : *static_cast<const int64_t*>(feed.data);
}

Shape read_integers(const Feed& feed) {
  require(feed.shape.size() <= 1, Status::kBadShape, "a list has shape ", feed.shape,
          "; expected at most one axis");
  Shape values(product_of(feed.shape));
  Feed each{.type = feed.type};
  const int64_t step = (feed.strides.empty() ? 1 : feed.strides[0]) * size_of(feed.type);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    each.data = static_cast<const std::byte*>(feed.data) + i * step;
    values[i] = read_scalar(each, "");
  }
  return values;
}

}  // namespace tilework::graph
