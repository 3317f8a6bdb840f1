#include "graph/session/segments.h"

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
        ids_(segments_.size()) {}

  std::vector<Segment> cut() && {
    for (size_t i = 0; i < whole_.inputs.size(); ++i) {
      origins_[whole_.inputs[i].value] = {whole_.inputs[i].name, std::nullopt, i};
      import(0, whole_.inputs[i].value);
    }
    for (Node node : whole_.nodes) {
      const size_t segment = segment_of_[node.outputs[0]];
      for (auto& input : node.inputs) {
        if (input) input = import(segment, *input);
      }
      if (node.guard) node.guard = import(segment, *node.guard);
      for (ValueId& output : node.outputs) output = copy(segment, output);
      segments_[segment].graph.nodes.push_back(std::move(node));
    }
    for (const auto& [name, value, extends] : whole_.outputs)
      segments_.back().graph.outputs.push_back(
          {name, import(segments_.size() - 1, value), extends});
    connect();
    return std::move(segments_);
  }

 private:
  // An input of the whole graph, or an output of a segment.
  struct Origin {
    std::string name;
    std::optional<size_t> segment;
    size_t position;
  };

  ValueId copy(size_t segment, ValueId id) {
    return ids_[segment][id] = segments_[segment].graph.add(whole_.values[id]);
  }

  // The value within a segment that reads it.
  ValueId import(size_t segment, ValueId id) {
    if (const auto found = ids_[segment].find(id); found != ids_[segment].end())
      return found->second;
    const ValueId local = copy(segment, id);
    if (whole_.values[id].is_stored()) return local;
    if (!origins_.contains(id)) {
      const size_t maker = segment_of_[id];
      std::vector<Terminal>& outputs = segments_[maker].graph.outputs;
      origins_[id] = {whole_.nodes[uses_.producer[id].value()].name, maker, outputs.size()};
      outputs.push_back({origins_[id].name, ids_[maker].at(id)});
    }
    segments_[segment].graph.inputs.push_back({origins_[id].name, local});
    segments_[segment].sources.push_back(id);  // until connect()
    return local;
  }

  void connect() {
    std::vector<size_t> first_output{whole_.inputs.size()};
    for (Segment& segment : segments_) {
      first_output.push_back(first_output.back() + segment.graph.outputs.size());
      segment.graph.feeds_segment = &segment != &segments_.back();
      for (size_t& source : segment.sources) {
        const Origin& origin = origins_.at(source);
        source = origin.position + (origin.segment ? first_output[*origin.segment] : 0);
      }
      const std::vector<bool> needed = needed_to_plan(segment.graph);
      for (const Terminal& input : segment.graph.inputs)
        segment.decides_shape.push_back(needed[input.value]);
    }
  }

  const Graph& whole_;
  Uses uses_;
  std::vector<size_t> segment_of_;
  std::vector<Segment> segments_;
  std::vector<std::unordered_map<ValueId, ValueId>> ids_;  // in each segment, of the whole's values
  std::unordered_map<ValueId, Origin> origins_;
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
    bool all = !stays_quantised(graph, node);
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
  std::vector<bool> is_run(graph.values.size());  // it is a result of running that segment
  for (const Node& node : graph.nodes) {
    const auto earliest = [&](ValueId id, bool by_value) {
      return segment_of[id] + (by_value && is_run[id] ? 1 : 0);
    };
    size_t segment = node.guard ? earliest(*node.guard, true) : 0;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (const auto& input = node.inputs[i])
        segment = std::max(segment, earliest(*input, node.port(i).by_value));
    }
    for (const ValueId output : node.outputs) {
      segment_of[output] = segment;
      is_run[output] = !while_planning[output];
    }
  }
  return segment_of;
}

std::vector<Segment> cut_into_segments(const Graph& graph) { return Cutter(graph).cut(); }

}  // namespace tilework::graph
