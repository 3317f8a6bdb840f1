#include "graph/weight.h"

#include "core/fold.h"
#include "core/workspace.h"
#include "graph/constants.h"

namespace tilework::graph {

struct Weight::Forms {
  // What `plan` made of one view of a weight, as its input `index`.
  struct PackedView {
    std::shared_ptr<const Plan> plan;
    size_t index;
    Tensor tensor;
    int64_t offset;
    Bytes data;
  };

  bool cover(const Tensor& weight) const;

  Bytes plain;                     // null while the packed views cover the weight
  std::vector<PackedView> packed;  // the latest form of each view since `plain` was made
};

// Whether the views together have every element of a weight. It is enough that each repeats one
// pattern at a common period through the whole weight, as the planes of a 3-D filter and the phases
// of a transposed one do, and that the patterns fill a period. Other views are not recognised.
bool Weight::Forms::cover(const Tensor& weight) const {
  const int64_t width = size_of(weight.type);
  std::vector<bool> filled;
  for (const PackedView& view : packed) {
    Loop pattern = fold(Loop::over(std::array{&view.tensor}));
    if (pattern.axes.empty()) return false;
    const int64_t period = pattern.axes[0].strides[0] / width;
    if (filled.empty()) filled.resize(period);
    if (period != std::ssize(filled) || period * pattern.axes[0].size != weight.elements())
      return false;
    pattern.axes.erase(pattern.axes.begin());
    Odometer element(pattern, 0);
    for (int64_t left = pattern.elements(); left > 0; --left, element.advance()) {
      const int64_t place = (view.offset + element.offsets()[0]) / width;
      if (place >= period) return false;
      filled[place] = true;
    }
  }
  return std::ranges::count(filled, false) == 0;
}

Weight::Weight(Bytes plain, Tensor layout, bool keep)
    : layout_(std::move(layout)),
      kept_(keep ? plain : nullptr),
      forms_(std::make_shared<Forms>(Forms{.plain = std::move(plain)})) {}

std::shared_ptr<Weight> Weight::transposed() const {
  auto other = std::make_shared<Weight>(*this);
  std::ranges::reverse(other->layout_.shape);
  std::ranges::reverse(other->layout_.strides);
  return other;
}

std::shared_ptr<Weight> Weight::viewed_as(Tensor layout) const {
  auto other = std::make_shared<Weight>(*this);
  other->layout_ = std::move(layout);
  return other;
}

std::shared_ptr<const void> Weight::storage() const {
  if (kept_) return kept_;
  return forms_;
}

bool Weight::is_replaced_by(const PackedInput& form, const Tensor& view) const {
  return !kept_ && form.unpacks && view.elements() > 0 && !view.may_overlap_itself();
}

const Bytes& Weight::plain() {
  if (!forms_->plain) {
    const auto values = allocate_lines(layout_.extent().end);
    for (const Forms::PackedView& view : forms_->packed)
      view.plan->unpack_input(view.index, view.data.get(), values.get() + view.offset);
    *forms_ = {.plain = values};
  }
  return forms_->plain;
}

Bytes Weight::interned_plain() { return forms_->plain = intern(plain(), layout_.extent().end); }

Bytes Weight::pack(const std::shared_ptr<const Plan>& plan, size_t index, const Operand& view) {
  const PackedInput& form = *plan->packed_input(index);
  // A window that lies wholly in the padding has an empty view, which is not worth unpacking for.
  const bool is_empty = view.tensor.elements() == 0;
  const std::byte* const values = is_empty ? nullptr : plain().get() + view.offset;
  Bytes data =
      intern(std::static_pointer_cast<const std::byte>(plan->pack_input(index, values, nullptr)),
             form.bytes);
  if (!is_replaced_by(form, view.tensor)) {
    // The plain values must stay, so other sessions may as well share them.
    if (!is_empty) interned_plain();
    return data;
  }
  std::vector<Forms::PackedView>& packed = forms_->packed;
  const bool is_whole = view.tensor.elements() == layout_.elements();
  std::erase_if(packed, [&](const Forms::PackedView& other) {
    return is_whole || (other.offset == view.offset && other.tensor == view.tensor);
  });
  packed.push_back({plan, index, view.tensor, view.offset, data});
  if (is_whole || forms_->cover(layout_)) forms_->plain = nullptr;
  return data;
}

}  // namespace tilework::graph
