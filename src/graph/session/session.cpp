#include "graph/session/session.h"

#include "cpu/threads.h"
#include "graph/constants.h"
#include "graph/passes/passes.h"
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
  for (const Segment& segment : segments_) planners_.emplace_back(segment, target_, memory_limit_);

  std::vector<Assumption> declared;
  for (size_t i = 0; i < graph_.inputs.size(); ++i) {
    input_by_name_.emplace(graph_.inputs[i].name, i);
    const Value& input = graph_.values[graph_.inputs[i].value];
    if (input.known() && !segments_[0].decides_shape[i]) declared.push_back({input.tensor()});
  }
  // Where every shape is declared, whatever the first segment would refuse is refused now.
  Budget budget(memory_limit_);
  budget.spend(constant_bytes_);
  if (declared.size() == graph_.inputs.size())
    planners_[0].check(std::move(declared), placer_, budget);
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
  if (feeds.empty()) return graph_;
  std::vector<Feed> ordered;
  put_in_order(feeds, ordered);
  std::vector<Input> inputs;
  read_inputs(segments_[0], ordered, target_, nullptr, inputs);
  Tape tape(graph_, segments_[0].decides_shape);
  tape.run(assume(graph_, inputs), target_.machine, Budget(memory_limit_));
  Guards guards(tape);
  Graph graph = specialise(graph_, tape, guards, target_, memory_limit_);
  for (Value& value : graph.values) {
    if (value.origin && tape[*value.origin].shape) value.shape = tape[*value.origin].shape;
  }
  return graph;
}

std::shared_ptr<const Executable> Session::plan(Planner& planner, std::span<const Input> inputs,
                                                const Budget& budget) {
  const std::scoped_lock lock(planning_);
  if (auto planned_meanwhile = planner.find(inputs)) return planned_meanwhile;
  return planner.plan(inputs, placer_, budget);
}

void Session::place_carried(const Graph& graph, const Binding& binding, Slot& slot) const {
  for (const Tensor& tensor : binding.outputs) {
    const size_t index = slot.feeds.size() - graph_.inputs.size();
    Block& carried =
        index < slot.carried.size() ? slot.carried[index] : slot.carried.emplace_back();
    carried.reserve(tensor.extent().end, target_);
    slot.feeds.push_back({graph.outputs[slot.frame.outputs.size()].name, tensor.type, tensor.shape,
                          tensor.strides, carried.data.get()});
    slot.frame.outputs.push_back(carried.data.get());
  }
}

void Session::place_outputs(const Binding& binding, const Allocator& allocate, Frame& frame) const {
  for (const Tensor& output : binding.outputs) {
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
    std::shared_ptr<const Executable> executable = planners_[i].find(inputs);
    if (!executable) executable = plan(planners_[i], inputs, budget);
    budget.spend(executable->bytes);
    const Binding& binding = executable->binding;
    const Program& program = binding.program;
    slot.programs.emplace_back(executable, &program);
    arena_bytes = std::max(arena_bytes, program.arena_bytes);
    budget.check(arena_bytes);

    frame.arena.reserve(program.arena_bytes, target_);
    frame.inputs.clear();
    for (const Input& input : inputs) frame.inputs.push_back(input.feed->data);
    frame.outputs.clear();
    if (i + 1 < segments_.size()) {
      place_carried(segments_[i].graph, binding, slot);
      for (const Tensor& output : binding.outputs) carried_bytes += output.extent().end;
    } else {
      place_outputs(binding, allocate, frame);
    }
    if (target_.gpu && !capturing) {
      slot.replayer.run(slot.programs.back(), frame, target_, stream, observer);
    } else {
      frame.run(program, target_, stream, observer, interrupter);
    }
  }
  lease.finish(arena_bytes + carried_bytes);
}

}  // namespace tilework::graph
