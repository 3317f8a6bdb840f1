#include "graph/session.h"

#include <cstring>
#include <utility>

#include "core/workspace.h"
#include "cpu/threads.h"

namespace tilework::graph {
namespace {

// The values of such an input are compared on every run.
constexpr int64_t kLargestDecidingInput = 4096;

// The constants that are alive count from the start.
Budget budget_for(const Graph& graph, int64_t limit) {
  Budget budget(limit);
  for (const Value& value : graph.values) {
    if (value.data) budget.spend(value.bytes());
  }
  return budget;
}

void optimise(Graph& graph, const cpu::Machine& machine, int64_t limit) {
  remove_dead_nodes(graph);
  Budget budget = budget_for(graph, limit);
  fold_constants(graph, machine, budget);
  fold_batch_norm(graph, budget);
  remove_dead_nodes(graph);
  fuse_epilogues(graph);
  remove_dead_nodes(graph);
}

void forbid_transforms(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (std::ranges::count(node.op->attributes, "algorithm", &AttributePort::name) > 0)
      node.attributes.replace("algorithm", Word{"direct"});
  }
}

// For each value, whether some node needs its elements in order to be planned.
std::vector<bool> needed_to_plan(const Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    const bool result = std::ranges::any_of(node.outputs, [&](ValueId id) { return needed[id]; });
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const std::optional<ValueId>& input = node.inputs[i];
      if (input && (node.port(i).by_value || (result && !node.port(i).shape_only)))
        needed[*input] = true;
    }
  }
  return needed;
}

void check_data(std::string_view kind, std::string_view name, DataType type,
                std::span<const int64_t> shape, const void* data, const Target& target) {
  const bool aligned = reinterpret_cast<intptr_t>(data) % size_of(type) == 0;
  const bool empty = std::ranges::count(shape, 0) > 0;
  if (aligned && (empty || (data != nullptr && target.reaches(data)))) return;
  fail(Status::kBadParam, kind, " ", quoted_name(name),
       !aligned          ? " is misaligned"
       : data == nullptr ? " has null data"
                         : kOutOfReach);
}

// The elements of a short input, in order.
void read_values(const Feed& feed, const Target& target, void* stream, std::string& values) {
  int64_t count = 1;
  for (const int64_t size : feed.shape) count = saturating_product({count, size});
  if (count > kLargestDecidingInput) {
    fail(Status::kBadShape, "input ", quoted_name(feed.name), " has shape ", feed.shape,
         "; expected at most ", kLargestDecidingInput, " elements, as its values decide a shape");
  }
  const int64_t width = size_of(feed.type);
  values.resize(count * width);
  if (feed.strides.empty() || (feed.strides.size() == 1 && feed.strides[0] == 1))
    return target.read(values.data(), feed.data, count * width, stream);
  for (int64_t i = 0; i < count; ++i) {
    const char* element = static_cast<const char*>(feed.data);
    for (int64_t axis = std::ssize(feed.shape) - 1, rest = i; axis >= 0; rest /= feed.shape[axis--])
      element += rest % feed.shape[axis] * feed.strides[axis] * width;
    target.read(&values[i * width], element, width, stream);
  }
}

}  // namespace

bool Session::Assumption::holds(const Input& input) const {
  const Feed& feed = *input.feed;
  if (feed.type != tensor.type || !std::ranges::equal(feed.shape, tensor.shape)) return false;
  if (tensor.elements() == 0) return true;
  int64_t contiguous = 1;
  for (size_t axis = feed.shape.size(); axis-- > 0; contiguous *= feed.shape[axis]) {
    const int64_t stride = feed.strides.empty() ? contiguous : feed.strides[axis];
    if (feed.shape[axis] > 1 && stride != tensor.strides[axis]) return false;
  }
  return input.values == values;
}

Session::Session(Graph graph, Target target, int64_t memory_limit, const SessionOptions& options)
    : graph_(std::move(graph)),
      target_(std::move(target)),
      memory_limit_(memory_limit),
      own_threads_(options.threads) {
  require(!graph_.outputs.empty(), Status::kBadParam, "the graph has no outputs");
  const cpu::OwnThreadCount scope(own_threads_);
  if (own_threads_ > 0) target_.machine.threads = cpu::thread_count();
  if (options.direct) forbid_transforms(graph_);
  optimise(graph_, target_.machine, memory_limit_);
  Budget budget = budget_for(graph_, memory_limit_);
  const std::vector<bool> needed = needed_to_plan(graph_);
  std::vector<Tensor> tensors;
  for (const Terminal& input : graph_.inputs) {
    input_by_name_.emplace(input.name, input_by_name_.size());
    decides_shape_.push_back(needed[input.value]);
    if (graph_.values[input.value].known() && !needed[input.value])
      tensors.push_back(graph_.values[input.value].tensor());
  }
  // Where every shape is declared, whatever a run would refuse is refused now.
  if (tensors.size() == graph_.inputs.size())
    ConstantPlacer::count(compile(graph_, tensors, target_, budget), budget);
}

