#include "graph/session/place_constants.h"

#include <utility>

#include "graph/constants.h"
#include "graph/weight.h"
#include "os/block_cache.h"

namespace tilework::graph {
namespace {

std::shared_ptr<const void> plain_storage(const Value& constant) {
  return constant.weight ? constant.weight->storage() : constant.data;
}

}  // namespace

// Constants of other types and shapes may be borrowed from, or interned at, one address.
const ConstantPlacer::Form* ConstantPlacer::form_of(const Recipe::Step& step,
                                                    const Recipe::Packing& packing) {
  const Tensor& view = packing.view;
  Shape layout(2 + 2 * view.shape.size());
  layout[0] = static_cast<int64_t>(view.type);
  layout[1] = step.operands[packing.input].offset;
  std::ranges::copy(view.strides, std::ranges::copy(view.shape, layout.begin() + 2).out);
  return &*forms_.emplace(std::move(layout), step.plan->packed_input(packing.input)->form).first;
}

ConstantPlacer::Constant& ConstantPlacer::find(const Data& plain) {
  Constant& constant = constants_[plain.get()];
  // Once a constant has gone, another may come to lie at its address.
  if (constant.plain.expired()) constant = {plain};
  return constant;
}

ConstantPlacer::Placed& ConstantPlacer::find(Constant& constant, const Form* form,
                                             int64_t plain_bytes) {
  for (Placed& placed : constant.forms) {
    if (placed.form == form && placed.plain_bytes == plain_bytes) return placed;
  }
  return constant.forms.emplace_back(Placed{form, plain_bytes});
}

int64_t ConstantPlacer::count(std::span<const Use> uses, Budget& budget) {
  ++counts_;
  const int64_t before = budget.spent();
  for (const Use& use : uses) {
    if (use.form == nullptr) continue;
    Constant& constant = find(plain_storage(*use.constant));
    if (std::exchange(constant.counted, counts_) != counts_) constant.replaced_bytes = 0;
    if (std::exchange(find(constant, use.form, 0).counted, counts_) == counts_) continue;
    const PackedInput& packed = *use.step->plan->packed_input(use.packing->input);
    const Tensor& view = use.packing->view;
    if (use.constant->weight && use.constant->weight->is_replaced_by(packed, view)) {
      const int64_t bytes = std::min(view.elements() * size_of(view.type),
                                     use.constant->bytes() - constant.replaced_bytes);
      constant.replaced_bytes += bytes;
      budget.release(bytes);
    }
    at_node(use.label->node, use.label->op, [&] { budget.spend(packed.bytes); });
  }
  return budget.spent() - before;
}

ConstantPlacer::Data ConstantPlacer::find_or_make(const Value& constant, const Form* form,
                                                  const Target& target,
                                                  const std::function<Data()>& make) {
  const Data plain = plain_storage(constant);
  const int64_t plain_bytes = form != nullptr ? 0 : constant.bytes();
  if (Data placed = find(find(plain), form, plain_bytes).data.lock()) return placed;
  // A GPU's memory cannot be compared, so it is shared by what it was made from.
  const auto name = [&] {
    return text(reinterpret_cast<intptr_t>(target.gpu.get()), " ",
                form != nullptr ? text(form->first, form->second) : text(plain_bytes));
  };
  Data made =
      target.gpu ? derive(std::static_pointer_cast<const std::byte>(plain), name(), make) : make();
  find(find(plain), form, plain_bytes).data = made;
  return made;
}

ConstantPlacer::Data ConstantPlacer::on_target(const Value& constant, const Target& target) {
  if (constant.weight) return constant.weight->interned_plain();
  if (!target.gpu) return constant.data;
  return find_or_make(constant, nullptr, target,
                      [&] { return target.upload(constant.data.get(), constant.bytes()); });
}

ConstantPlacer::Data ConstantPlacer::pack(const Use& use, const Target& target) {
  const std::shared_ptr<const Plan>& plan = use.step->plan;
  const size_t index = use.packing->input;
  const Operand view{.tensor = use.packing->view, .offset = use.step->operands[index].offset};
  if (use.constant->weight) return use.constant->weight->pack(plan, index, view);
  const Data plain = on_target(*use.constant, target);
  Bytes made = std::static_pointer_cast<const std::byte>(
      plan->pack_input(index, static_cast<const std::byte*>(plain.get()) + view.offset,
                       target.gpu ? target.gpu->own_stream() : nullptr));
  if (target.gpu) return made;
  return intern(std::move(made), plan->packed_input(index)->bytes);
}

std::shared_ptr<const ConstantPlacer::Placement> ConstantPlacer::place(std::span<const Use> uses,
                                                                       const Target& target,
                                                                       int64_t bytes) {
  const os::BlockCache cache;  // one weight's plain memory becomes the next one's packed form
  if (constants_.size() > sweep_at_) {
    std::erase_if(constants_, [](const auto& entry) { return entry.second.plain.expired(); });
    sweep_at_ = 2 * constants_.size();
  }
  Placement placement{{}, bytes};
  for (const Use& use : uses) {
    Data placed = use.form != nullptr ? find_or_make(*use.constant, use.form, target,
                                                     [&] { return pack(use, target); })
                                      : on_target(*use.constant, target);
    placement.entries.push_back({use.constant, use.form, std::move(placed)});
  }
  return std::make_shared<const Placement>(std::move(placement));
}

bool ConstantPlacer::Placement::serves(std::span<const Use> uses) const {
  return std::ranges::equal(entries, uses, [](const Entry& entry, const Use& use) {
    return entry.constant == use.constant && entry.form == use.form;
  });
}

void ConstantPlacer::Placement::fill_in(std::span<const Use> uses, Program& program) const {
  for (size_t i = 0; i < uses.size(); ++i) {
    Address& address = program.addresses[uses[i].address];
    address.index = program.constants.size();
    if (uses[i].form != nullptr) address.offset = 0;
    program.constants.push_back(entries[i].data.get());
  }
}

}  // namespace tilework::graph
