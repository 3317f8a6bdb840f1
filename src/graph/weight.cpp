#include "graph/weight.h"

#include <atomic>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/workspace.h"
#include "graph/segments.h"

namespace tilework::graph {
namespace {

// The bits of 1.0f and of the finite floats above it.
constexpr uint32_t kFirstLabel = std::bit_cast<uint32_t>(1.0f);
constexpr int64_t kMostValues = int64_t{1} << 30;
constexpr int64_t kFewestValues = 4096;

}  // namespace

Bytes Weight::plain() {
  if (!plain_) {
    plain_ = unpack();
    parts_.clear();
  }
  return plain_;
}

Weight::Data Weight::leave_to(Packed packed, const Tensor& view, int64_t offset) {
  const PackedInput& form = *packed.plan->packed_input(packed.index);
  if (form.verbatim.empty()) return packed.data;
  if (std::exchange(view_, view) != view) parts_.clear();
  Data& data = (parts_[offset] = std::move(packed)).data;
  if (!is_covered()) return data;
  // A copy into pages that exist is several times as fast as the next weight's getting fresh ones.
  if (parts_.size() == 1 && plain_.use_count() == 1 && form.bytes <= count_ * 4) {
    std::atomic_thread_fence(std::memory_order_acquire);  // after the other owners' last reads
    std::memcpy(const_cast<std::byte*>(plain_.get()), data.get(), form.bytes);
    data = plain_;
  }
  plain_ = nullptr;
  return data;
}

// Whether the parts are the slices of one tensor, which has each value once.
bool Weight::is_covered() const {
  const int64_t parts = std::ssize(parts_);
  if (parts * view_.elements() != count_) return false;
  const int64_t step = parts_.rbegin()->first / std::max<int64_t>(parts - 1, 1);
  for (int64_t i = 0; i < parts; ++i) {
    if (!parts_.contains(i * step)) return false;
  }
  Tensor whole = view_;
  whole.shape.push_back(parts);
  whole.strides.push_back(step / 4);
  return !whole.may_overlap_itself();
}

// Packing a label for each position shows where the values went, so no layout needs an inverse.
Bytes Weight::unpack() const {
  const auto plain = allocate_lines(count_ * 4);
  auto* const values = reinterpret_cast<uint32_t*>(plain.get());
  std::iota(values, values + count_, kFirstLabel);
  int64_t found = 0;
  for (const auto& [offset, part] : parts_) {
    const auto labels = part.plan->pack_input(part.index, plain.get() + offset, nullptr);
    const Range words = part.plan->packed_input(part.index)->verbatim;
    for (int64_t word = words.begin; word < words.end; ++word) {
      const uint32_t label = static_cast<const uint32_t*>(labels.get())[word];
      if (label == 0) continue;
      values[label - kFirstLabel] = static_cast<const uint32_t*>(part.data.get())[word];
      ++found;
    }
  }
  require(found == count_, Status::kExecutionFailed, "a packed weight has ", found,
          " values; expected ", count_);
  return plain;
}

void find_weights(Graph& graph) {
  const Uses uses(graph);
  const std::vector<bool> while_planning = computed_while_planning(graph);
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const std::optional<ValueId>& input = node.inputs[i];
      if (!input || !node.port(i).packs || uses.readers[*input] > 1) continue;
      Value& value = graph.values[*input];
      if (!value.data || value.type != DataType::kF32 || while_planning[node.outputs[0]]) continue;
      const int64_t count = value.tensor().elements();
      if (count >= kFewestValues && count <= kMostValues)
        value.weight = std::make_shared<Weight>(std::exchange(value.data, nullptr), count);
    }
  }
}

}  // namespace tilework::graph