void Session::read(std::span<const Feed> feeds, void* stream, std::vector<Input>& inputs) const {
  inputs.resize(graph_.inputs.size());
  for (Input& input : inputs) input.feed = nullptr;
  for (const Feed& feed : feeds) {
    const auto found = input_by_name_.find(feed.name);
    if (found == input_by_name_.end()) {
      fail(Status::kBadParam, "there is no input ", quoted_name(feed.name), "; expected ",
           graph_.inputs.empty() ? "none" : listed(graph_.inputs, [](const Terminal& input) {
             return quoted_name(input.name);
           }));
    }
    if (std::exchange(inputs[found->second].feed, &feed) != nullptr)
      fail(Status::kBadParam, "input ", quoted_name(feed.name), " is given twice");
    check_data("input", feed.name, feed.type, feed.shape, feed.data, target_);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].feed == nullptr)
      fail(Status::kBadParam, "input ", quoted_name(graph_.inputs[i].name), " is missing");
    if (decides_shape_[i]) read_values(*inputs[i].feed, target_, stream, inputs[i].values);
  }
}

std::vector<Session::Assumption> Session::assume(std::span<const Input> inputs) const {
  std::vector<Assumption> assumptions;
  for (const auto& [feed, values] : inputs) {
    const size_t index = assumptions.size();
    const Value& declared = graph_.values[graph_.inputs[index].value];
    const std::string name = text("input ", quoted_name(feed->name));
    require(feed->type == declared.type, Status::kBadType, name, " has type ", feed->type,
            "; expected ", declared.type);
    const auto fits = [](int64_t size, int64_t wanted) {
      return size == wanted || wanted == kUnknown;
    };
    require(!declared.shape || std::ranges::equal(feed->shape, *declared.shape, fits),
            Status::kBadShape, name, " has shape ", feed->shape, "; expected ", declared);
    assumptions.push_back({Tensor::make(name, feed->type, {feed->shape.begin(), feed->shape.end()},
                                        {feed->strides.begin(), feed->strides.end()}),
                           values});
  }
  return assumptions;
}

Graph Session::specialise(std::span<const Assumption> assumptions) const {
  Graph graph = graph_;
  for (size_t i = 0; i < assumptions.size(); ++i) {
    Value& input = graph.values[graph.inputs[i].value];
    input.shape = assumptions[i].tensor.shape;
    if (!decides_shape_[i]) continue;
    const auto data = allocate_lines(input.bytes());
    std::memcpy(data.get(), assumptions[i].values.data(), assumptions[i].values.size());
    input.data = data;
  }
  optimise(graph, target_.machine, memory_limit_);
  return graph;
}

Graph Session::optimised(std::span<const Feed> feeds) const {
  if (feeds.empty()) return graph_;
  std::vector<Input> inputs;
  read(feeds, nullptr, inputs);
  return specialise(assume(inputs));
}

std::shared_ptr<const Session::Entry> Session::find(std::span<const Input> inputs) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(entries_, [&](const auto& entry) {
    return std::ranges::equal(
        entry->assumptions, inputs,
        [](const Assumption& a, const Input& input) { return a.holds(input); });
  });
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return entries_.front();
}

std::shared_ptr<const Session::Entry> Session::build(std::span<const Input> inputs) {
  const std::scoped_lock building(building_);
  if (auto built_meanwhile = find(inputs)) return built_meanwhile;
  auto entry = std::make_shared<Entry>();
  entry->assumptions = assume(inputs);
  const Graph graph = specialise(entry->assumptions);
  Budget budget = budget_for(graph, memory_limit_);
  std::vector<Tensor> tensors;
  for (const Assumption& assumption : entry->assumptions) tensors.push_back(assumption.tensor);
  entry->program = compile(graph, tensors, target_, budget);
  ConstantPlacer::count(entry->program, budget);
  placer_.place(entry->program);

  const std::scoped_lock lock(mutex_);
  entries_.push_front(entry);
  if (entries_.size() > kMostPrograms) entries_.pop_back();
  return entry;
}

void Session::run(std::span<const Feed> feeds, const Allocator& allocate, void* stream,
                  const Observer* observer) {
  const cpu::OwnThreadCount scope(own_threads_);
  // A failed run drops its slot, which the next one makes again.
  std::list<Slot> mine;
  const bool capturing = target_.gpu && target_.gpu->is_capturing(stream);
  if (!capturing) {
    const std::scoped_lock lock(mutex_);
    if (!idle_.empty()) mine.splice(mine.begin(), idle_, idle_.begin());
  }
  auto& [frame, inputs, replayer, captured] = mine.empty() ? mine.emplace_back() : mine.front();
  read(feeds, stream, inputs);
  std::shared_ptr<const Entry> entry = find(inputs);
  if (!entry) entry = build(inputs);
  if (capturing) captured = entry;
  const Program& program = entry->program;

  program.reserve(frame);
  frame.inputs.clear();
  for (const Input& input : inputs) frame.inputs.push_back(input.feed->data);
  frame.outputs.clear();
  for (const Tensor& output : program.outputs) {
    const std::string& name = graph_.outputs[frame.outputs.size()].name;
    void* data = allocate(name, output);
    if (data == nullptr && output.elements() > 0)
      fail(Status::kNoMemory, "no memory was given for output ", quoted_name(name));
    check_data("output", name, output.type, output.shape, data, target_);
    frame.outputs.push_back(data);
  }
  if (target_.gpu && !capturing) {
    replayer.run({entry, &program}, frame, stream, observer);
  } else {
    program.run(frame, stream, observer);
  }

  const std::scoped_lock lock(mutex_);
  std::list<Slot>& home = capturing ? captured_ : idle_;
  home.splice(home.begin(), mine);
}

}  // namespace tilework::graph
