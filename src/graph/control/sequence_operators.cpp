// The operators on sequences and optionals. A tensor is copied once, as it enters a sequence.
#include <cstring>

#include "graph/control/operators.h"
#include "graph/control/procedure.h"

namespace tilework::graph {
namespace {

struct Invocation {
  std::span<const Feed> inputs;
  const AttributeMap& attributes;
  const Context& context;
  Result& result;

  bool has(size_t input) const { return input < inputs.size() && is_given(inputs[input]); }

  // What a branch that never runs would have made is an empty tensor, whatever its kind.
  const Sequence& sequence(size_t input = 0) const {
    static const Sequence kEmpty;
    return inputs[input].sequence != nullptr ? *inputs[input].sequence : kEmpty;
  }

  // An omitted one is the last. With `past_the_end`, the last is after the sequence's tensors.
  size_t position(size_t input, bool past_the_end = false) const {
    const int64_t size = std::ssize(sequence().items()), last = past_the_end ? size : size - 1;
    const int64_t given = has(input) ? read_scalar(inputs[input], "the position") : last;
    if (given < -size || given > last) {
      throw Error(Status::kBadParam,
                  text("the position is ", given, "; expected one within a sequence of ", size),
                  Fault::kBadIndex);
    }
    return given < 0 ? given + size : given;
  }
};

void construct(const Invocation& call) {
  std::vector<Item> items;
  for (const Feed& input : call.inputs) items.push_back(call.context.copy_of(input));
  call.result.sequence = Sequence(std::move(items));
}

void length(const Invocation& call) {
  call.result.set_scalar(DataType::kI64, std::ssize(call.sequence().items()));
}

void item_at(const Invocation& call) {
  call.result.item = call.sequence().items()[call.position(1)];
}

void insert(const Invocation& call) {
  call.result.sequence = call.sequence().with(call.position(2, /*past_the_end=*/true),
                                              call.context.copy_of(call.inputs[1]));
}

void erase(const Invocation& call) {
  call.result.sequence = call.sequence().without(call.position(1));
}

// One number is the size of every part but the last.
void split(const Invocation& call) {
  const Tensor from = tensor_of(call.inputs[0]);
  const int axis = resolve_axis(call.attributes.integer("axis"), "x", from.rank());
  const int64_t total = from.shape[axis];
  const bool is_list = call.has(1) && !call.inputs[1].shape.empty();
  const Shape sizes = call.has(1) ? read_integers(call.inputs[1]) : Shape{1};
  int64_t left = total;
  for (const int64_t size : sizes) left = size >= 0 && left >= 0 ? left - size : -1;
  require(is_list ? left == 0 : sizes[0] > 0, Status::kBadShape, "the sizes are ", sizes,
          "; expected one that is positive, or a list that adds up to ", total);
  const int64_t count = is_list ? std::ssize(sizes) : total > 0 ? (total - 1) / sizes[0] + 1 : 0;

  const Context& context = call.context;
  const Operand whole{Tensor::make("x", from.type, from.shape)};
  const auto memory = context.heap.allocate(whole.tensor.extent().end, count, context.budget);
  copy_elements(whole.tensor, memory.get(), from, call.inputs[0].data, context.target.machine);
  const bool keeps_axis = call.has(1) || call.attributes.flag("keepdims");
  std::vector<Item> items;
  items.reserve(count);
  for (int64_t i = 0, start = 0; i < count; ++i) {
    const int64_t size = is_list ? sizes[i] : std::min(sizes[0], total - start);
    const Operand part = keeps_axis ? whole.sliced(axis, start, size) : whole.at(axis, start);
    items.push_back(
        {part.tensor, memory.get() + (part.tensor.elements() > 0 ? part.offset : 0), memory});
    start += size;
  }
  call.result.sequence = Sequence(std::move(items));
}

void concatenate(const Invocation& call) {
  const std::span<const Item> items = call.sequence().items();
  require(!items.empty(), Status::kBadShape, "the sequence is empty; expected a tensor to join");
  const bool stacks = call.attributes.flag("new_axis");
  const Tensor& first = items[0].tensor;
  const int axis =
      resolve_axis(call.attributes.integer("axis"), "the result", first.rank() + (stacks ? 1 : 0));
  Shape shape = first.shape;
  if (stacks) shape.insert(shape.begin() + axis, 0);
  shape[axis] = 0;
  for (const Item& item : items) {
    bool fits = item.tensor.rank() == first.rank();
    for (int i = 0; fits && i < first.rank(); ++i)
      fits = item.tensor.shape[i] == first.shape[i] || (!stacks && i == axis);
    require(fits, Status::kBadShape, "the sequence has the shapes ", first.shape, " and ",
            item.tensor.shape, "; expected them to agree", stacks ? "" : " off the axis");
    shape[axis] = std::min(shape[axis] + (stacks ? 1 : item.tensor.shape[axis]), kSizeLimit + 1);
  }
  call.result.item = call.context.allocate(first.type, shape);
  const Operand whole{call.result.item.tensor};
  if (whole.tensor.elements() == 0) return;
  auto* const to = const_cast<std::byte*>(call.result.item.data);
  int64_t start = 0;
  for (const Item& item : items) {
    const int64_t size = stacks ? 1 : item.tensor.shape[axis];
    const Operand part = stacks ? whole.at(axis, start) : whole.sliced(axis, start, size);
    copy_elements(part.tensor, to + part.offset, item.tensor, item.data,
                  call.context.target.machine);
    start += size;
  }
}

void wrap(const Invocation& call) {
  if (!call.has(0)) {
    call.result.sequence = Sequence::absent();
  } else if (call.inputs[0].sequence != nullptr) {
    call.result.sequence = call.sequence();
  } else {
    construct(call);
  }
}

void has_element(const Invocation& call) {
  call.result.set_scalar(DataType::kBool, call.sequence().is_absent() ? 0 : 1);
}

// The node's kind says which of the two results is read.
void get_element(const Invocation& call) {
  const Sequence& held = call.sequence();
  require(!held.is_absent(), Status::kBadParam, "the optional is empty; expected an element");
  call.result.sequence = held;
  if (!held.items().empty()) call.result.item = held.items()[0];
}

void select(const Invocation& call) {
  call.result.sequence = call.sequence(read_scalar(call.inputs[0], "the condition") != 0 ? 1 : 2);
}

class Function final : public Procedure {
 public:
  using Body = void (*)(const Invocation&);

