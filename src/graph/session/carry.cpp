#include "graph/session/carry.h"

#include "graph/session/segments.h"
#include "ops/attention/gqa_node.h"

namespace tilework::graph {
namespace {

constexpr int kPositionAxis = 2;  // of GroupQueryAttention's caches
constexpr std::array kCachePorts{std::pair(gqa::kPastKeys, gqa::kKeys),
                                 std::pair(gqa::kPastValues, gqa::kValues)};

bool attends_with_cache(const Node& node) {
  return node.is("GroupQueryAttention") && !node.guard && node.inputs[gqa::kPastKeys] &&
         node.inputs[gqa::kPastValues];
}

// For each value, how many of its readers take only its shape.
std::vector<int64_t> count_shape_readers(const Graph& graph) {
  std::vector<int64_t> counts(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] && node.port(i).shape_only) ++counts[*node.inputs[i]];
    }
  }
  return counts;
}

class CacheFinder {
 public:
  CacheFinder(Graph& graph, std::span<const Link> links)
      : graph_(graph), uses_(graph), shape_readers_(count_shape_readers(graph)) {
    for (const auto& [output, input] : links)
      past_of_.emplace(graph.outputs[output].value, graph.inputs[input].value);
    const std::vector<size_t> segment_of = assign_segments(graph);
    const size_t last = std::ranges::max(segment_of);
    for (Node& node : graph.nodes) {
      // Only the last segment writes to the outputs' own memory.
      if (attends_with_cache(node) && segment_of[node.outputs[0]] == last) page(node);
    }
  }

  std::optional<int> axis_of(ValueId present, ValueId past) const {
    const Inferred& shape = graph_.values[past].shape;
    if (!uses_.producer[present] || !shape) return std::nullopt;
    const Node& node = graph_.nodes[*uses_.producer[present]];
    if (node.op == &gqa::kWithPagedCache && present != node.outputs[gqa::kY]) return kPositionAxis;
    if (!node.is("Concat") || node.guard || node.inputs[0] != past) return std::nullopt;
    const int axis =
        resolve_axis(node.attributes.integer("axis"), "x", static_cast<int>(shape->size()));
    return (*shape)[axis] == kUnknown ? std::optional(axis) : std::nullopt;
  }

 private:
  void page(Node& node) {
    const Inferred& keys = graph_.values[node.outputs[gqa::kKeys]].shape;
    if (!keys || keys->back() == kUnknown) return;
    const int64_t size = gqa::padded_size(keys->back());
    const bool keeps_shape = size == keys->back() && !node.attributes.flag("sliding_cache");
    for (const auto& [input, output] : kCachePorts) {
      const ValueId past = *node.inputs[input], present = node.outputs[output];
      const auto is_private = [&](ValueId id) {
        return uses_.readers[id] - (keeps_shape ? shape_readers_[id] : 0) == 1;
      };
      const auto found = past_of_.find(present);
      if (found == past_of_.end() || found->second != past || !is_private(past) ||
          !is_private(present) || graph_.values[past].shape.value()[kPositionAxis] != kUnknown)
        return;
    }
    node.op = &gqa::kWithPagedCache;
    for (const auto& [input, output] : kCachePorts) {
      for (const ValueId id : {*node.inputs[input], node.outputs[output]})
        graph_.values[id].shape.value().back() = size;
    }
  }

  Graph& graph_;
  Uses uses_;
  std::vector<int64_t> shape_readers_;
  std::map<ValueId, ValueId> past_of_;
};

// What the input leaves open, the output may settle. Any other size but the batch starts at 0.
Shape first_shape_of(const Graph& graph, const Terminal& input, const Terminal& output) {
  const Value &past = graph.values[input.value], &present = graph.values[output.value];
  require(past.type == present.type && (past.shape || present.shape), Status::kBadParam, "output ",
          quoted_name(output.name), " is ", present, ", and input ", quoted_name(input.name),
          " is ", past, "; expected one type, and a known rank");
  Shape shape = past.shape ? *past.shape : *present.shape;
  const bool are_alike = present.shape && present.shape->size() == shape.size();
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    int64_t& size = shape[axis];
    const bool grows = output.extends && output.extends->axis == axis;
    if (size == kUnknown && are_alike && !grows) size = (*present.shape)[axis];
    if (size != kUnknown || (axis == 0 && !grows)) continue;
    require(grows || !output.extends, Status::kBadShape, "input ", quoted_name(input.name), " is ",
            past, "; expected the model to settle the size of axis ", axis);
    size = 0;
  }
  return shape;
}

}  // namespace

std::vector<Link> default_links(const Graph& graph) {
  constexpr std::string_view kPresent = "present.";
  std::vector<Link> links;
  for (size_t output = 0; output < graph.outputs.size(); ++output) {
    const std::string& name = graph.outputs[output].name;
    if (!name.starts_with(kPresent)) continue;
    const auto input = std::ranges::find(
        graph.inputs, "past_key_values." + name.substr(kPresent.size()), &Terminal::name);
    if (input != graph.inputs.end())
      links.push_back({output, static_cast<size_t>(input - graph.inputs.begin())});
  }
  require(!links.empty(), Status::kBadParam,
          "the model has no output 'present.X' with an input 'past_key_values.X'; expected the "
          "names of the outputs to carry, each with its input");
  return links;
}

std::vector<Carry> carry_outputs(Graph& graph, std::span<const Link> links) {
  const CacheFinder finder(graph, links);
  std::vector<Carry> carries;
  std::vector<Terminal> outputs;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (std::ranges::count(links, i, &Link::output) == 0) outputs.push_back(graph.outputs[i]);
  }
  for (const Link& link : links) {
    const Terminal& input = graph.inputs[link.input];
    Terminal& output = outputs.emplace_back(graph.outputs[link.output]);
    const std::optional<int> axis = finder.axis_of(output.value, input.value);
    if (axis) output.extends = {input.name, *axis};
    carries.push_back(
        {link.input, graph.values[input.value].type, first_shape_of(graph, input, output), axis});
  }
  graph.outputs = std::move(outputs);
  return carries;
}

std::vector<std::optional<size_t>> find_overwritable_inputs(const Graph& graph) {
  const Uses uses(graph);
  const std::vector<int64_t> shape_readers = count_shape_readers(graph);
  std::vector<std::optional<size_t>> found(graph.outputs.size());
  for (size_t i = 0; i < found.size(); ++i) {
    const ValueId present = graph.outputs[i].value;
    if (!uses.producer[present] || !attends_with_cache(graph.nodes[*uses.producer[present]]))
      continue;
    const Node& node = graph.nodes[*uses.producer[present]];
    for (const auto& [input, output] : kCachePorts) {
      const ValueId past = *node.inputs[input];
      const auto fed = std::ranges::find(graph.inputs, past, &Terminal::value);
      if (node.outputs[output] == present && fed != graph.inputs.end() &&
          uses.readers[past] - shape_readers[past] == 1)
        found[i] = fed - graph.inputs.begin();
    }
  }
  return found;
}

}  // namespace tilework::graph
