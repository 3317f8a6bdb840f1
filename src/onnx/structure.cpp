#include "onnx/structure.h"

#include <unordered_map>
#include <unordered_set>

#include "onnx/errors.h"
#include "onnx/tensors.h"

namespace tilework::onnx {
namespace {

// NOLINTBEGIN(misc-no-recursion): to kDeepestNesting

// Measures each function once, however often it is called.
class Measurer {
 public:
  struct Size {
    int64_t nodes = 0, items = 0;
    int depth = 0;  // of what is nested in it
  };

  Measurer(const ModelProto& model, int64_t memory_limit)
      : model_(model), memory_limit_(memory_limit) {}

  Size measure(const GraphProto& graph, int depth) {
    require_depth(depth);
    for (const TensorProto& tensor : graph.initializers) count(tensor);
    Size size{.items = std::ssize(graph.initializers) + std::ssize(graph.inputs) +
                       std::ssize(graph.outputs)};
    for (const NodeProto& node : graph.nodes) {
      add(size, {1, std::ssize(node.inputs) + std::ssize(node.outputs), -1});
      for (const AttributeProto& attribute : node.attributes)
        add(size, measure(attribute, depth + 1));
      if (const FunctionProto* function = model_.function_of(node))
        add(size, measure(*function, depth + 1));
    }
    return size;
  }

 private:
  static void require_depth(int depth) {
    require_valid(depth <= kDeepestNesting,
                  "functions call themselves, or are nested with subgraphs more than ",
                  kDeepestNesting, " deep, which is the limit");
  }

  static void add(Size& size, const Size& part) {
    size = {size.nodes + part.nodes, size.items + part.items, std::max(size.depth, part.depth + 1)};
    require_valid(size.nodes <= kMostNodes && size.items <= kMostItems,
                  "with its functions inlined, the model has more than ", kMostNodes, " nodes, or ",
                  kMostItems, " names and attributes, which is the limit");
  }

  Size measure(const AttributeProto& attribute, int depth) {
    if (attribute.tensor) count(*attribute.tensor);
    Size size{.items = 1 + std::ssize(attribute.ints) + std::ssize(attribute.floats)};
    for (const GraphProto& subgraph : attribute.graphs) add(size, measure(subgraph, depth));
    --size.depth;  // an attribute is no level of its own
    return size;
  }

  Size measure(const FunctionProto& function, int depth) {
    if (!sizes_.contains(&function)) {
      Size size = measure(function.body, depth);
      for (const AttributeProto& attribute : function.defaults)
        add(size, measure(attribute, depth + 1));
      sizes_[&function] = size;
    }
    require_depth(depth + sizes_[&function].depth);
    return sizes_[&function];
  }

  void count(const TensorProto& tensor) {
    bytes_ += bytes_of(tensor);
    if (tensor.values) bytes_ += bytes_of(*tensor.values) + bytes_of(*tensor.indices);
    require(bytes_ <= memory_limit_, Status::kNoMemory, "the model's tensors take at least ",
            bytes_, " bytes; expected at most the memory limit of ", memory_limit_);
  }

  const ModelProto& model_;
  int64_t memory_limit_, bytes_ = 0;
  std::map<const FunctionProto*, Size> sizes_;
};

constexpr size_t kGiven = SIZE_MAX;  // in the place of a node, for an input or an initializer
using Makers = std::unordered_map<std::string_view, size_t>;

Makers find_makers(const GraphProto& graph) {
  Makers makers;
  for (const ValueInfoProto& input : graph.inputs) makers[input.name] = kGiven;
  for (const TensorProto& tensor : graph.initializers) makers[tensor.name] = kGiven;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string_view name : graph.nodes[index].outputs) {
      if (!name.empty() && !makers.emplace(name, index).second)
        fail(Status::kBadParam, "node ", Named{name_of_node(graph, index)}, " makes ", Named{name},
             " a second time");
    }
  }
  return makers;
}

// Its inputs, and what its subgraphs take from outside themselves.
Names names_read(const NodeProto& node) {
  Names names = node.inputs;
  for (const AttributeProto& attribute : node.attributes) {
    for (const GraphProto& subgraph : attribute.graphs) {
      const Makers own = find_makers(subgraph);
      const auto note = [&](std::string_view name) {
        if (!own.contains(name)) names.push_back(name);
      };
      for (const NodeProto& inner : subgraph.nodes) std::ranges::for_each(names_read(inner), note);
      for (const ValueInfoProto& output : subgraph.outputs) note(output.name);
    }
  }
  std::erase(names, "");
  return names;
}

