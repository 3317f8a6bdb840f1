// Nodes go to numbered stages, each to the earliest that it can: even ones are Tilework's and odd
// ones ONNX Runtime's. No edge leads to an earlier stage, so an even stage can be one node.
#include "partition.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <unordered_map>

namespace provider {
namespace {

// Nothing if Tilework supports the part.
std::optional<std::string> objection_to(const Part& part, const Names& enforced) {
  try {
    load(part, enforced, /*with_weights=*/false);
    return std::nullopt;
  } catch (const Failure& failure) {
    // A list of what is unsupported has a heading, and then "what: where" on each line.
    std::string message = failure.what();
    const size_t line = message.find("\n  ");
    if (line == std::string::npos) return message;
    return "Tilework lacks " + message.substr(line + 3, message.find(": ", line) - line - 3);
  }
}

std::optional<std::string> objection_to(const OrtNode* node, const OrtGraph* graph,
                                        const Names& enforced) {
  Part part{graph, {node}, reads_of(node), outputs_of(node)};
  std::erase(part.outputs, nullptr);
  return objection_to(part, enforced);
}

// Without one of these, a part that is not the whole model would save less than it costs to enter.
bool is_heavy(const OrtNode* node) {
  const std::string_view op = get(ort->Node_GetOperatorType, node);
  constexpr std::array kWords{"Conv", "MatMul", "Gemm", "Einsum", "Attention", "LSTM",
                              "GRU",  "RNN",    "DFT",  "STFT",   "NonMax",    "RoiAlign"};
  return get(ort->Node_GetNumSubgraphs, node) > 0 ||
         std::ranges::any_of(
             kWords, [&](const char* word) { return op.find(word) != std::string_view::npos; });
}

// ONNX Runtime maps weights that are in another file, so rows that are never gathered take no
// memory.
bool gathers_from_file(const OrtNode* node) {
  constexpr size_t kFewestElements = size_t{1} << 22;
  if (std::string_view(get(ort->Node_GetOperatorType, node)) != "Gather") return false;
  const OrtValueInfo* table = inputs_of(node)[0];
  return is_constant(table) && place_in_file(table) &&
         get(ort->GetTensorShapeElementCount, tensor_info_of(table)) >= kFewestElements &&
         get(ort->ValueInfo_GetValueNumConsumers, table) == 1;
}

class Partitioner {
 public:
  Partitioner(const OrtGraph* graph, const Names& enforced) : graph_(graph), enforced_(enforced) {
    for (const OrtNode* node : list(ort->Graph_GetNumNodes, ort->Graph_GetNodes, graph)) {
      Entry& entry = entries_.emplace_back(Entry{node, reads_of(node)});
      if (gathers_from_file(node)) entry.objection = "its table can stay in the file";
      for (const OrtValueInfo* value : entry.reads) {
        if (const auto maker = makers_.find(name_of(value)); maker != makers_.end()) {
          entry.sources.push_back(maker->second);
          readers_[maker->first].push_back(entries_.size() - 1);
        }
      }
      for (const OrtValueInfo* value : outputs_of(node)) {
        if (value != nullptr) makers_[name_of(value)] = entries_.size() - 1;
      }
    }
  }

  // Most models are supported whole, so single nodes are tried only after a part has failed.
  Partition run() {
    for (bool has_tried_nodes = false;;) {
      assign_stages();
      std::map<int, std::vector<size_t>> stages;
      for (size_t i = 0; i < entries_.size(); ++i) {
        if (!entries_[i].objection) stages[entries_[i].stage].push_back(i);
      }
      Partition result;
      for (const auto& [stage, members] : stages) {
        std::optional<Part> part = part_of(members);
        if (!part) break;
        if (const auto objection = objection_to(*part, enforced_)) {
          has_tried_nodes ? leave(members, *objection) : try_each_node();
          has_tried_nodes = true;
          break;
        }
        result.parts.push_back(std::move(*part));
      }
      if (result.parts.size() < stages.size()) continue;
      result.report = report(result.parts);
      return result;
    }
  }

 private:
  struct Entry {
    const OrtNode* node;
    Values reads;
    std::vector<size_t> sources;  // the nodes that make them
    std::optional<std::string> objection;
    int stage = 0;
  };

  void try_each_node() {
    for (Entry& entry : entries_) {
      if (!entry.objection) entry.objection = objection_to(entry.node, graph_, enforced_);
    }
  }

  void leave(std::span<const size_t> members, const std::string& objection) {
    for (const size_t i : members) entries_[i].objection = objection;
  }

