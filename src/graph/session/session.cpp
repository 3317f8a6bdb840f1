#include "graph/session/session.h"

#include <set>

#include "cpu/threads.h"
#include "graph/constants.h"
#include "graph/weight.h"

namespace tilework::graph {
namespace {

void forbid_transforms(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.op->has_attribute("algorithm")) node.attributes.replace("algorithm", "direct");
  }
}

// What is computed while planning runs on the CPU, whatever the device.
void require_cuda_kernels(const Graph& graph) {
  const std::vector<bool> while_planning = computed_while_planning(graph);
  for (const Node& node : graph.nodes) {
    if (!node.op->on_cuda && !while_planning[node.outputs[0]])
      at_node(node.name, node.op->name(), refuse_on_cuda);
  }
}

// Spends all that a run of the program needs, but for the graph's constants.
Program compile_within(const Graph& graph, std::span<const Tensor> inputs, const Target& target,
                       Budget& budget) {
  Program program = compile(graph, inputs, target, budget);
  ConstantPlacer::count(program, budget);
  return program;
}

// For each value, whether it depends on an input, if only on its shape.
std::vector<bool> depends_on_inputs(const Graph& graph) {
  std::vector<bool> depends(graph.values.size());
  for (const Terminal& input : graph.inputs) depends[input.value] = true;
  for (const Node& node : graph.nodes) {
    const bool any = std::ranges::any_of(node.inputs, [&](auto id) { return id && depends[*id]; });
    for (const ValueId output : node.outputs) depends[output] = any;
  }
  return depends;
}

// The large constants that `optimised` has from its inputs' shapes, with their packed forms.
std::map<const void*, int64_t> folded_from_shapes(const Graph& segment, const Graph& optimised,
                                                  const Program& program) {
  constexpr int64_t kFewestBytes = 4096;
  const std::vector<bool> depends = depends_on_inputs(segment);
  std::map<const void*, int64_t> folded;
  for (ValueId id = 0; id < depends.size(); ++id) {
    const Value& value = optimised.values[id];
    if (depends[id] && value.data && value.bytes() >= kFewestBytes)
      folded[value.data.get()] = value.bytes();
  }
  for (const Step& step : program.steps) {
    for (const PackedInput& packed : step.plan->packed_inputs()) {
      const Buffer& plain = program.buffers[step.inputs[packed.index].value().buffer];
      if (const auto found = folded.find(plain.data.get()); found != folded.end())
        found->second += packed.bytes;
    }
  }
  return folded;
}

}  // namespace

Session::Session(Graph graph, Target target, int64_t memory_limit, const SessionOptions& options)
    : graph_(std::move(graph)),
      target_(std::move(target)),
      memory_limit_(memory_limit),
      own_threads_(options.threads),
      slots_(/*on_host=*/!target_.gpu) {
  require(!graph_.outputs.empty(), Status::kBadParam, "the graph has no outputs");
  const cpu::OwnThreadCount scope(own_threads_);
  if (own_threads_ > 0) target_.machine.threads = cpu::thread_count();
  if (options.direct) forbid_transforms(graph_);
  expand_measured_nodes(graph_);
  optimise(graph_, target_, memory_limit_);
  if (target_.gpu) {
    require_cuda_kernels(graph_);
  } else {
    find_weights(graph_);
  }
  intern_constants(graph_);
  constant_bytes_ = held_bytes(graph_);
  segments_ = cut_into_segments(graph_);
  entries_.resize(segments_.size());

  std::vector<Tensor> tensors;
  for (size_t i = 0; i < graph_.inputs.size(); ++i) {
    input_by_name_.emplace(graph_.inputs[i].name, i);
    const Value& input = graph_.values[graph_.inputs[i].value];
    if (input.known() && !segments_[0].decides_shape[i]) tensors.push_back(input.tensor());
  }
  // Where every shape is declared, whatever the first segment would refuse is refused now.
  Budget budget(memory_limit_);
  budget.spend(constant_bytes_);
  if (tensors.size() == graph_.inputs.size())
    compile_within(segments_[0].graph, tensors, target_, budget);
}

