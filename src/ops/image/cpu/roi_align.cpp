// A bin's samples form a grid, so the weight of a pixel is that of its row times that of its
// column. Each pixel is then read once for the bin, however many samples touch it.
#include <cmath>

#include "core/workspace.h"
#include "cpu/cost.h"
#include "cpu/gemm/panel.h"
#include "cpu/threads.h"
#include "ops/image/cpu/resample_kernels.h"
#include "ops/image/resample_plan.h"

namespace tilework::resample {
namespace {

// The samples of the bins along one side of a box.
class Side {
 public:
  Side(const RoiAlign& p, float first, float last, int64_t bins, int64_t size) : size_(size) {
    const float offset = p.half_pixel ? 0.5f : 0;
    start_ = first * p.scale - offset;
    const float extent = last * p.scale - offset - start_;
    bin_ = (p.half_pixel ? extent : std::max(extent, 1.0f)) / static_cast<float>(bins);
    count_ = p.sampling > 0 ? static_cast<float>(p.sampling) : std::max(std::ceil(bin_), 0.0f);
  }

  float count() const { return count_; }

  // Calls body(pixel, weight) for both neighbours of each sample that is on the image.
  template <class Body>
  void for_each_tap(int64_t bin, const Body& body) const {
    const float first = start_ + static_cast<float>(bin) * bin_;
    const auto size = static_cast<float>(size_);
    // Adaptive samples are over half a pixel apart, which bounds the work for a huge box.
    const float skipped =
        bin_ > 0 ? std::max(std::floor((-2 - first) * count_ / bin_) - 1, 0.0f) : 0;
    for (int64_t i = 0; i < 2 * size_ + kMostSampling && skipped + static_cast<float>(i) < count_;
         ++i) {
      const float place = first + (skipped + static_cast<float>(i) + 0.5f) * bin_ / count_;
      if (std::isnan(place) || place < -1 || place > size) continue;
      const float inside = std::clamp(place, 0.0f, size - 1);
      const int64_t low = std::min(static_cast<int64_t>(inside), size_ - 1);
      const float fraction = inside - static_cast<float>(low);
      body(low, 1 - fraction);
      body(std::min(low + 1, size_ - 1), fraction);
    }
  }

 private:
  int64_t size_;
  float start_, bin_, count_;
};

struct PixelWeight {
  int64_t pixel;
  float weight;
};

class RoiAlignPlan final : public Plan {
 public:
  RoiAlignPlan(RoiAlign problem, const cpu::Machine& machine)
      : p_(std::move(problem)),
        isa_(machine.isa),
        threads_(cpu::cost::product(p_.count, p_.rows, p_.columns, p_.channels + 100) >
                         4 * cpu::cost::kWakeTeam
                     ? machine.threads
                     : 1),
        row_taps_(scratch_.reserve<PixelWeight>({most_taps(p_.height)})),
        column_taps_(scratch_.reserve<PixelWeight>({most_taps(p_.width)})),
        group_(p_.planar ? std::min(p_.columns, kMostGroup) : 1),
        indices_(scratch_.reserve<int32_t>({most_taps(p_.height), most_taps(p_.width), group_})),
        weights_(scratch_.reserve<float>({most_taps(p_.height), most_taps(p_.width), group_})),
        sums_(scratch_.reserve<float>({p_.y.elements() / p_.count + kWidestVector})) {
    if (p_.planar)
      crop_ = scratch_.reserve<float>(
          {most_taps(p_.height), p_.width, std::min(p_.channels, kCropChannels)});
    workspace_.reserve<std::byte>({threads_, scratch_.bytes()});
  }

  void run(const Call& call) const override {
    check(call);
    cpu::parallel_for(threads_, p_.count, [&](int64_t box, int thread) {
      pool(call, box, call.workspace + thread * scratch_.bytes());
    });
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }
  std::string describe() const override {
    return text("pool boxes, ", cpu::name_of(isa_), ", ", cpu::describe_split(p_.count, threads_));
  }

