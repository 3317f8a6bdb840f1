#include "core/bad_values.h"
#include "core/error.h"
#include "core/shapes.h"
#include "ops/index/indexing_plan.h"

namespace tilework::indexing {
namespace {

class FlattenPlan final : public Plan {
 public:
  explicit FlattenPlan(Flatten problem) : p_(std::move(problem)) {}

  void run(const Call& call) const override {
    const auto* const first = static_cast<const int64_t*>(call.inputs[0]);
    auto* position = static_cast<int64_t*>(call.outputs[0]);
    const int64_t batches =
        product_of(std::span(p_.tuples).first(p_.tuples.size() - 1)) / p_.batch_tuples;
    const int64_t* index = first;
    for (int64_t batch = 0; batch < batches; ++batch) {
      for (int64_t tuple = 0; tuple < p_.batch_tuples; ++tuple) {
        int64_t flat = batch;
        for (const int64_t size : p_.sizes) {
          if (*index < -size || *index >= size) report(index - first, *index, size);
          flat = flat * size + (*index < 0 ? *index + size : *index);
          ++index;
        }
        *position++ = flat;
      }
    }
  }

  bool is_light() const override { return true; }
  std::string describe() const override { return "check and flatten indices"; }

 private:
  [[noreturn]] void report(int64_t at, int64_t value, int64_t size) const {
    Shape position = p_.tuples;
    for (size_t axis = position.size(); axis-- > 0; at /= p_.tuples[axis])
      position[axis] = at % p_.tuples[axis];
    throw Error(Status::kBadParam, bad_index("indices", position, value, size), Fault::kBadIndex);
  }

  Flatten p_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Flatten& problem, const cpu::Machine& /*machine*/) {
  return std::make_unique<FlattenPlan>(problem);
}

}  // namespace tilework::indexing
