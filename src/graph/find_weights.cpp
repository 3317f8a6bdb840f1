// Finds the constants that become weights, and the embedding tables that are tied to one.
#include <atomic>
#include <cstring>

#include "cpu/copy.h"
#include "cpu/threads.h"
#include "graph/constants.h"
#include "graph/passes/passes.h"
#include "graph/session/segments.h"
#include "graph/weight.h"
#include "ops/index/gather_node.h"

namespace tilework::graph {
namespace {

// What the nodes that read a value do with it, besides packing it.
struct Readers {
  bool need_plain_values = false;
  bool gather_rows = false;
  bool multiply_by_it = false, multiply_by_transpose = false;

  bool only_pack() const { return !need_plain_values && !gather_rows; }
};

bool is_large_constant(const Value& value) {
  constexpr int64_t kFewestValues = 4096;
  return value.data && product_of(value.shape.value()) >= kFewestValues;
}

bool transposes_matrix(const Graph& graph, const Node& node) {
  if (!node.is("Transpose")) return false;
  const Value& x = graph.values[node.inputs[0].value()];
  const Shape& perm = node.attributes.integers("perm");
  return is_large_constant(x) && x.shape->size() == 2 && (perm.empty() || perm == Shape{1, 0});
}

bool gathers_rows(const Graph& graph, const Node& node) {
  if (!node.is("Gather")) return false;
  const Value& table = graph.values[node.inputs[0].value()];
  return table.shape &&
         gather::takes_rows(table.type, *table.shape, node.attributes.integer("axis"));
}

// Lowering reads the values of an 8-bit depthwise filter, to subtract its zero points from them.
bool is_quantised_depthwise(const Value& filter) {
  return size_of(filter.type) == 1 && filter.shape && filter.shape->size() > 2 &&
         (*filter.shape)[1] == 1;
}

std::vector<Readers> find_readers(const Graph& graph) {
  const std::vector<bool> while_planning = computed_while_planning(graph);
  std::vector<Readers> all(graph.values.size());
  for (const Node& node : graph.nodes) {
    const bool runs = !while_planning[node.outputs[0]];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!node.inputs[i]) continue;
      Readers& readers = all[*node.inputs[i]];
      if (runs && i == 0 && gathers_rows(graph, node)) {
        readers.gather_rows = true;
      } else if (!runs || !node.port(i).packs ||
                 (!node.is("MatMulNBits") &&
                  is_quantised_depthwise(graph.values[*node.inputs[i]]))) {
        readers.need_plain_values = true;
      } else if (node.is("Gemm") && node.attributes.flag("transpose_b")) {
        readers.multiply_by_transpose = true;
      } else {
        readers.multiply_by_it = true;
      }
    }
  }
  for (const Terminal& output : graph.outputs) all[output.value].need_plain_values = true;
  return all;
}

// Whether `other` has the bits of the matrix `table`, or with `is_transposed` of its transpose.
bool has_same_values(const Value& table, const Value& other, bool is_transposed) {
  const int64_t rows = (*table.shape)[0], columns = (*table.shape)[1], width = size_of(table.type);
  if (other.type != table.type ||
      other.shape != (is_transposed ? Shape{columns, rows} : Shape{rows, columns}))
    return false;
  constexpr int64_t kSide = 64;
  const cpu::CopyKernel copy = cpu::copy_kernel(cpu::Isa::kGeneric, width);
  std::atomic<bool> same = true;
  const auto compare_band = [&](int64_t index, int /*thread*/) {
    const Range band = piece(rows, kSide, index);
    const int64_t pitch = columns * width, start = band.begin * pitch;
    if (!is_transposed) {
      if (same &&
          std::memcmp(table.data.get() + start, other.data.get() + start, band.size() * pitch) != 0)
        same = false;
      return;
    }
    std::array<std::byte, kSide * kSide * sizeof(float)> square;
    for (int64_t column = 0; column < columns && same; column += kSide) {
      const int64_t count = std::min(kSide, columns - column), bytes = count * width;
      copy({square.data(), bytes, width},
           {other.data.get() + (column * rows + band.begin) * width, width, rows * width},
           band.size(), count);
      for (int64_t row = 0; row < band.size(); ++row) {
        if (std::memcmp(table.data.get() + start + row * pitch + column * width,
                        square.data() + row * bytes, bytes) != 0)
          same = false;
      }
    }
  };
  // Unequal matrices nearly always differ at once, which is not worth waking the threads for.
  compare_band(0, 0);
  if (same) cpu::parallel_for(cpu::thread_count(), ceil_div(rows, kSide), compare_band);
  return same;
}

