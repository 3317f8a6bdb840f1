// GridSample's coordinates, as pixels and weights. A coordinate that is NaN gives NaN.
#include <cmath>

#include "cpu/threads.h"
#include "ops/image/resample_plan.h"

namespace tilework::resample {
namespace {

constexpr int64_t kItemPositions = 1024;
constexpr size_t kMostTaps = 64;  // a cubic on three axes

struct Tap {
  int64_t index;
  float weight;
};

class GridTapsPlan final : public Plan {
 public:
  GridTapsPlan(GridTaps problem, const cpu::Machine& machine)
      : p_(std::move(problem)),
        items_(ceil_div(p_.samples * p_.positions, kItemPositions)),
        threads_(items_ > 1 ? machine.threads : 1) {}

  void run(const Call& call) const override {
    cpu::parallel_for(threads_, items_, [&](int64_t item, int /*thread*/) {
      const Range points = piece(p_.samples * p_.positions, kItemPositions, item);
      for (int64_t point = points.begin; point < points.end; ++point) locate(call, point);
    });
  }

  std::string describe() const override {
    return text("locate taps, ", cpu::describe_split(items_, threads_));
  }

 private:
  // Negative for a zero.
  int64_t within(int64_t pixel, int64_t size) const {
    if (pixel >= 0 && pixel < size) return pixel;
    if (p_.border == Border::kZeros) return -1;
    if (p_.border == Border::kEdge || size == 1) return std::clamp<int64_t>(pixel, 0, size - 1);
    const int64_t edge = p_.align_corners ? 0 : 1;  // whether the mirror repeats it
    const int64_t period = 2 * (size - 1 + edge), phase = pixel - floor_div(pixel, period) * period;
    return phase < size ? phase : period - edge - phase;
  }

  std::array<Tap, 4> along(float coordinate, int64_t size) const {
    const auto length = static_cast<float>(size);
    float place = p_.align_corners ? (coordinate + 1) / 2 * (length - 1)
                                   : ((coordinate + 1) * length - 1) / 2;
    std::array<Tap, 4> taps{};
    if (std::isnan(place)) return {Tap{0, place}};
    place = std::clamp(place, -0x1p40f, 0x1p40f);
    if (p_.axis_taps == 1) return {Tap{within(std::llrint(place), size), 1}};
    const float whole = std::floor(place), fraction = place - whole;
    for (int i = 0; i < p_.axis_taps; ++i) {
      const int step = i + 1 - p_.axis_taps / 2;
      const float distance = std::abs(static_cast<float>(step) - fraction);
      taps[i] = {
          within(static_cast<int64_t>(whole) + step, size),
          p_.axis_taps == 2 ? 1 - distance : static_cast<float>(cubic_weight(distance, -0.75))};
    }
    return taps;
  }

  void locate(const Call& call, int64_t point) const {
    const float* coordinate =
        static_cast<const float*>(call.inputs[0]) + (point + 1) * p_.image.size();
    std::array<Tap, kMostTaps> taps;
    taps[0] = {0, 1};
    int64_t count = 1;
    for (const int64_t size : p_.image) {
      const std::array<Tap, 4> next = along(*--coordinate, size);
      for (int64_t old = count; old-- > 0;) {
        const Tap tap = taps[old];
        for (int i = 0; i < p_.axis_taps; ++i) {
          taps[old * p_.axis_taps + i] = {
              tap.index < 0 || next[i].index < 0 ? -1 : tap.index * size + next[i].index,
              tap.weight * next[i].weight};
        }
      }
      count *= p_.axis_taps;
    }
    int64_t at = point / p_.positions * count * p_.positions + point % p_.positions;
    for (int64_t i = 0; i < count; ++i, at += p_.positions) {
      const bool is_nan = std::isnan(taps[i].weight);
      static_cast<int32_t*>(call.outputs[0])[at] = is_nan ? 0 : static_cast<int32_t>(taps[i].index);
      static_cast<float*>(call.outputs[1])[at] = taps[i].weight;
    }
  }

  GridTaps p_;
  int64_t items_;
  int threads_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const GridTaps& problem, const cpu::Machine& machine) {
  return std::make_unique<GridTapsPlan>(problem, machine);
}

}  // namespace tilework::resample