size_t Session::find_input(std::string_view name) const {
  if (const auto found = input_by_name_.find(name); found != input_by_name_.end())
    return found->second;
  fail(Status::kBadParam, "there is no input ", quoted_name(name), "; expected ",
       graph_.inputs.empty() ? "none" : listed(graph_.inputs, [](const Terminal& input) {
         return quoted_name(input.name);
       }));
}

void Session::put_in_order(std::span<const Feed> given, std::vector<Feed>& feeds) const {
  feeds.assign(graph_.inputs.size(), {});
  const auto is_given = [](const Feed& feed) { return feed.name.data() != nullptr; };
  for (const Feed& feed : given) {
    // Feeds mostly come in the graph's order, and there may be hundreds.
    auto index = static_cast<size_t>(&feed - given.data());
    if (index >= feeds.size() || graph_.inputs[index].name != feed.name)
      index = find_input(feed.name);
    if (is_given(feeds[index]))
      fail(Status::kBadParam, "input ", quoted_name(feed.name), " is given twice");
    check_data("input", feed.name, feed.type, feed.shape, feed.data, target_);
    feeds[index] = feed;
  }
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (!is_given(feeds[i]))
      fail(Status::kBadParam, "input ", quoted_name(graph_.inputs[i].name), " is missing");
  }
}

Graph Session::optimised(std::span<const Feed> feeds) const {
  Graph graph = graph_;
  if (feeds.empty()) return graph;
  std::vector<Feed> ordered;
  put_in_order(feeds, ordered);
  std::vector<Input> inputs;
  read_inputs(segments_[0], ordered, target_, nullptr, inputs);
  specialise(graph, assume(graph, inputs), segments_[0].decides_shape);
  optimise(graph, target_, memory_limit_);
  return graph;
}

std::shared_ptr<const Session::Entry> Session::find(size_t segment, std::span<const Input> inputs) {
  const std::scoped_lock lock(mutex_);
  Entries& entries = entries_[segment];
  const auto found = std::ranges::find_if(entries, [&](const auto& entry) {
    return std::ranges::equal(
        entry->assumptions, inputs,
        [](const Assumption& a, const Input& input) { return a.holds(input); });
  });
  if (found == entries.end()) return nullptr;
  entries.splice(entries.begin(), entries, found);
  return entries.front();
}

std::shared_ptr<const Session::Entry> Session::build(size_t segment, std::span<const Input> inputs,
                                                     Budget budget) {
  const std::scoped_lock building(building_);
  if (auto built_meanwhile = find(segment, inputs)) return built_meanwhile;
  auto entry = std::make_shared<Entry>();
  const Graph& general = segments_[segment].graph;
  Graph graph = general;
  entry->assumptions = assume(graph, inputs);
  specialise(graph, entry->assumptions, segments_[segment].decides_shape);
  optimise(graph, target_, memory_limit_);
  intern_constants(graph);
  std::vector<Tensor> tensors;
  for (const Assumption& assumption : entry->assumptions) tensors.push_back(assumption.tensor);
  const int64_t before = budget.spent();
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    if (id >= general.values.size() || !general.values[id].is_stored())
      budget.spend(held_bytes(graph.values[id]));
  }
  entry->program = compile_within(graph, tensors, target_, budget);
  entry->bytes = budget.spent() - before - entry->program.arena_bytes;
  entry->folded = folded_from_shapes(general, graph, entry->program);
  placer_.place(entry->program);

  Entries evicted;  // freed outside the lock
  const std::scoped_lock lock(mutex_);
  entries_[segment].push_front(entry);
  evict(entries_[segment], evicted);
  return entry;
}

