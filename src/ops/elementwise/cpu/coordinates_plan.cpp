#include "ops/elementwise/coordinates_plan.h"

#include <bit>

#include "core/bad_values.h"
#include "core/error.h"
#include "core/scalar.h"
#include "cpu/map.h"
#include "ops/elementwise/cpu/coordinates_kernels.h"

namespace tilework::coordinates {
namespace {

Divisor prepare(DataType type, uint64_t bits) {
  const __int128 value = BitFields(type).rank(bits);
  const auto magnitude = static_cast<uint64_t>(value < 0 ? -value : value);
  const auto log = static_cast<int>(std::bit_width(magnitude - 1));
  const unsigned __int128 excess = (static_cast<unsigned __int128>(1) << log) - magnitude;
  const auto multiplier = static_cast<uint64_t>((excess << 8 * size_of(type)) / magnitude + 1);
  return {bits, multiplier, std::min(log, 1), std::max(log - 1, 0)};
}

class Divide final : public Plan {
 public:
  Divide(const Problem& problem, const cpu::Machine& machine)
      : type_(problem.x.type),
        width_offset_(problem.width_offset),
        map_({&problem.row, &problem.col, &problem.n, &problem.x}, 3, machine),
        kernel_(TILEWORK_FOR_ISA(machine.isa, kernel)(type_)) {}

  void run(const Call& call) const override {
    const uint64_t width =
        read_bits(type_, static_cast<const std::byte*>(call.inputs[1]) + width_offset_);
    require(width != 0, Status::kBadParam, kZeroWidth);
    const Divisor divisor = prepare(type_, width);
    map_.run({call.outputs[0], call.outputs[1], call.outputs[2], call.inputs[0]}, kernel_,
             &divisor);
  }

  std::string describe() const override {
    return text("divide by a multiplier, ", map_.describe());
  }

 private:
  DataType type_;
  int64_t width_offset_;
  cpu::Map map_;
  cpu::MapKernel kernel_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<Divide>(problem, machine);
}

}  // namespace tilework::coordinates
