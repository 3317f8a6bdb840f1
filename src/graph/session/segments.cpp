#include "graph/session/segments.h"

#include <numeric>
#include <unordered_map>

#include "graph/passes/passes.h"

namespace tilework::graph {
namespace {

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
    if (node.guard) needed[*node.guard] = true;
  }
  return needed;
}

class Cutter {
 public:
  explicit Cutter(const Graph& whole)
      : whole_(whole),
        uses_(whole),
        segment_of_(assign_segments(whole)),
        segments_(std::ranges::max(segment_of_) + 1),
        ids_(segments_.size()),
        group_sizes_(1 + 2 * segments_.size()) {}

  std::vector<Segment> cut() && {
    const bool is_dynamic = whole_.is_dynamic();
    for (size_t i = 0; i < whole_.inputs.size(); ++i) {
      origins_[whole_.inputs[i].value] = {whole_.inputs[i].name, 0, i};
      if (!is_dynamic) import(0, whole_.inputs[i].value);
    }
    for (const Node& node : whole_.nodes) node.op->is_dynamic ? add_task(node) : add_node(node);
    Segment& last = segments_.back();
    for (const Terminal& output : whole_.outputs) {
      if (whole_.values[output.value].kind != Kind::kTensor) continue;
      const ValueId local = import(segments_.size() - 1, output.value);
      last.graph.outputs.emplace_back(output).value = local;
    }
    connect();
    return std::move(segments_);
  }

 private:
  // The run's values come in groups: the inputs, and then two for each segment.
  struct Origin {
    std::string name;
    size_t group, position;
  };
  static size_t group_of_tasks(size_t segment) { return 1 + 2 * segment; }
  static size_t group_of_outputs(size_t segment) { return 2 + 2 * segment; }

  void add_node(Node node) {
    const size_t segment = segment_of_[node.outputs[0]];
    for (auto& input : node.inputs) {
      if (input) input = import(segment, *input);
    }
    if (node.guard) node.guard = import(segment, *node.guard);
    for (ValueId& output : node.outputs) output = copy(segment, output);
    segments_[segment].graph.nodes.push_back(std::move(node));
  }

  void add_task(const Node& node) {
    const auto source_of = [&](std::optional<ValueId> id) -> Task::Source {
      if (!id) return {};
      if (whole_.values[*id].data) return {.constant = whole_.values[*id]};
      publish(*id);
      return {id};  // until connect()
    };
    Task task{{node.name, node.op->name(), origin_of(node.name, node.op->name())}, node.procedure};
    for (const auto& input : node.inputs) task.inputs.push_back(source_of(input));
    if (node.guard) task.guard = source_of(node.guard);
    const size_t group = group_of_tasks(segment_of_[node.outputs[0]]);
    for (const ValueId id : node.outputs) {
      origins_[id] = {node.name, group, group_sizes_[group]++};
      task.outputs.push_back(whole_.values[id]);
    }
    segments_[segment_of_[node.outputs[0]]].tasks.push_back(std::move(task));
  }

  ValueId copy(size_t segment, ValueId id) {
    return ids_[segment][id] = segments_[segment].graph.add(whole_.values[id]);
  }

  // Makes it one of the run's values.
  void publish(ValueId id) {
    if (origins_.contains(id)) return;
    const size_t maker = segment_of_[id], group = group_of_outputs(maker);
    origins_[id] = {whole_.nodes[uses_.producer[id].value()].name, group, group_sizes_[group]++};
    segments_[maker].graph.outputs.push_back({origins_[id].name, ids_[maker].at(id)});
  }

  // The value within a segment that reads it.
  ValueId import(size_t segment, ValueId id) {
    if (const auto found = ids_[segment].find(id); found != ids_[segment].end())
      return found->second;
    const ValueId local = copy(segment, id);
    if (whole_.values[id].is_stored()) return local;
    publish(id);
    segments_[segment].graph.inputs.push_back({origins_[id].name, local});
    segments_[segment].sources.push_back(id);  // until connect()
    return local;
  }

