#include "ops/conv/cpu/algorithm.h"

#include "cpu/cost.h"
#include "cpu/threads.h"

namespace tilework::conv2d {

void Algorithm::set_schedule(Schedule schedule) {
  schedule_ = std::move(schedule);
  schedule_.pack_first &= !layer_.packed;
  filter_ = {.index = kFilter,
             .form = text(layer_.filter_name, ", ", schedule_.name, ", ", schedule_.packing),
             .bytes = round_up(schedule_.packed_bytes, 4),
             .unpacks = layer_.keeps_every_tap};
  scratches_ = workspace_.reserve<std::byte>({layer_.machine.threads, scratch_.bytes()});
  if (schedule_.pack_first) packed_ = workspace_.reserve<std::byte>({filter_.bytes});
}

int64_t Algorithm::workspace_bytes() const { return workspace_.bytes(); }

double Algorithm::operations() const {
  return cpu::cost::product(2, layer_.batch, layer_.pixels(), layer_.groups, layer_.outputs,
                            layer_.inputs, layer_.taps());
}

std::string Algorithm::describe() const {
  return text(schedule_.name, ", ", cpu::name_of(layer_.machine.isa), ", ", describe_tiling(), ", ",
              cpu::describe_split(schedule_.items, schedule_.threads));
}

int Algorithm::packing_threads() const {
  constexpr int64_t kBytesWorthThreads = 65536;
  return filter_.bytes > kBytesWorthThreads ? layer_.machine.threads : 1;
}

void Algorithm::pack_all(const std::byte* filter, std::byte* packed, std::byte* scratch) const {
  cpu::parallel_for(packing_threads(), schedule_.pack_items, [&](int64_t item, int thread) {
    pack(filter + layer_.filter_offset, item, packed, scratch + thread * scratch_.bytes());
  });
}

std::shared_ptr<const void> Algorithm::pack_input(size_t /*index*/, const void* filter,
                                                  void* /*stream*/) const {
  Reservation reservation;
  reservation.reserve<std::byte>({filter_.bytes});
  auto packed = allocate_lines(reservation.bytes());
  std::fill(packed.get() + schedule_.packed_bytes, packed.get() + filter_.bytes, std::byte{0});
  const auto workspace = allocate_lines(workspace_bytes());
  pack_all(static_cast<const std::byte*>(filter), packed.get(), scratches_.in(workspace.get()));
  return packed;
}

void Algorithm::unpack_input(size_t /*index*/, const void* packed, void* filter) const {
  cpu::parallel_for(packing_threads(), schedule_.pack_items, [&](int64_t item, int /*thread*/) {
    unpack(static_cast<const std::byte*>(packed), item,
           static_cast<std::byte*>(filter) + layer_.filter_offset);
  });
}

void Algorithm::run(const Call& call) const {
  if (schedule_.items == 0) return;
  const auto input = [&](Input index) { return static_cast<const std::byte*>(call.inputs[index]); };
  std::byte* const scratch = scratches_.in(call.workspace);
  Operands operands{.x = input(kX),
                    .filter = nullptr,
                    .packed = nullptr,
                    .bias = input(kBias),
                    .factor = static_cast<const float*>(call.inputs[kFactor]),
                    .residual = input(kResidual),
                    .y = static_cast<std::byte*>(call.outputs[0])};
  if (layer_.packed) {
    operands.packed = input(kFilter);
  } else {
    operands.filter = input(kFilter) + layer_.filter_offset;
  }
  if (schedule_.pack_first) {
    pack_all(input(kFilter), packed_.in(call.workspace), scratch);
    operands.packed = packed_.in(call.workspace);
  }
  for (int thread = 0; thread < schedule_.threads; ++thread)
    *last_input_.in(scratch + thread * scratch_.bytes()) = {-1};
  cpu::parallel_for(schedule_.threads, schedule_.items, [&](int64_t item, int thread) {
    compute(operands, item, scratch + thread * scratch_.bytes());
  });
}

}  // namespace tilework::conv2d