 private:
  static constexpr int64_t kWidestVector = 16, kMostGroup = 16, kCropChannels = 32;

  static const float* corners_of(const Call& call, int64_t box) {
    return static_cast<const float*>(call.inputs[1]) +
           (call.inputs[2] != nullptr ? 4 * box : 5 * box + 1);
  }

  static double sample_of(const Call& call, int64_t box) {
    const auto* const samples = static_cast<const int64_t*>(call.inputs[2]);
    return samples != nullptr ? static_cast<double>(samples[box]) : corners_of(call, box)[-1];
  }

  int64_t most_taps(int64_t size) const {
    return p_.sampling > 0 ? std::min(2 * p_.sampling, size) : size;
  }

  void check(const Call& call) const {
    for (int64_t box = 0; box < p_.count; ++box) {
      const double sample = sample_of(call, box);
      if (sample < 0 || sample >= static_cast<double>(p_.samples) || sample != std::floor(sample)) {
        const std::string name = call.inputs[2] != nullptr ? text("batch_indices[", box, "]")
                                                           : text("boxes[", box, ", 0]");
        throw Error(Status::kBadParam,
                    text(name, " is ", sample, "; expected it in [0, ", p_.samples, ")"),
                    Fault::kBadIndex);
      }
      for (const float corner : std::span(corners_of(call, box), 4))
        require(std::isfinite(corner), Status::kBadParam, "boxes[", box, "] has the coordinate ",
                corner, "; expected finite ones");
    }
  }

  // Samples come in order, so a pixel that recurs is among the last three.
  static std::span<const PixelWeight> merged_taps(const Side& side, int64_t bin,
                                                  PixelWeight* taps) {
    int64_t count = 0;
    side.for_each_tap(bin, [&](int64_t pixel, float weight) {
      PixelWeight* const tap = std::ranges::find(taps + std::max<int64_t>(count - 3, 0),
                                                 taps + count, pixel, &PixelWeight::pixel);
      if (tap == taps + count) taps[count++] = {pixel, 0};
      tap->weight += weight / side.count();
    });
    return {taps, taps + count};
  }

  // The sums lie as [bin][channel].
  void pool(const Call& call, int64_t box, std::byte* scratch) const {
    const float* const corners = corners_of(call, box);
    const Side down(p_, corners[1], corners[3], p_.rows, p_.height),
        across(p_, corners[0], corners[2], p_.columns, p_.width);
    Work work{.x = static_cast<const float*>(call.inputs[0]) +
                   static_cast<int64_t>(sample_of(call, box)) * p_.height * p_.width * p_.channels,
              .indices = indices_.in(scratch),
              .weights = weights_.in(scratch),
              .tap_pitch = group_,
              .inner = p_.channels};
    for (int64_t row = 0; row < p_.rows; ++row) {
      const std::span<const PixelWeight> rows = merged_taps(down, row, row_taps_.in(scratch));
      for (int64_t column = 0; column < p_.columns; column += group_) {
        work.y = sums_.in(scratch) + (row * p_.columns + column) * p_.channels;
        if (p_.takes_max) {
          take_max(work, down, row, across, column);
          continue;
        }
        work.positions = std::min(group_, p_.columns - column);
        const Range span = list_taps(work, rows, across, column, scratch);
        if (p_.planar) {
          blend_planes(work, rows, span, crop_.in(scratch));
        } else {
          TILEWORK_FOR_ISA(isa_, blend_pixels)(work);
        }
      }
    }
    cpu::gemm::f32_kernel(isa_).store(
        sums_.in(scratch), p_.channels, p_.rows * p_.columns, p_.channels,
        {.y = static_cast<std::byte*>(call.outputs[0]) + box * p_.y.byte_stride(0),
         .row_stride = p_.y.byte_stride(2),
         .column_stride = p_.y.byte_stride(1),
         .type = p_.y.type});
  }

