#include "ops/reduce/reduce_plan.h"

#include "core/scalar.h"
#include "ops/reduce/cuda/reduce_kernels.cuh"
#include "ops/reduce/cuda/reducers.cuh"

namespace tilework::reduce {
namespace {

using namespace cuda;

template <class Reducer>
class Reduction final : public Plan {
 public:
  Reduction(const Problem& problem, const Reducer& reducer, const Gpu& gpu)
      : split_(problem, gpu.multiprocessors),
        parameters_{.reducer = reducer,
                    .team_bits = split_.team_bits,
                    .finish_bits = split_.finish_bits,
                    .results = split_.along_rows ? 1 : kCount,
                    .tasks = ceil_div(split_.items, kThreads >> split_.team_bits) * split_.chunks,
                    .chunk_terms = split_.chunk_terms,
                    .chunks = Divisor<int64_t>(split_.chunks),
                    .kept = {problem.kept, split_.along_rows ? 1 : kCount},
                    .reduced = {problem.reduced, split_.along_rows ? kCount : 1}},
        blocks_(grid_for(parameters_.tasks, gpu)),
        reduce_(split_.along_rows ? reduce_kernel<Reducer, true> : reduce_kernel<Reducer, false>,
                gpu.id, kThreads, kThreads * kTotalBytes) {
    if (split_.chunks > 1)
      finish_ = {finish_kernel<Reducer>, gpu.id, kThreads, kThreads * kTotalBytes};
  }

  void run(const Call& call) const override {
    Parameters<Reducer> parameters = parameters_;
    parameters.src = static_cast<const std::byte*>(call.inputs[0]);
    parameters.dst = static_cast<std::byte*>(call.outputs[0]);
    if (finish_) parameters.partials = reinterpret_cast<typename Reducer::Total*>(call.workspace);
    reduce_.launch(blocks_, parameters, call.stream);
    if (finish_)
      finish_.launch(ceil_div(results() << split_.finish_bits, kThreads), parameters, call.stream);
  }

  int64_t workspace_bytes() const override {
    return finish_ ? results() * split_.chunks * kTotalBytes : 0;
  }

  std::string describe() const override {
    return text(split_.along_rows ? "reduce along rows" : "reduce down columns",
                ", cuda, teams of ", 1 << split_.team_bits,
                finish_ ? text(" on ", split_.chunks, " chunks") : "", ", ",
                describe_grid(blocks_, kThreads));
  }

 private:
  static constexpr int kCount = kPackCount<typename Reducer::Element>;
  static constexpr int kTotalBytes = sizeof(typename Reducer::Total);

  int64_t results() const { return split_.items * parameters_.results; }

  Split split_;
  Parameters<Reducer> parameters_;
  int64_t blocks_;
  Kernel<Parameters<Reducer>> reduce_, finish_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  const uint64_t nothing = result_of_nothing(problem);
  const int64_t terms = problem.reduced.elements();
  if (problem.kept.elements() == 0 || terms == 0) return plan_fill(problem.dst, nothing, gpu);

  const auto plan = [&]<class Reducer>(const Reducer& reducer) -> std::unique_ptr<Plan> {
    return std::make_unique<Reduction<Reducer>>(problem, reducer, gpu);
  };
  const Kind kind = problem.kind;
  const bool orders = kind == Kind::kMax || kind == Kind::kMin;
  // Any byte of a bool may be set, so a minimum starts from all ones.
  const bool all_ones = problem.dst.type == DataType::kBool && kind == Kind::kMin;
  return with_number(problem.dst.type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      using U = std::make_unsigned_t<T>;
      if (orders) return plan(IntegerExtreme<U>{from_bits<U>(all_ones ? 0xff : nothing)});
      return kind == Kind::kSum ? plan(WrappingSum<U>{}) : plan(IntegerMean<T>{{}, terms});
    } else {
      if (orders)
        return plan(FloatExtreme<T>{from_bits<T>(nothing), kind == Kind::kMax ? 1.0f : -1.0f});
      return plan(FloatSum<T>{{}, kind == Kind::kSum ? 1 : static_cast<double>(terms)});
    }
  });
}

}  // namespace tilework::reduce
