// Weights of 4 and 8 bits in blocks. A product or a lookup takes a DequantizeLinear's operands as
// they lie, so no weight is copied here.
#include <cstring>

#include "core/scalar.h"
#include "core/workspace.h"
#include "graph/passes/passes.h"
#include "ops/activation.h"
#include "ops/blocks/blocks_plan.h"

namespace tilework::graph {
namespace {

class Recogniser {
 public:
  explicit Recogniser(Graph& graph) : graph_(graph), uses_(graph) {}

  std::optional<Node> replacement(const Node& node) {
    if (node.is("Gather")) return lookup(node);
    if (node.is("MatMul")) return node.inputs[3] ? std::nullopt : product(node, false);
    const bool is_linear = node.is("Gemm") && !node.attributes.flag("transpose_a") &&
                           node.attributes.number("alpha") == 1;
    return is_linear ? product(node, node.attributes.flag("transpose_b")) : std::nullopt;
  }

 private:
  const Node* producer(ValueId id, std::string_view op) const {
    if (id >= uses_.producer.size() || !uses_.producer[id]) return nullptr;
    const Node& node = graph_.nodes[*uses_.producer[id]];
    return node.is(op) && !node.guard ? &node : nullptr;
  }

  ValueId reshaped(ValueId id, DataType type, Shape shape) {
    return graph_.add({type, std::move(shape), graph_.values[id].data});
  }

  // `op` with the weight that `w` is dequantised from, whose sums run along `depth_axis`.
  std::optional<Node> with_weight(const Node& root, std::string_view op, ValueId first, ValueId w,
                                  int depth_axis) {
    const Node* const dequantise = producer(w, "DequantizeLinear");
    if (dequantise == nullptr) return std::nullopt;
    const std::optional<ValueId> zeros = dequantise->inputs[2];
    const ValueId scales = dequantise->inputs[1].value();
    const Value x = graph_.values[dequantise->inputs[0].value()];
    const Node* const unpack = producer(*dequantise->inputs[0], "UnpackBits");
    const ValueId codes = (unpack != nullptr ? unpack : dequantise)->inputs[0].value();
    const int64_t bits = unpack != nullptr ? unpack->attributes.integer("bits") : 8;
    if (!graph_.values[codes].data || !graph_.values[scales].data ||
        (zeros && !graph_.values[*zeros].data) || size_of(x.type) != 1 || !x.known() ||
        x.shape->size() != 2 || bits < 4 || x.shape->back() * bits % 8 != 0 ||
        product_of(*graph_.values[scales].shape) == 1)
      return std::nullopt;

    // One scale for each column is a block of the whole depth.
    const int64_t depth = (*x.shape)[depth_axis],
                  given = dequantise->attributes.integer("block_size");
    const int axis = resolve_axis(dequantise->attributes.integer("axis"), "x", 2);
    const int64_t block_size = given == 0 || given >= depth ? round_up(depth, 32) : given;
    if ((axis == depth_axis) != (given > 0) || block_size % 16 != 0) return std::nullopt;
    Shape terms = *x.shape;
    terms[depth_axis] = ceil_div(depth, block_size);

    Node node{.op = &find_operator(op), .name = root.name, .outputs = root.outputs};
    node.inputs = {
        first, reshaped(codes, DataType::kU8, {x.shape->front(), x.shape->back() * bits / 8}),
        reshaped(scales, graph_.values[scales].type, terms), zero_points(zeros, x.type, terms)};
    node.inputs.resize(node.op->prototype->inputs.size());
    node.attributes = attributes_of(*node.op, {{"depth", depth},
                                               {"bits", bits},
                                               {"block_size", block_size},
                                               {"signed", x.type == DataType::kI8 ? 1 : 0},
                                               {"transposed", 1 - depth_axis}});
    return node;
  }

  // DequantizeLinear's default is 0, which is the centre only of signed codes.
  std::optional<ValueId> zero_points(std::optional<ValueId> given, DataType type,
                                     const Shape& shape) {
    const int64_t count = product_of(shape);
    if (type == DataType::kI8 &&
        (!given || std::ranges::count(std::span(graph_.values[*given].data.get(), count),
                                      std::byte{0}) == count))
      return std::nullopt;
    if (given) return reshaped(*given, type, shape);
    const auto zeros = allocate_lines(count);
    std::memset(zeros.get(), 0, count);
    return graph_.add({type, shape, zeros});
  }

