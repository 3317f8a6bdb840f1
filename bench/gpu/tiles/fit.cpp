#include <bit>
#include <cmath>
#include <functional>
#include <iomanip>
#include <iostream>
#include <map>

#include "cuda/gemm/cost.h"
#include "ops/conv/cuda/gemm_tiling.h"
#include "ops/conv/cuda/hopper/cost.h"
#include "tiles.h"

namespace tiles {
namespace {

using namespace tilework;
using namespace conv2d::on_gpu;

// `Costs` is a struct of doubles.
template <class Costs>
class Model {
 public:
  using Estimate = std::function<double(const Costs&)>;

  void add(const Fields& line, const Estimate& estimate) {
    problems_[line[kLayer] + line[kType] + line[kBatch] + line[kLayout]].push_back(
        {std::stod(line[kNanoseconds]), estimate});
  }

  // By coordinate descent, from the constants that the library has.
  void fit(std::string_view name) const {
    if (problems_.empty()) return;
    auto values = std::bit_cast<std::array<double, sizeof(Costs) / sizeof(double)>>(Costs{});
    double lowest = error({});
    for (int round = 0; round < 150; ++round) {
      const double step = 1 + 0.5 * std::pow(0.5, round % 6);
      for (double& value : values) {
        for (const double factor : {step, 1 / step}) {
          value *= factor;
          const double trial = error(std::bit_cast<Costs>(values));
          trial < lowest - 1e-6 ? lowest = trial : value /= factor;
        }
      }
    }
    std::cout << std::setprecision(3) << name << ", in the order of the struct:";
    for (const double value : values) std::cout << ' ' << value;
    std::cout << "\n  off by a factor of " << std::exp(std::sqrt(lowest)) << "; its choices take "
              << regret(std::bit_cast<Costs>(values)) << " times the best, and today's "
              << regret({}) << '\n';
  }

 private:
  struct Sample {
    double time;
    Estimate estimate;
  };

  // Only the order within a problem decides a choice, so an error that its tilings share counts
  // less, as do the slow tilings.
  double error(const Costs& costs) const {
    double total = 0;
    for (const auto& [problem, samples] : problems_) {
      const double best = std::ranges::min(samples, {}, &Sample::time).time;
      double weights = 0, sum = 0, squares = 0;
      for (const auto& [time, estimate] : samples) {
        const double weight = best * best / (time * time), miss = std::log(estimate(costs) / time);
        weights += weight;
        sum += weight * miss;
        squares += weight * miss * miss;
      }
      total += (squares - 0.8 * sum * sum / weights) / weights;
    }
    return total / static_cast<double>(problems_.size());
  }

  double regret(const Costs& costs) const {
    double sum = 0;
    for (const auto& [problem, samples] : problems_) {
      const auto estimated = [&](const Sample& sample) { return sample.estimate(costs); };
      sum += std::log(std::ranges::min(samples, {}, estimated).time /
                      std::ranges::min(samples, {}, &Sample::time).time);
    }
    return std::exp(sum / static_cast<double>(problems_.size()));
  }

  std::map<std::string, std::vector<Sample>> problems_;
};

}  // namespace

void fit() {
  Model<hopper::Costs> wgmma;
  Model<gemm::Costs> mma;
  for (std::string text; std::getline(std::cin, text);) {
    const Fields line = split(text, ';');
    if (std::isnan(std::stod(line.at(kNanoseconds)))) continue;
    const Geometry g(
        problem_of(line[kLayer], line[kType], std::stoll(line[kBatch]), line[kLayout]));
    const int multiprocessors = std::stoi(line[kMultiprocessors]);
    const std::string& name = line.at(kTiling);
    if (name.starts_with("gemm")) {
      const int steps = Terms(g).steps();
      const size_t at = line.at(kPlan).find("split in ");
      gemm::Tiling tiling = choose_tiling(g, multiprocessors, name);
      tiling.split(steps, at == std::string::npos ? 1 : std::stoi(line[kPlan].substr(at + 9)));
      mma.add(line, [=](const gemm::Costs& costs) {
        return estimate(extent_of(g), tiling, multiprocessors, costs);
      });
    } else if (const auto product = hopper::Product::of(g)) {
      for (const hopper::Tiling& tiling : tilings_of(g, *product, false, multiprocessors)) {
        if (tiling.name() != name) continue;
        wgmma.add(line, [=](const hopper::Costs& costs) {
          return estimate(g, *product, tiling, multiprocessors, costs);
        });
      }
    }
  }
  wgmma.fit("hopper::Costs");
  mma.fit("gemm::Costs");
}

}  // namespace tiles