  void connect() {
    group_sizes_[0] = whole_.inputs.size();
    std::vector<size_t> starts(group_sizes_.size());
    std::exclusive_scan(group_sizes_.begin(), group_sizes_.end(), starts.begin(), size_t{0});
    const auto position_of = [&](ValueId id) {
      return starts[origins_.at(id).group] + origins_.at(id).position;
    };
    const auto locate = [&](Task::Source& source) {
      if (source.position) source.position = position_of(*source.position);
    };
    for (Segment& segment : segments_) {
      segment.graph.feeds_segment = &segment != &segments_.back();
      for (size_t& source : segment.sources) source = position_of(source);
      for (Task& task : segment.tasks) {
        std::ranges::for_each(task.inputs, locate);
        if (task.guard) locate(*task.guard);
      }
      const std::vector<bool> needed = needed_to_plan(segment.graph);
      for (const Terminal& input : segment.graph.inputs)
        segment.decides_shape.push_back(needed[input.value]);
    }
    size_t next_tensor = starts.back();
    for (const Terminal& output : whole_.outputs) {
      const bool is_tensor = whole_.values[output.value].kind == Kind::kTensor;
      segments_.back().results.push_back(is_tensor ? next_tensor++ : position_of(output.value));
    }
  }

  const Graph& whole_;
  Uses uses_;
  std::vector<size_t> segment_of_;
  std::vector<Segment> segments_;
  std::vector<std::unordered_map<ValueId, ValueId>> ids_;  // in each segment, of the whole's values
  std::unordered_map<ValueId, Origin> origins_;
  std::vector<size_t> group_sizes_;
};

}  // namespace

void expand_measured_nodes(Graph& graph) {
  std::vector<Node> nodes;
  for (Node& node : graph.nodes) {
    if (const auto [measure, write] = node.op->measured; measure != nullptr) {
      Node first{.op = measure,
                 .name = node.name,
                 .inputs = node.inputs,
                 .attributes = node.attributes,
                 .guard = node.guard};
      for (Value& output : at_node(node.name, node.op->name(), [&] { return graph.infer(first); }))
        first.outputs.push_back(graph.add(std::move(output)));
      node.op = write;
      node.inputs.assign(first.outputs.begin(), first.outputs.end());
      nodes.push_back(std::move(first));
    }
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
}

std::vector<bool> computed_while_planning(const Graph& graph, std::vector<bool> given) {
  std::vector<bool> computed = std::move(given);
  computed.resize(graph.values.size());
  for (const Node& node : graph.nodes) {
    bool all = !node.op->is_dynamic && !stays_quantised(graph, node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const std::optional<ValueId>& input = node.inputs[i];
      all &= !input || node.port(i).shape_only || graph.values[*input].data || computed[*input];
    }
    for (const ValueId output : node.outputs) computed[output] = all;
  }
  return computed;
}

std::vector<size_t> assign_segments(const Graph& graph) {
  const std::vector<bool> while_planning = computed_while_planning(graph);
  std::vector<size_t> segment_of(graph.values.size());
  std::vector<bool> is_made(graph.values.size());  // by that segment, and not before it starts
  for (const Node& node : graph.nodes) {
    const auto earliest = [&](ValueId id, bool by_value) {
      const bool waits = node.op->is_dynamic || (by_value && !while_planning[id]);
      return segment_of[id] + (waits && is_made[id] ? 1 : 0);
    };
    size_t segment = node.guard ? earliest(*node.guard, true) : 0;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (const auto& input = node.inputs[i])
        segment = std::max(segment, earliest(*input, node.port(i).by_value));
    }
    for (const ValueId output : node.outputs) {
      segment_of[output] = segment;
      is_made[output] = !node.op->is_dynamic;
    }
  }
  return segment_of;
}

std::vector<Segment> cut_into_segments(const Graph& graph) { return Cutter(graph).cut(); }

}  // namespace tilework::graph