  // What is computed from constants alone, as a dequantised weight is, stays beside its first
  // reader. What is too light to be a part joins a later one, if it can.
  void assign_stages() {
    std::vector<bool> is_fixed(entries_.size());
    std::set<int> heavy_stages;
    for (size_t i = 0; i < entries_.size(); ++i) {
      Entry& entry = entries_[i];
      entry.stage = 0;
      for (const size_t source : entry.sources)
        entry.stage = std::max(entry.stage, entries_[source].stage);
      if ((entry.stage % 2 == 1) != entry.objection.has_value()) ++entry.stage;
      if (is_heavy(entry.node)) heavy_stages.insert(entry.stage);
      is_fixed[i] =
          !entry.objection &&
          std::ranges::count_if(entry.reads, is_constant) +
                  std::ranges::count_if(entry.sources, [&](size_t s) { return is_fixed[s]; }) ==
              std::ssize(entry.reads);
    }
    std::vector<int> first_reader(entries_.size(), INT32_MAX);
    for (size_t i = entries_.size(); i-- > 0;) {
      Entry& entry = entries_[i];
      if (is_fixed[i] && first_reader[i] != INT32_MAX) {
        entry.stage = first_reader[i];
        if (entry.stage % 2 == 1) entry.objection = "it only prepares a constant for ONNX Runtime";
      } else if (!entry.objection && !heavy_stages.contains(entry.stage) &&
                 first_reader[i] % 2 == 0) {
        entry.stage = first_reader[i];
      }
      for (const size_t source : entry.sources)
        first_reader[source] = std::min(first_reader[source], entry.stage);
    }
  }

  // Nothing if some of the nodes have had to be left.
  std::optional<Part> part_of(const std::vector<size_t>& members) {
    const auto is_outside = [&](size_t i) { return !std::ranges::binary_search(members, i); };
    Part part{graph_};
    Names seen;
    bool is_closed = true;
    for (const size_t i : members) {
      const auto add = [&](const OrtValueInfo* value, Values& side) {
        if (!can_cross(value)) {
          entries_[i].objection =
              "a string, a sequence or a type under 8 bits would pass between the two";
          is_closed = false;
        }
        if (seen.insert(name_of(value)).second) side.push_back(value);
      };
      part.nodes.push_back(entries_[i].node);
      for (const OrtValueInfo* value : entries_[i].reads) {
        const auto maker = makers_.find(name_of(value));
        if (!is_constant(value) && (maker == makers_.end() || is_outside(maker->second)))
          add(value, part.inputs);
      }
      for (const OrtValueInfo* value : outputs_of(entries_[i].node)) {
        if (value != nullptr && (get(ort->ValueInfo_IsGraphOutput, value) ||
                                 std::ranges::any_of(readers_[name_of(value)], is_outside)))
          add(value, part.outputs);
      }
    }
    if (!is_closed) return std::nullopt;
    const bool is_whole =
        members.size() == entries_.size() && get(ort->Graph_GetParentNode, graph_) == nullptr;
    if (!part.outputs.empty() && (is_whole || std::ranges::any_of(part.nodes, is_heavy)))
      return part;
    leave(members, "it has too little work around it to be worth a part");
    return std::nullopt;
  }

  std::string report(const std::vector<Part>& parts) const {
    size_t ours = 0;
    for (const Part& part : parts) ours += part.nodes.size();
    std::string text = "Tilework runs " + std::to_string(ours) + " of the " +
                       std::to_string(entries_.size()) + " nodes of graph '" +
                       get(ort->Graph_GetName, graph_) + "', in " + std::to_string(parts.size()) +
                       (parts.size() == 1 ? " part" : " parts");
    for (const Entry& entry : entries_) {
      if (!entry.objection) continue;
      text += std::string("\n  ONNX Runtime runs ") + get(ort->Node_GetOperatorType, entry.node) +
              " '" + get(ort->Node_GetName, entry.node) + "': " + *entry.objection;
    }
    return text;
  }

  const OrtGraph* graph_;
  const Names& enforced_;
  std::vector<Entry> entries_;  // each after its sources
  std::unordered_map<std::string_view, size_t> makers_;
  std::unordered_map<std::string_view, std::vector<size_t>> readers_;
};

}  // namespace

Partition partition(const OrtGraph* graph, const Names& enforced) {
  // ONNX Runtime offers a subgraph before the node that owns it, which is better taken whole.
  if (const OrtNode* owner = get(ort->Graph_GetParentNode, graph)) {
    if (!objection_to(owner, graph, {})) return {};
  }
  return Partitioner(graph, enforced).run();
}

}  // namespace provider
