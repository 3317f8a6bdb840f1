// The small steps that work on scales and zero points.
#include <cmath>
#include <limits>

#include "cpu/threads.h"
#include "ops/quantised/cpu/quantised_kernels.h"

namespace tilework::quantised {
namespace {

class CheckScales final : public Plan {
 public:
  explicit CheckScales(const ScaleCheck& problem) : p_(problem) {}

  void run(const Call& call) const override {
    check_scales(p_.name, static_cast<const float*>(call.inputs[0]), p_.count);
  }
  std::string describe() const override { return "check scales"; }

 private:
  ScaleCheck p_;
};

class FitRange final : public Plan {
 public:
  FitRange(const RangeFit& problem, const cpu::Machine& machine)
      : count_(problem.count),
        isa_(machine.isa),
        items_(std::clamp<int64_t>(count_ / kLeastItem, 1, 4 * int64_t{machine.threads})),
        threads_(items_ > 1 ? machine.threads : 1) {}

  void run(const Call& call) const override {
    const std::span parts(reinterpret_cast<Extremes*>(call.workspace), items_);
    cpu::parallel_for(threads_, items_, [&](int64_t item, int /*thread*/) {
      const Range some = share(count_, items_, item);
      parts[item] = TILEWORK_FOR_ISA(isa_, find_extremes)(
          static_cast<const float*>(call.inputs[0]) + some.begin, some.size());
    });
    float low = 0, high = 0;
    for (const Extremes& part : parts) {
      if (std::isnan(part.low) || part.low < low) low = part.low;
      high = std::max(high, part.high);
    }
    require(std::isfinite(low) && std::isfinite(high), Status::kBadParam, "x has the value ",
            std::isfinite(low) ? high : low, "; expected finite values, which a scale can span");
    float scale = std::isfinite(high - low) ? (high - low) / 255 : high / 255 - low / 255;
    if (scale == 0) scale = 1;
    *static_cast<float*>(call.outputs[0]) = scale;
    *static_cast<uint8_t*>(call.outputs[1]) =
        static_cast<uint8_t>(std::nearbyint(std::min(-low / scale, 255.0f)));
  }

  int64_t workspace_bytes() const override { return items_ * int64_t{sizeof(Extremes)}; }
  std::string describe() const override {
    return text("fit the range, ", cpu::describe_split(items_, threads_));
  }

 private:
  static constexpr int64_t kLeastItem = 8192;

  int64_t count_;
  cpu::Isa isa_;
  int64_t items_;
  int threads_;
};

class MakeTerms final : public Plan {
 public:
  explicit MakeTerms(const Scaling& problem) : p_(problem) {}

  void run(const Call& call) const override {
    std::fill_n(static_cast<int32_t*>(call.outputs[0]), p_.words(), 0);
    Terms& terms =
        *new (call.outputs[0]) Terms{.pitch = Terms::pitch_for(p_.columns),
                                     .x_zero = read_byte(p_.x_type, call.inputs[Scaling::kXZero])};
    auto* const zeros = array<int32_t>(terms, Terms::kFilterZeros);
    const void* const given = call.inputs[Scaling::kFilterZero];
    for (int64_t c = 0; c < p_.columns; ++c)
      zeros[c] =
          read_byte(p_.filter_type, given, c * p_.zero_step) - lowest_of(p_.filter_type) - 128;
    terms.has_filter_zeros = std::count(zeros, zeros + p_.columns, 0) < p_.columns;
    if (p_.y_type != DataType::kI32) scale(call, terms);
  }

  std::string describe() const override { return "scales"; }

 private:
  template <class T>
  static T* array(Terms& terms, Terms::Array which) {
    return const_cast<T*>(terms.array<T>(which));
  }

  void scale(const Call& call, Terms& terms) const {
    const auto single = [&](Scaling::Input port) {
      return read_scale(p_.ports[port].name, call.inputs[port]);
    };
    const float x_scale = single(Scaling::kXScale);
    const float step = p_.y_type == DataType::kF32 ? 1 : single(Scaling::kYScale);
    // A step of 0 saturates by the sign of the whole result, which infinite terms would lose.
    const float y_scale = step != 0 ? step : std::copysign(0x1p-80f, step);
    const auto* const given = static_cast<const float*>(call.inputs[Scaling::kFilterScale]);
    check_scales(p_.ports[Scaling::kFilterScale].name, given, p_.scale_step != 0 ? p_.columns : 1);
    auto* const scales = array<float>(terms, Terms::kScales);
    auto* const shifts = array<float>(terms, Terms::kShifts);
    for (int64_t c = 0; c < p_.columns; ++c) {
      const float filter_scale = given[c * p_.scale_step], product = x_scale * filter_scale;
      // Where the product of two scales leaves f32's normal range, the third may bring it back.
      scales[c] = static_cast<float>(std::clamp<double>(
          std::isnormal(product) ? product / y_scale : double{x_scale} * filter_scale / y_scale,
          -std::numeric_limits<float>::max(), std::numeric_limits<float>::max()));
    }

    const void* const bias = call.inputs[Scaling::kBias];
    if (bias != nullptr && p_.bias_type == DataType::kF32) {
      for (int64_t c = 0; c < p_.columns; ++c)
        shifts[c] = static_cast<const float*>(bias)[c] / y_scale;
    } else if (bias != nullptr) {
      // What is too large to be added exactly is added after the sum is scaled.
      const int64_t room = p_.has_float_offsets ? 1 << 24 : 0x7fffffff - p_.depth * kLargestProduct;
      for (int64_t c = 0; c < p_.columns; ++c) {
        const int64_t whole = static_cast<const int32_t*>(bias)[c],
                      part = std::clamp(whole, -room, room);
        array<int32_t>(terms, Terms::kOffsets)[c] =
            p_.has_float_offsets ? std::bit_cast<int32_t>(static_cast<float>(part))
                                 : static_cast<int32_t>(part);
        shifts[c] = static_cast<float>(whole - part) * scales[c];
      }
    }

    for (int64_t c = 0; step == 0 && c < p_.columns; ++c) shifts[c] -= 256;  // for 0 over 0

    terms.y_zero = read_byte(p_.y_type, call.inputs[Scaling::kYZero]);
    terms.bounds = bounds_over(p_.bounds, step);
  }

  Scaling p_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const ScaleCheck& problem, const cpu::Machine& /*machine*/) {
  return std::make_unique<CheckScales>(problem);
}

std::unique_ptr<Plan> plan_on_cpu(const RangeFit& problem, const cpu::Machine& machine) {
  return std::make_unique<FitRange>(problem, machine);
}

std::unique_ptr<Plan> plan_on_cpu(const Scaling& problem, const cpu::Machine& /*machine*/) {
  return std::make_unique<MakeTerms>(problem);
}

}  // namespace tilework::quantised
