// Mostly for zero points, while a session is made. Codes are multiplied without being widened.
#include "ops/blocks/blocks_plan.h"

namespace tilework::blocks {
namespace {

class UnpackBits final : public Plan {
 public:
  explicit UnpackBits(const Unpacking& problem) : p_(problem) {}

  void run(const Call& call) const override {
    const auto* const from = static_cast<const uint8_t*>(call.inputs[0]);
    auto* const to = static_cast<uint8_t*>(call.outputs[0]);
    const int64_t count = p_.count, bits = p_.bits;
    const int mask = (1 << bits) - 1, sign = p_.is_signed ? 1 << (bits - 1) : 0;
    for (int64_t i = 0, bit = 0; i < count; ++i, bit += bits)
      to[i] = static_cast<uint8_t>(((from[bit >> 3] >> (bit & 7) & mask) ^ sign) - sign);
  }

  std::string describe() const override { return text("unpack values of ", p_.bits, " bits"); }

 private:
  Unpacking p_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Unpacking& problem, const cpu::Machine& /*machine*/) {
  return std::make_unique<UnpackBits>(problem);
}

}  // namespace tilework::blocks
