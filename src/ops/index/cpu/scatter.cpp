// Updates that may meet are applied by one thread, in order, so that results repeat.
#include <utility>

#include "cpu/index_check.h"
#include "ops/elementwise/functions/arithmetic.h"
#include "ops/index/indexing_plan.h"

namespace tilework::indexing {
namespace {

enum LoopOperand : uint8_t { kY, kUpdates, kIndices };

struct Replace {
  template <class Math, class T>
  static T of(Coefficients /*unused*/, T /*old*/, T update) {
    return update;
  }
};

template <class T, class Function>
class ScatterPlan final : public Plan {
 public:
  ScatterPlan(const Scatter& problem, const cpu::Machine& machine)
      : check_("indices", problem.indices, problem.y.shape[problem.axis], machine),
        size_(problem.y.shape[problem.axis]),
        stride_(problem.y.byte_stride(problem.axis)),
        wide_indices_(problem.indices.type == DataType::kI64) {
    Tensor target{problem.y.type, problem.updates.shape, problem.y.strides};
    target.strides[problem.axis] = 0;
    others_ = Loop::over(std::array<const Tensor*, 3>{&target, &problem.updates, &problem.indices});
    along_ = std::exchange(others_.axes[problem.axis], {});
    others_ = fold(others_);
    run_ = others_.take_innermost();
    const int64_t traffic = saturating_product({problem.updates.elements(), 2, sizeof(T)});
    const int threads = traffic > cpu::kItemBytes ? machine.threads : 1;
    // A run is cut only where there are too few of them for the threads.
    cuts_ = std::clamp<int64_t>(std::min(ceil_div(threads, others_.elements()), run_.size / 256), 1,
                                threads);
    items_ = std::min<int64_t>(threads, others_.elements() * cuts_);
  }

  void run(const Call& call) const override {
    check_.run(call.inputs[0]);
    cpu::parallel_for(static_cast<int>(items_), items_, [&](int64_t item, int /*thread*/) {
      const Range parts = share(others_.elements() * cuts_, items_, item);
      for (int64_t part = parts.begin; part < parts.end; ++part) {
        (this->*(wide_indices_ ? &ScatterPlan::apply<int64_t> : &ScatterPlan::apply<int32_t>))(
            call, Odometer(others_, part / cuts_).offsets(), share(run_.size, cuts_, part % cuts_));
      }
    });
  }

  std::string describe() const override {
    return text("check and scatter, ", cpu::describe_split(items_, static_cast<int>(items_)));
  }

 private:
  template <class Index>
  void apply(const Call& call, const Offsets& at, Range part) const {
    const Offsets across = run_.strides;
    const bool is_row =
        across[kIndices] == 0 && across[kY] == sizeof(T) && across[kUpdates] == sizeof(T);
    for (int64_t step = 0; step < along_.size; ++step) {
      const auto* indices = static_cast<const std::byte*>(call.inputs[0]) + at[kIndices] +
                            step * along_.strides[kIndices];
      const auto* updates = static_cast<const std::byte*>(call.inputs[1]) + at[kUpdates] +
                            step * along_.strides[kUpdates];
      const auto target = [&](int64_t i) {
        const int64_t index = *reinterpret_cast<const Index*>(indices + i * across[kIndices]);
        return reinterpret_cast<T*>(static_cast<std::byte*>(call.outputs[0]) + at[kY] +
                                    i * across[kY] + (index < 0 ? index + size_ : index) * stride_);
      };
      const auto update = [](T& y, const std::byte* with) {
        y = Function::template of<void>({}, y, *reinterpret_cast<const T*>(with));
      };
      if (is_row) {
        T* const row = target(0);
        for (int64_t i = part.begin; i < part.end; ++i) update(row[i], updates + i * sizeof(T));
      } else {
        for (int64_t i = part.begin; i < part.end; ++i)
          update(*target(i), updates + i * across[kUpdates]);
      }
    }
  }

  cpu::IndexCheck check_;
  int64_t size_, stride_;
  bool wide_indices_;
  Loop others_;
  LoopAxis along_, run_;
  int64_t cuts_, items_;
};

template <class T, class Function>
std::unique_ptr<Plan> make(const Scatter& problem, const cpu::Machine& machine) {
  return std::make_unique<ScatterPlan<T, Function>>(problem, machine);
}

// Sums and products of i64 wrap, as those of u64 do.
template <class T, class Wrapping = T>
std::unique_ptr<Plan> plan_reduction(const Scatter& problem, const cpu::Machine& machine) {
  constexpr std::array kByReduction{make<Wrapping, functions::Add>,
                                    make<Wrapping, functions::Multiply>,
                                    make<T, functions::Maximum>, make<T, functions::Minimum>};
  return kByReduction[static_cast<size_t>(problem.reduction) - 1](problem, machine);
}

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Scatter& problem, const cpu::Machine& machine) {
  const DataType type = problem.y.type;
  if (problem.reduction == Reduction::kNone) {
    constexpr std::array kByWidth{make<uint8_t, Replace>, make<uint16_t, Replace>,
                                  make<uint32_t, Replace>, make<uint64_t, Replace>};
    return kByWidth[std::countr_zero(static_cast<uint64_t>(size_of(type)))](problem, machine);
  }
  if (type == DataType::kF32) return plan_reduction<float>(problem, machine);
  if (type == DataType::kF64) return plan_reduction<double>(problem, machine);
  if (type == DataType::kI64) return plan_reduction<int64_t, uint64_t>(problem, machine);
  return plan_reduction<uint64_t>(problem, machine);
}

}  // namespace tilework::indexing
