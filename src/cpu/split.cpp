#include "cpu/split.h"

#include "cpu/cost.h"

namespace tilework::cpu {
namespace {

// Cores that are shared run at uneven speeds, so the others wait for part of the last item.
constexpr double kStraggling = 0.1;

double makespan(const SplitProblem& problem, const Split& split) {
  const int64_t rows = ceil_div(problem.row_units, split.row_blocks);
  const int64_t columns = ceil_div(problem.column_units, split.column_blocks);
  const double item = cost::product(rows, columns, problem.cycles_for_both) +
                      cost::product(rows, problem.cycles_for_row_unit) +
                      cost::product(columns, problem.cycles_for_column_unit) + cost::kItem;
  const int64_t items = problem.copies * split.row_blocks * split.column_blocks;
  return cost::product(ceil_div(items, split.threads), item) +
         (split.threads > 1 ? cost::kWakeTeam + kStraggling * item : 0);
}

}  // namespace

Split choose_split(const SplitProblem& problem, int threads) {
  const Split fewest{ceil_div(problem.row_units, problem.most_row_units),
                     ceil_div(problem.column_units, problem.most_column_units)};
  Split best = fewest;
  double best_time = makespan(problem, best);
  // Beyond a few items for each thread, further cuts of either side gain nothing.
  const int64_t most_cuts = threads > 1 ? 4 * int64_t{threads} : 1;
  const auto next = [](int64_t extra) { return extra + 1 + extra / 32; };
  for (int64_t p = 0; p < most_cuts && fewest.row_blocks + p <= problem.row_units; p = next(p)) {
    for (int64_t c = 0;
         (p + 1) * (c + 1) <= most_cuts && fewest.column_blocks + c <= problem.column_units;
         c = next(c)) {
      const Split split{fewest.row_blocks + p, fewest.column_blocks + c, threads};
      const double time = makespan(problem, split);
      if (time < best_time) {
        best = split;
        best_time = time;
      }
    }
  }
  return best;
}

}  // namespace tilework::cpu