void prune_graph(GraphProto& graph) {
  const Makers makers = find_makers(graph);
  std::unordered_set<std::string_view> needed;
  std::vector<bool> is_live(graph.nodes.size());
  Names pending;
  for (const ValueInfoProto& output : graph.outputs) pending.push_back(output.name);
  while (!pending.empty()) {
    const auto maker = makers.find(pending.back());
    needed.insert(pending.back());
    pending.pop_back();
    if (maker == makers.end() || maker->second == kGiven || is_live[maker->second]) continue;
    is_live[maker->second] = true;
    NodeProto& node = graph.nodes[maker->second];
    for (AttributeProto& attribute : node.attributes)
      std::ranges::for_each(attribute.graphs, prune_graph);
    std::ranges::copy(names_read(node), std::back_inserter(pending));
  }
  std::erase_if(graph.nodes, [&](const NodeProto& node) { return !is_live[node.position]; });
  std::erase_if(graph.initializers,
                [&](const TensorProto& tensor) { return !needed.contains(tensor.name); });
}
// NOLINTEND(misc-no-recursion)

// Each node of `path` needs the next, and the last needs `again`, which is among them.
[[noreturn]] void refuse_cycle(const GraphProto& graph, const std::vector<size_t>& path,
                               size_t again) {
  constexpr size_t kMostShown = 10;
  std::string names = text(Named{name_of_node(graph, again)});
  for (size_t back = 1; back < kMostShown; ++back) {
    const size_t node = path[path.size() - back];
    names += text(" -> ", Named{name_of_node(graph, node)});
    if (node == again) break;
  }
  fail(Status::kBadParam, "the model has a cycle through the nodes ", names);
}

}  // namespace

void prune(ModelProto& model) {
  prune_graph(model.graph);
  for (auto& [key, function] : model.functions) prune_graph(function.body);
}

void check_size(const ModelProto& model, int64_t memory_limit) {
  Measurer(model, memory_limit).measure(model.graph, 0);
}

std::string name_of_node(const GraphProto& graph, size_t index) {
  constexpr size_t kLongest = 1000;  // every step of the node has a copy
  const NodeProto& node = graph.nodes[index];
  const std::string_view given = node.name.empty() ? node.op : node.name;
  size_t size = std::min(given.size(), kLongest);
  while (size > 0 && size < given.size() && (given[size] & 0xc0) == 0x80)
    --size;  // within a UTF-8 character
  return text(given.substr(0, size), node.name.empty() ? text("_", node.position) : "");
}

std::vector<size_t> order_nodes(const GraphProto& graph,
                                const std::function<bool(std::string_view)>& is_outside) {
  const Makers makers = find_makers(graph);
  std::vector<std::vector<size_t>> needs(graph.nodes.size());
  for (size_t index = 0; index < needs.size(); ++index) {
    for (const std::string_view name : names_read(graph.nodes[index])) {
      const auto maker = makers.find(name);
      if (maker == makers.end() && !is_outside(name))
        fail(Status::kBadParam, "node ", Named{name_of_node(graph, index)}, " reads ", Named{name},
             ", which nothing makes");
      if (maker != makers.end() && maker->second != kGiven) needs[index].push_back(maker->second);
    }
  }
  // Depth first, with a stack of our own.
  enum class Mark : uint8_t { kNew, kOnPath, kPlaced };
  std::vector<Mark> marks(needs.size());
  std::vector<size_t> order, path;
  for (size_t start = 0; start < needs.size(); ++start) {
    if (marks[start] == Mark::kNew) path.push_back(start);
    while (!path.empty()) {
      const size_t node = path.back();
      marks[node] = needs[node].empty() ? Mark::kPlaced : Mark::kOnPath;
      if (needs[node].empty()) {
        order.push_back(node);
        path.pop_back();
        continue;
      }
      const size_t needed = needs[node].back();
      needs[node].pop_back();
      if (marks[needed] == Mark::kOnPath) refuse_cycle(graph, path, needed);
      if (marks[needed] == Mark::kNew) path.push_back(needed);
    }
  }
  return order;
}

}  // namespace tilework::onnx