void Session::evict(Entries& entries, Entries& evicted) {
  if (entries.size() > kMostPrograms)
    evicted.splice(evicted.end(), entries, std::prev(entries.end()));
  std::set<const void*> counted;  // programs share the constants that are equal
  int64_t total = 0;
  for (auto next = entries.begin(); next != entries.end();) {
    const auto entry = next++;
    int64_t own = 0;
    for (const auto& [data, bytes] : (*entry)->folded) {
      if (!counted.contains(data)) own += bytes;
    }
    if (entry != entries.begin()) {
      if (total + own > kMostFoldedBytes) {
        evicted.splice(evicted.end(), entries, entry);
        continue;
      }
      total += own;
    }
    for (const auto& [data, bytes] : (*entry)->folded) counted.insert(data);
  }
}

void Session::place_carried(const Graph& graph, const Program& program, Slot& slot) const {
  for (const Tensor& tensor : program.outputs) {
    const size_t index = slot.feeds.size() - graph_.inputs.size();
    Slot::Carried& carried =
        index < slot.carried.size() ? slot.carried[index] : slot.carried.emplace_back();
    if (const int64_t bytes = tensor.extent().end; bytes > carried.bytes) {
      carried = {};
      carried = {target_.allocate(bytes), bytes};
    }
    slot.feeds.push_back({graph.outputs[slot.frame.outputs.size()].name, tensor.type, tensor.shape,
                          tensor.strides, carried.data.get()});
    slot.frame.outputs.push_back(carried.data.get());
  }
}

void Session::place_outputs(const Program& program, const Allocator& allocate, Frame& frame) const {
  for (const Tensor& output : program.outputs) {
    const std::string& name = graph_.outputs[frame.outputs.size()].name;
    void* data = allocate(name, output);
    if (data == nullptr && output.elements() > 0)
      fail(Status::kNoMemory, "no memory was given for output ", quoted_name(name));
    check_data("output", name, output.type, output.shape, data, target_);
    frame.outputs.push_back(data);
  }
}

void Session::run(std::span<const Feed> feeds, const Allocator& allocate, void* stream,
                  const Observer* observer, const Interrupter* interrupter) {
  const cpu::OwnThreadCount scope(own_threads_);
  const bool capturing = target_.gpu && target_.gpu->is_capturing(stream);
  SlotPool::Lease lease(slots_, capturing);
  Slot& slot = lease.slot();
  Frame& frame = slot.frame;
  put_in_order(feeds, slot.feeds);
  slot.inputs.resize(segments_.size());
  Budget budget(memory_limit_);
  budget.spend(constant_bytes_);
  int64_t arena_bytes = 0, carried_bytes = 0;  // the segments take turns in one arena

  for (size_t i = 0; i < segments_.size(); ++i) {
    std::vector<Input>& inputs = slot.inputs[i];
    read_inputs(segments_[i], slot.feeds, target_, stream, inputs);
    std::shared_ptr<const Entry> entry = find(i, inputs);
    if (!entry) entry = build(i, inputs, budget);
    budget.spend(entry->bytes);
    const Program& program = entry->program;
    slot.programs.emplace_back(entry, &program);
    arena_bytes = std::max(arena_bytes, program.arena_bytes);
    budget.check(arena_bytes);

    program.reserve(frame);
    frame.inputs.clear();
    for (const Input& input : inputs) frame.inputs.push_back(input.feed->data);
    frame.outputs.clear();
    if (i + 1 < segments_.size()) {
      place_carried(segments_[i].graph, program, slot);
      for (const Tensor& output : program.outputs) carried_bytes += output.extent().end;
    } else {
      place_outputs(program, allocate, frame);
    }
    if (target_.gpu && !capturing) {
      slot.replayer.run(slot.programs.back(), frame, stream, observer);
    } else {
      program.run(frame, stream, observer, interrupter);
    }
  }
  lease.finish(arena_bytes + carried_bytes);
}

}  // namespace tilework::graph