  std::optional<Node> product(const Node& root, bool transposed) {
    ValueId w = root.inputs[1].value();
    if (const Node* const turn = producer(w, "Transpose")) {
      const Shape& perm = turn->attributes.integers("perm");
      if (!perm.empty() && perm != Shape{1, 0}) return std::nullopt;
      w = turn->inputs[0].value();
      transposed = !transposed;
    }
    const Inferred shape = graph_.values[w].shape;
    const std::optional<ValueId> bias = root.inputs[2];
    if (!shape || shape->size() != 2 ||
        (bias && graph_.values[*bias].shape != Shape{(*shape)[transposed ? 0 : 1]}))
      return std::nullopt;
    std::optional<Node> node =
        with_weight(root, "MatMulNBits", root.inputs[0].value(), w, transposed ? 1 : 0);
    if (!node) return std::nullopt;
    node->inputs[blocks::kBias] = bias;
    write_activation(node->attributes, read_activation(root.attributes));
    return node;
  }

  std::optional<Node> lookup(const Node& root) {
    const int64_t axis = root.attributes.integer("axis");
    const ValueId table = root.inputs[0].value();
    if (axis != 0 && axis != -2) return std::nullopt;
    std::optional<Node> node =
        with_weight(root, "GatherBlockQuantized", root.inputs[1].value(), table, 1);
    if (node) {
      node->attributes.replace(
          "to", std::string(kNumPyNames[static_cast<size_t>(graph_.values[table].type)]));
    }
    return node;
  }

  Graph& graph_;
  Uses uses_;
};

// Nothing unless bf16 or f16 holds every value exactly.
std::optional<Value> in_16_bits(const Value& scales) {
  const std::span values(reinterpret_cast<const uint32_t*>(scales.data.get()),
                         product_of(*scales.shape));
  uint32_t any = 0;
  for (const uint32_t bits : values) any |= bits;
  if ((any & 0x1fff) != 0) return std::nullopt;
  const auto data = allocate_lines(scales.bytes() / 2);
  auto* const narrow = reinterpret_cast<uint16_t*>(data.get());
  if ((any & 0xffff) == 0) {
    std::ranges::transform(values, narrow, [](uint32_t bits) { return bits >> 16; });
    return Value{DataType::kBF16, scales.shape, data};
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const double value = std::bit_cast<float>(values[i]);
    narrow[i] = to_bits(DataType::kF16, value);
    if (read_float(DataType::kF16, narrow + i) != value) return std::nullopt;
  }
  return Value{DataType::kF16, scales.shape, data};
}

// Checkpoints have 16 bits, so their scales mostly do too. That is a tenth less to read.
void narrow_scales(Graph& graph) {
  std::map<std::pair<const void*, Shape>, std::optional<ValueId>> narrowed;
  for (Node& node : graph.nodes) {
    if (!node.is("MatMulNBits") && !node.is("GatherBlockQuantized")) continue;
    std::optional<ValueId>& id = node.inputs[blocks::kScales];
    const Value scales = graph.values[id.value()];
    if (!scales.data || scales.type != DataType::kF32) continue;
    const auto [entry, is_new] = narrowed.try_emplace({scales.data.get(), *scales.shape});
    if (is_new) {
      if (std::optional<Value> narrow = in_16_bits(scales))
        entry->second = graph.add(std::move(*narrow));
    }
    if (entry->second) id = entry->second;
  }
}

}  // namespace

std::vector<bool> find_packed_codes(const Graph& graph) {
  std::vector<bool> is_dequantised(graph.values.size()), found(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (stays_quantised(graph, node)) is_dequantised[node.inputs[0].value()] = true;
  }
  for (const Node& node : graph.nodes)
    found[node.outputs[0]] = is_dequantised[node.outputs[0]] && node.is("UnpackBits");
  return found;
}

void recognise_blocks(Graph& graph) {
  Recogniser recogniser(graph);
  for (Node& node : graph.nodes) {
    if (node.guard) continue;
    if (std::optional<Node> made = recogniser.replacement(node)) node = std::move(*made);
  }
  narrow_scales(graph);
}

}  // namespace tilework::graph