  Function(Body body, AttributeMap attributes) : body_(body), attributes_(std::move(attributes)) {}

  void run(std::span<const Feed> inputs, std::span<Result> outputs,
           const Context& context) override {
    body_({inputs, attributes_, context, outputs[0]});
  }

 private:
  Body body_;
  AttributeMap attributes_;
};

template <Function::Body Body>
std::shared_ptr<Procedure> calling(const Graph& /*graph*/, Node& node,
                                   const Inherited& /*inherited*/) {
  return std::make_shared<Function>(Body, node.attributes);
}

constexpr std::array kAlongAxis{AttributePort{"axis", AttributeKind::kInteger, "0"},
                                AttributePort{"keepdims", AttributeKind::kInteger, "1"},
                                AttributePort{"new_axis", AttributeKind::kInteger, "0"}};

}  // namespace

#define TILEWORK_DEFINE(name, ...)                                              \
  constexpr Prototype k##name##Prototype{#name, kAnyValues, kAnyValues};        \
  constexpr DynamicOperator k##name##Operator(k##name##Prototype, __VA_ARGS__); \
  const Operator& k##name = k##name##Operator

TILEWORK_DEFINE(SequenceConstruct, calling<construct>);
TILEWORK_DEFINE(SequenceLength, calling<length>);
TILEWORK_DEFINE(SequenceAt, calling<item_at>);
TILEWORK_DEFINE(SequenceInsert, calling<insert>);
TILEWORK_DEFINE(SequenceErase, calling<erase>);
TILEWORK_DEFINE(SplitToSequence, calling<split>, kAlongAxis);
TILEWORK_DEFINE(ConcatFromSequence, calling<concatenate>, kAlongAxis);
TILEWORK_DEFINE(Optional, calling<wrap>);
TILEWORK_DEFINE(OptionalHasElement, calling<has_element>);
TILEWORK_DEFINE(OptionalGetElement, calling<get_element>);
TILEWORK_DEFINE(Select, calling<select>);

#undef TILEWORK_DEFINE

}  // namespace tilework::graph