  // Fills the tables for the work's bins of a row, and gives the columns of x that they span.
  Range list_taps(Work& work, std::span<const PixelWeight> rows, const Side& across,
                  int64_t first_bin, std::byte* scratch) const {
    int32_t* const indices = indices_.in(scratch);
    float* const weights = weights_.in(scratch);
    Range span{p_.width, 0};
    work.taps = 0;
    for (int64_t bin = 0; bin < work.positions; ++bin) {
      const std::span<const PixelWeight> columns =
          merged_taps(across, first_bin + bin, column_taps_.in(scratch));
      if (const int64_t taps = std::ssize(rows) * std::ssize(columns); taps > work.taps) {
        std::fill(indices + work.taps * group_, indices + taps * group_, -1);
        work.taps = taps;
      }
      for (const PixelWeight& j : columns)
        span = {std::min(span.begin, j.pixel), std::max(span.end, j.pixel + 1)};
      for (int64_t i = 0, at = bin; i < std::ssize(rows); ++i) {
        for (const PixelWeight& j : columns) {
          indices[at] = static_cast<int32_t>((p_.planar ? i : rows[i].pixel) * p_.width + j.pixel);
          weights[at] = rows[i].weight * j.weight;
          at += group_;
        }
      }
    }
    return span;
  }

  // Turns just the tapped rows channels-last, a few channels at a time.
  void blend_planes(const Work& whole, std::span<const PixelWeight> rows, Range span,
                    float* crop) const {
    const int64_t plane = p_.height * p_.width;
    for (int64_t first = 0; first < p_.channels; first += kCropChannels) {
      Work work = whole;
      work.x = crop;
      work.positions = 1;
      work.inner = std::min(kCropChannels, p_.channels - first);
      for (int64_t i = 0; i < std::ssize(rows) && !span.empty(); ++i) {
        const float* const from = whole.x + first * plane + rows[i].pixel * p_.width + span.begin;
        cpu::gemm::f32_kernel(isa_).pack(
            {reinterpret_cast<const std::byte*>(from), DataType::kF32, 4, 4 * plane}, span.size(),
            work.inner, {crop + (i * p_.width + span.begin) * work.inner, work.inner});
      }
      for (int64_t bin = 0; bin < whole.positions; ++bin, ++work.indices, ++work.weights) {
        work.y = whole.y + bin * p_.channels + first;
        TILEWORK_FOR_ISA(isa_, blend_pixels)(work);
      }
    }
  }

  // ONNX takes the largest weighted pixel, not the largest sample. One off the image counts as 0.
  void take_max(const Work& work, const Side& down, int64_t row, const Side& across,
                int64_t column) const {
    std::fill_n(work.y, p_.channels, -INFINITY);
    double taps = 0;
    down.for_each_tap(row, [&](int64_t i, float row_weight) {
      across.for_each_tap(column, [&](int64_t j, float column_weight) {
        const float* const pixel = work.x + (i * p_.width + j) * p_.channels;
        for (int64_t c = 0; c < p_.channels; ++c) {
          const float term = row_weight * column_weight * pixel[c];
          if (term > work.y[c] || std::isnan(term)) work.y[c] = term;
        }
        ++taps;
      });
    });
    if (taps > 0 && taps == 4.0 * down.count() * across.count()) return;
    for (int64_t c = 0; c < p_.channels; ++c) work.y[c] = std::max(work.y[c], 0.0f);
  }

  RoiAlign p_;
  cpu::Isa isa_;
  int threads_;
  Reservation scratch_, workspace_;
  Slot<PixelWeight> row_taps_, column_taps_;
  int64_t group_;  // the bins that are blended together
  Slot<int32_t> indices_;
  Slot<float> weights_, sums_, crop_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const RoiAlign& problem, const cpu::Machine& machine) {
  return std::make_unique<RoiAlignPlan>(problem, machine);
}

}  // namespace tilework::resample
