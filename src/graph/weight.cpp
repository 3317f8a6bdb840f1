#include "graph/weight.h"

#include <atomic>
#include <cstring>
#include <utility>

#include "core/workspace.h"
#include "graph/constants.h"
#include "graph/passes/passes.h"
#include "graph/session/segments.h"

namespace tilework::graph {
namespace {

constexpr int kPositionBits = 30;
constexpr int64_t kMostValues = int64_t{1} << kPositionBits;
constexpr int64_t kFewestValues = 4096;

bool may_be_weight(const Value& value) {
  if (!value.data || !kFloats.contains(value.type)) return false;
  const int64_t count = product_of(value.shape.value());
  return count >= kFewestValues && count <= kMostValues;
}

bool transposes_matrix(const Graph& graph, const Node& node) {
  if (!node.is("Transpose")) return false;
  const Value& x = graph.values[node.inputs[0].value()];
  const Shape& perm = node.attributes.integers("perm");
  return may_be_weight(x) && x.shape->size() == 2 && (perm.empty() || perm == Shape{1, 0});
}

// For each value, whether all its readers pack it, and run only when the session does.
std::vector<bool> find_only_packed(const Graph& graph) {
  const std::vector<bool> while_planning = computed_while_planning(graph);
  std::vector<bool> only_packed(graph.values.size(), true);
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] && (!node.port(i).packs || while_planning[node.outputs[0]]))
        only_packed[*node.inputs[i]] = false;
    }
  }
  for (const Terminal& output : graph.outputs) only_packed[output.value] = false;
  return only_packed;
}

}  // namespace

// Packing a label for each position shows where the values went, so no layout needs an inverse.
// Labels are normal floats, which packing leaves as they are. Those of 16 bits are too few, so each
// round of packing tells one digit of the positions.
template <class Bits>
Bytes Weight::unpack() const {
  constexpr int kDigitBits = 8 * sizeof(Bits) - 2;
  constexpr int64_t kBase = int64_t{1} << kDigitBits, kFirstLabel = kBase / 2;
  constexpr int64_t kInWord = 4 / sizeof(Bits);
  const auto bits_of = [](const void* data) { return static_cast<const Bits*>(data); };
  const int64_t count = layout_.elements();
  const auto plain = allocate_lines(layout_.extent().end);
  auto* const values = reinterpret_cast<Bits*>(plain.get());

  std::map<int64_t, std::vector<std::shared_ptr<const void>>> digits;  // of each part
  for (int shift = 0; shift < kPositionBits && (count - 1) >> shift > 0; shift += kDigitBits) {
    for (int64_t i = 0; i < count; ++i)
      values[i] = static_cast<Bits>(kFirstLabel + (i >> shift) % kBase);
    for (const auto& [offset, part] : parts_)
      digits[offset].push_back(part.plan->pack_input(part.index, plain.get() + offset, nullptr));
  }
  int64_t found = 0;
  for (const auto& [offset, part] : parts_) {
    const auto& labels = digits[offset];
    const Range words = part.plan->packed_input(part.index)->verbatim;
    for (int64_t at = words.begin * kInWord; at < words.end * kInWord; ++at) {
      if (bits_of(labels[0].get())[at] == 0) continue;
      int64_t position = 0;
      for (size_t digit = labels.size(); digit-- > 0;)
        position = position * kBase + bits_of(labels[digit].get())[at] - kFirstLabel;
      require(position >= 0 && position < count, Status::kExecutionFailed,
              "a packed weight has a value that packing changed");
      values[position] = bits_of(part.data.get())[at];
      ++found;
    }
  }
  require(found == count, Status::kExecutionFailed, "a packed weight has ", found,
          " values; expected ", count);
  return plain;
}

Bytes Weight::plain() {
  if (!plain_) {
    plain_ = size_of(layout_.type) == 2 ? unpack<uint16_t>() : unpack<uint32_t>();
    parts_.clear();
  }
  return plain_;
}

Bytes Weight::interned_plain() { return plain_ = intern(plain(), layout_.extent().end); }

Bytes Weight::add_packed(Packed packed, const Tensor& view, int64_t offset) {
  const PackedInput& form = *packed.plan->packed_input(packed.index);
  if (kept_ || form.verbatim.empty()) {
    interned_plain();
    return intern(std::move(packed.data), form.bytes);
  }
  // A copy into pages that exist is several times as fast as the next weight's getting fresh ones.
  const bool moves_in = view.elements() == layout_.elements() && !view.may_overlap_itself() &&
                        form.bytes <= layout_.extent().end && plain_.use_count() == 1 &&
                        !is_interned(plain_);
  if (std::exchange(view_, view) != view) parts_.clear();
  Bytes& data = (parts_[offset] = std::move(packed)).data;
  if (moves_in) {
    std::atomic_thread_fence(std::memory_order_acquire);  // after the other owners' last reads
    std::memcpy(const_cast<std::byte*>(plain_.get()), data.get(), form.bytes);
    data = std::exchange(plain_, nullptr);
  } else if (is_covered()) {
    plain_ = nullptr;
  }
  return data = intern(data, form.bytes);
}

// Whether the parts are the slices of one tensor, which has each value once.
bool Weight::is_covered() const {
  const int64_t parts = std::ssize(parts_);
  if (parts * view_.elements() != layout_.elements()) return false;
  const int64_t step = parts_.rbegin()->first / std::max<int64_t>(parts - 1, 1);
  for (int64_t i = 0; i < parts; ++i) {
    if (!parts_.contains(i * step)) return false;
  }
  Tensor whole = view_;
  whole.shape.push_back(parts);
  whole.strides.push_back(step / size_of(layout_.type));
  return !whole.may_overlap_itself();
}

std::vector<bool> find_transposed_weights(const Graph& graph) {
  std::vector<bool> found(graph.values.size()), only_packed;
  for (const Node& node : graph.nodes) {
    if (!transposes_matrix(graph, node)) continue;
    if (only_packed.empty()) only_packed = find_only_packed(graph);
    found[node.outputs[0]] = only_packed[node.outputs[0]];
  }
  return found;
}

void find_weights(Graph& graph) {
  const std::vector<bool> transposed = find_transposed_weights(graph);
  const std::vector<bool> only_packed = find_only_packed(graph);
  const Uses uses(graph);
  for (const Node& node : graph.nodes) {
    if (!transposed[node.outputs[0]]) continue;
    Value &x = graph.values[node.inputs[0].value()], &y = graph.values[node.outputs[0]];
    const bool keep = is_borrowed(x.data) || uses.readers[*node.inputs[0]] > 1;
    if (keep) x.data = intern(x.data, x.bytes());
    const Shape& shape = x.shape.value();
    Tensor layout = Tensor::make("a weight", x.type, {shape[1], shape[0]}, {1, shape[1]});
    y.shape = layout.shape;
    y.weight = std::make_shared<Weight>(x.data, std::move(layout), keep);
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return transposed[node.outputs[0]]; });
  remove_dead_nodes(graph);

  for (ValueId id = 0; id < graph.values.size(); ++id) {
    Value& value = graph.values[id];
    if (only_packed[id] && may_be_weight(value) && !is_borrowed(value.data)) {
      value.weight = std::make_shared<Weight>(std::exchange(value.data, nullptr), value.tensor(),
                                              /*keep=*/false);
    }
  }
}

}  // namespace tilework::graph
