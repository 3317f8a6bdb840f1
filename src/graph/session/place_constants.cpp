#include <set>

#include "graph/constants.h"
#include "graph/session/place_constants.h"
#include "graph/weight.h"
#include "os/block_cache.h"

namespace tilework::graph {

void ConstantPlacer::count(const Program& program, Budget& budget) {
  std::set<std::tuple<const void*, int64_t, Shape, std::string_view>> forms;
  std::map<const void*, int64_t> replaced;  // the bytes of each weight
  for (const Step& step : program.steps) {
    for (const PackedInput& packed : step.plan->packed_inputs()) {
      const Operand& input = step.inputs[packed.index].value();
      const Buffer& plain = program.buffers[input.buffer];
      const void* const storage = plain.weight ? plain.weight->storage().get() : plain.data.get();
      if (!forms.emplace(storage, input.offset, input.tensor.strides, packed.form).second) continue;
      if (plain.weight && plain.weight->is_replaced_by(packed, input.tensor)) {
        const int64_t bytes = std::min(input.tensor.elements() * size_of(input.type()),
                                       plain.bytes - replaced[storage]);
        replaced[storage] += bytes;
        budget.release(bytes);
      }
      at_node(step.node, step.op, [&] { budget.spend(packed.bytes); });
    }
  }
}

ConstantPlacer::Data ConstantPlacer::find_or_make(const Buffer& buffer, const Shape& layout,
                                                  const std::string& form, const Target& target,
                                                  const std::function<Data()>& make) {
  const Data plain = buffer.weight ? buffer.weight->storage() : buffer.data;
  Entry& entry = entries_[{plain.get(), layout, form}];
  Data placed = entry.placed.lock();
  // Once a constant has gone, another may come to lie at its address.
  if (!placed || entry.plain.expired()) {
    // A GPU's memory cannot be compared, so it is shared by what it was made from.
    const auto gpu = reinterpret_cast<intptr_t>(target.gpu.get());
    placed = target.gpu ? derive(std::static_pointer_cast<const std::byte>(plain),
                                 text(gpu, " ", layout, form), make)
                        : make();
    entry = {plain, placed};
  }
  return placed;
}

ConstantPlacer::Data ConstantPlacer::on_target(const Buffer& buffer, const Target& target) {
  if (buffer.weight) return buffer.weight->interned_plain();
  if (!target.gpu) return buffer.data;
  return find_or_make(buffer, {buffer.bytes}, "", target, [&] {
    const auto copy = target.allocate(buffer.bytes);
    target.gpu->upload(copy.get(), buffer.data.get(), buffer.bytes, target.gpu->own_stream());
    target.gpu->wait(target.gpu->own_stream());
    return copy;
  });
}

ConstantPlacer::Data ConstantPlacer::pack(const Step& step, size_t index, const Buffer& buffer,
                                          const Target& target) {
  const Operand& input = step.inputs[index].value();
  if (buffer.weight) return buffer.weight->pack(step.plan, index, input);
  const Data plain = on_target(buffer, target);
  Bytes made = std::static_pointer_cast<const std::byte>(
      step.plan->pack_input(index, static_cast<const std::byte*>(plain.get()) + input.offset,
                            target.gpu ? target.gpu->own_stream() : nullptr));
  if (target.gpu) return made;
  return intern(std::move(made), step.plan->packed_input(index)->bytes);
}

void ConstantPlacer::place(Program& program) {
  const os::BlockCache cache;  // one weight's plain memory becomes the next one's packed form
  std::erase_if(entries_, [](const auto& entry) { return entry.second.placed.expired(); });
  const Target& target = program.target;
  for (Step& step : program.steps) {
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      std::optional<Operand>& input = step.inputs[i];
      if (!input || program.buffers[input->buffer].home != Buffer::Home::kConstant) continue;
      const Buffer& plain = program.buffers[input->buffer];
      Data placed;
      if (const PackedInput* packed = step.plan->packed_input(i)) {
        // Constants of other types and shapes may be borrowed from, or interned at, one address.
        const Tensor& view = input->tensor;
        Shape layout{static_cast<int64_t>(view.type), input->offset};
        layout.insert(layout.end(), view.shape.begin(), view.shape.end());
        layout.insert(layout.end(), view.strides.begin(), view.strides.end());
        placed = find_or_make(plain, layout, packed->form, target,
                              [&] { return pack(step, i, plain, target); });
        input->offset = 0;
      } else {
        placed = on_target(plain, target);
      }
      input->buffer = program.buffers.size();
      program.buffers.push_back({.home = Buffer::Home::kConstant, .data = std::move(placed)});
    }
  }
}

}  // namespace tilework::graph
