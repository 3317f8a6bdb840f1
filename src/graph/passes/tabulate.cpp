// An elementwise function of one 8-bit tensor has only 256 values, whatever its nodes.
//
// They are computed with the generic kernels, so that a table is the same on every processor.
#include <cstring>
#include <numeric>

#include "graph/evaluate.h"
#include "graph/passes/passes.h"

namespace tilework::graph {
namespace {

constexpr int64_t kEntries = 256;

class Tabulator {
 public:
  Tabulator(Graph& graph, Budget& budget) : graph_(graph), budget_(budget) {
    std::iota(every_byte_.begin(), every_byte_.end(), 0);
  }

  void visit(Node& node) {
    for (auto& input : node.inputs) {
      if (const auto same = input ? same_as_.find(*input) : same_as_.end(); same != same_as_.end())
        input = same->second;
    }
    const std::optional<ValueId> source = source_of(node);
    if (!source) return;
    const Value table = evaluate_on_tables(node, *source);
    const ValueId result = node.outputs[0];
    tables_[result] = {*source, table};
    if (!is_byte(table)) return;

    const bool changes_nothing = table.type == graph_.values[*source].type &&
                                 std::memcmp(table.data.get(), every_byte_.data(), kEntries) == 0;
    node = {.op = &find_operator(changes_nothing ? "Identity" : "LookUp"),
            .name = node.name,
            .inputs = {source},
            .outputs = {result}};
    if (changes_nothing) {
      same_as_[result] = *source;
    } else {
      node.inputs.emplace_back(graph_.add(table));
    }
  }

 private:
  struct Table {
    ValueId source;
    Value values;  // by the source's bits
  };

  static bool is_byte(const Value& value) {
    return value.type == DataType::kI8 || value.type == DataType::kU8;
  }

  // The 8-bit tensor that is all that the node's result depends on, and has its shape.
  std::optional<ValueId> source_of(const Node& node) const {
    if (!node.op->is_elementwise || node.guard) return std::nullopt;
    std::optional<ValueId> source;
    size_t rank = 0;  // that the constants give the result
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!node.inputs[i]) continue;
      const ValueId id = *node.inputs[i];
      const Value& value = graph_.values[id];
      if (value.data) {
        if (value.tensor().elements() != 1) return std::nullopt;
        if (!node.is("QuantizeLinear") && !node.is("DequantizeLinear"))
          rank = std::max(rank, value.shape->size());
        continue;
      }
      const auto known = tables_.find(id);
      const bool starts = i == 0 && node.is("DequantizeLinear") && is_byte(value);
      if (known == tables_.end() && !starts) return std::nullopt;
      const ValueId own = known != tables_.end() ? known->second.source : id;
      // Only the first input of a conversion or a clip is an operand.
      if (source.value_or(own) != own || (i > 0 && node.inputs.size() > 2)) return std::nullopt;
      source = own;
    }
    return source && rank <= graph_.values[*source].shape.value_or(Shape()).size() ? source
                                                                                   : std::nullopt;
  }

  Value evaluate_on_tables(Node node, ValueId source) {
    Graph alone;
    for (auto& input : node.inputs) {
      if (!input) continue;
      const Value& value = graph_.values[*input];
      if (value.data) {
        input = alone.add({value.type, Shape(), value.data});
      } else if (*input == source) {
        input =
            alone.add_constant(Tensor::make("a table", value.type, {kEntries}), every_byte_.data());
      } else {
        input = alone.add(tables_.at(*input).values);
      }
    }
    node.outputs[0] = alone.add({graph_.values[node.outputs[0]].type, Shape{kEntries}});
    evaluate(alone, node, {.l3_bytes = kSizeLimit}, budget_);
    return alone.values[node.outputs[0]];
  }

  Graph& graph_;
  Budget& budget_;
  std::array<uint8_t, kEntries> every_byte_{};
  std::map<ValueId, Table> tables_;
  std::map<ValueId, ValueId> same_as_;
};

}  // namespace

void tabulate(Graph& graph, Budget& budget) {
  Tabulator tabulator(graph, budget);
  for (Node& node : graph.nodes) tabulator.visit(node);
}

}  // namespace tilework::graph