// The weight among `candidates` that has the table's values and is packed as its transpose, if any.
std::shared_ptr<Weight> find_tied_weight(const Graph& graph, const Value& table,
                                         std::span<const ValueId> candidates,
                                         std::span<const Readers> readers) {
  for (const ValueId id : candidates) {
    const Value& other = graph.values[id];
    if (readers[id].multiply_by_transpose && has_same_values(table, other, false))
      return other.weight;
    if (readers[id].multiply_by_it && has_same_values(table, other, true))
      return other.weight->transposed();
  }
  return nullptr;
}

// Gives a weight to each constant that needs no plain values, in the place of its data.
void make_weights(Graph& graph, std::span<const Readers> readers) {
  std::vector<ValueId> weights, tables;
  std::map<std::pair<const void*, int64_t>, std::shared_ptr<Weight>> by_memory;
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    Value& value = graph.values[id];
    if (readers[id].need_plain_values || !is_large_constant(value) || is_borrowed(value.data))
      continue;
    if (readers[id].gather_rows && !readers[id].multiply_by_transpose) {
      tables.push_back(id);
    } else {
      std::shared_ptr<Weight>& same = by_memory[{value.data.get(), value.bytes()}];
      value.weight = same =
          same ? same->viewed_as(value.tensor())
               : std::make_shared<Weight>(value.data, value.tensor(), /*keep=*/false);
      weights.push_back(id);
    }
  }
  // Each table is compared with every weight, so their number is bounded.
  constexpr size_t kMostTables = 64;
  tables.resize(std::min(tables.size(), kMostTables));
  for (const ValueId id : tables)
    graph.values[id].weight = find_tied_weight(graph, graph.values[id], weights, readers);
  for (Value& value : graph.values) {
    if (value.weight) value.data = nullptr;
  }
}

}  // namespace

std::vector<bool> find_transposed_weights(const Graph& graph) {
  std::vector<bool> found(graph.values.size());
  std::vector<Readers> readers;
  for (const Node& node : graph.nodes) {
    if (!transposes_matrix(graph, node)) continue;
    if (readers.empty()) readers = find_readers(graph);
    found[node.outputs[0]] = readers[node.outputs[0]].only_pack();
  }
  return found;
}

void find_weights(Graph& graph) {
  const std::vector<bool> is_transposed = find_transposed_weights(graph);
  std::vector<std::pair<ValueId, ValueId>> transposes;  // the input and output of each
  for (const Node& node : graph.nodes) {
    if (is_transposed[node.outputs[0]])
      transposes.emplace_back(node.inputs[0].value(), node.outputs[0]);
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return is_transposed[node.outputs[0]]; });

  std::vector<Readers> readers = find_readers(graph);
  for (const auto& [x, y] : transposes) {
    readers[x].multiply_by_it |= readers[y].multiply_by_transpose;
    readers[x].multiply_by_transpose |= readers[y].multiply_by_it;
  }
  make_weights(graph, readers);

  for (const auto& [from, to] : transposes) {
    Value &x = graph.values[from], &y = graph.values[to];
    if (x.data) x.data = intern(x.data, x.bytes());
    y.weight =
        x.data ? Weight(x.data, x.tensor(), /*keep=*/true).transposed() : x.weight->transposed();
    y.shape = y.weight->layout().shape;
  }
  for (Node& node : graph.nodes) {
    if (gathers_rows(graph, node) && graph.values[node.inputs[0].value()].weight)
      node.op = &gather::kFromPackedTable;
  }
  remove_dead_nodes(graph);
}

}  // namespace tilework::graph
