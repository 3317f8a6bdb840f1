// Measures the constants of the CPU's cost model, and prints each beside the value in the source.
//
// The model's cycle is the time of two vector FMAs, so each is measured against a register tile's
// step. The fastest of many trials counts, since other programs only ever add time.
#include <atomic>
#include <chrono>
#include <cstdio>

#include "core/workspace.h"
#include "cpu/gemm/panel.h"
#include "cpu/threads.h"
#include "ops/conv/conv2d_plan.h"
#include "ops/conv/cpu/cost.h"

namespace tilework::conv2d {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

template <class Body>
double seconds(const Body& body, int repeats = 20) {
  Clock::duration best = Clock::duration::max();
  for (const Clock::time_point end = Clock::now() + 300ms; Clock::now() < end;) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < repeats; ++i) body();
    best = std::min(best, Clock::now() - start);
  }
  return std::chrono::duration<double>(best).count() / repeats;
}

class Meter {
 public:
  Meter() {
    for (int64_t i = 0; i < kMemory / 4; ++i) in_[i] = static_cast<float>(i % 7 - 3);
    cycle_ = (tiles(64) - tiles(16)) / 48 / cost::tile_step(kTileRows, gemm_.widest.back());
    std::printf("%s: a cycle is %.3f ns\n%-20s %9s %9s\n", cpu::name_of(machine_.isa), cycle_ * 1e9,
                "", "measured", "in use");
  }

  void products() const {
    show("kTile", tiles(16) - (tiles(64) - tiles(16)) / 3, cost::kTile);
    show("kRun", (runs(17) - runs(16)) / 7, cost::kRun);
    show("kByteFromCache", streaming(machine_.l3_bytes / 4), cost::kByteFromCache);
    show("kByteFromMemory", streaming(kMemory), cost::kByteFromMemory);
  }

  void moves() const {
    constexpr int64_t kSide = 112, kPitch = 3 * kSide * 4;
    const auto pack = [&](int64_t row_stride, int64_t column_stride) {
      const Source from{memory_.get(), DataType::kF32, row_stride, column_stride};
      return seconds([&] { gemm_.pack(from, kSide, kSide, {out_, kSide}); }) / (kSide * kSide);
    };
    show("kCopy", cost::product(pack(kPitch, 4), lanes_), cost::kCopy);
    show("kTranspose", cost::product(pack(4, kPitch), lanes_), cost::kTranspose);
    show("kGather", pack(kPitch, 12), cost::kGather);
  }

  void winograd() const {
    constexpr int64_t kVectors = 8;
    const WinogradKernels& kernels = TILEWORK_FOR_ISA(machine_.isa, kWinograd);
    const int64_t words = kVectors * lanes_, pitch = odd_lines(words);
    const WinogradInput input{memory_.get(), 24 * pitch, 4 * pitch, {0, 6}, {0, 6},
                              words,         out_,       pitch,     lanes_};
    const std::vector<float> ones(words, 1.0f);  // a bias that leaves no output in doubt
    const WinogradOutput output{.products = in_,
                                .point_pitch = pitch,
                                .vectors = kVectors,
                                .panel = {in_, ones.data(), in_, nullptr},
                                .y = out_,
                                .row_pitch = 4 * pitch,
                                .column_pitch = pitch,
                                .rows = 4,
                                .columns = 4};
    const auto filter = [&] {
      for (int row = 0; row < 6; ++row) kernels.filter(in_, words, row, out_, pitch);
    };
    show("kInputTransform", seconds([&] { kernels.input(DataType::kF32, input); }) / kVectors,
         cost::kInputTransform);
    show("kOutputTransform", seconds([&] { kernels.output(output); }) / kVectors,
         cost::kOutputTransform);
    show("kFilterTransform", seconds(filter) / kVectors, cost::kFilterTransform);
  }

  void depthwise() const {
    const double tap = (sliding(3, 9) - sliding(3, 3)) / 18;
    show("kSlidingTap", tap, cost::kSlidingTap);
    show("kLoneTap", (sliding(0, 9) - sliding(0, 3)) / 6, cost::kLoneTap);
    show("kFinish", sliding(3, 3) - 9 * tap, cost::kFinish);
  }

  // Each sample of this layer is an item with next to no work.
  void items() const {
    constexpr int64_t kSamples = 64;
    const Tensor image = Tensor::make("x", DataType::kF32, {kSamples, lanes_, 1, 1});
    const Tensor filter = Tensor::make("filter", DataType::kF32, {lanes_, lanes_, 1, 1});
    cpu::Machine machine = machine_;
    machine.forced_algorithm = "channel gemm";
    const auto plan =
        plan_on_cpu(check({image, filter, {}, {}}, {image}, {.packed_filter = true}), machine);
    const auto workspace = allocate_lines(plan->workspace_bytes());
    show("kItem", seconds([&] { plan->run({{in_, in_}, {out_}, workspace.get()}); }) / kSamples,
         cost::kItem);
  }

  void threads() const {
    if (cpu::thread_count() < 2) return;
    const auto on_both = [](const auto& body) {
      std::atomic<int> arrived = 0;
      cpu::parallel_for(2, 2, [&](int64_t /*item*/, int thread) {
        for (++arrived; arrived < 2;) continue;
        body(thread);
      });
    };
    show("kWakeTeam", seconds([&] { on_both([](int /*thread*/) {}); }), cost::kWakeTeam);

    // Each thread copies what it last wrote itself, or else what the other did.
    const int64_t words = machine_.l2_bytes / 32;
    const auto handing_over = [&](int other) {
      int turn = 0;
      return seconds([&] {
        turn ^= 2;
        on_both([&](int thread) {
          std::copy_n(in_ + (turn + (thread ^ other)) * words, words,
                      in_ + (2 - turn + thread) * words);
        });
      });
    };
    show("kWordFromOtherCore", (handing_over(1) - handing_over(0)) / cost::product(words),
         cost::kWordFromOtherCore);
  }

 private:
  static constexpr int64_t kMemory = int64_t{256} << 20;
  static constexpr int64_t kTiles = 8;

  void show(const char* name, double time, double in_use) const {
    std::printf("%-20s %9.4g %9.4g\n", name, time / cycle_, in_use);
  }

  // These give the seconds for one tile, byte or vector of outputs.

  double tiles(int64_t depth) const {
    const int64_t width = gemm_.panel_width();
    return seconds([&] {
             multiply_rows(gemm_, in_, depth, kTiles * kTileRows, depth, {in_, width, {}},
                           {.data = out_, .pitch = width, .bias = in_});
           }) /
           kTiles;
  }

  // Eight taps of 16 words, which are one run if they lie 16 apart.
  double runs(int64_t step) const {
    std::array<ListedTile, kTiles> listed{};
    listed.fill({0, kTileRows, {0, 1}, {0, 8}, {0, 16, 32, 48, 64, 80}});
    const auto multiply = gemm_.listed.back()[gemm_.widest.back() - 1];
    return seconds([&] {
             multiply({listed.data(),
                       kTiles,
                       in_,
                       0,
                       step,
                       in_,
                       1,
                       8,
                       16,
                       {reinterpret_cast<uintptr_t>(in_)}},
                      {.data = out_, .pitch = gemm_.panel_width()});
           }) /
           kTiles;
  }

  double streaming(int64_t bytes) const {
    const int64_t width = gemm_.panel_width(), depth = bytes / 4 / width;
    const auto pass = [&] {
      multiply_rows(gemm_, in_, 0, 1, depth, {in_, width, {}}, {.data = out_});
    };
    return seconds(pass, 1) / cost::product(bytes);
  }

  double sliding(int64_t taps, int64_t steps) const {
    constexpr int kPixels = 8;
    const int64_t pixel = 4 * lanes_;
    std::array<int64_t, 9> offsets{};
    for (int64_t i = 0; i < steps; ++i) offsets[i] = i * 5 * pixel;
    const Slide slide{.x = memory_.get(),
                      .pixel_stride = pixel,
                      .output_stride = pixel,
                      .offsets = offsets.data(),
                      .steps = steps,
                      .weights = in_,
                      .bias = in_,
                      .y = results_.get(),
                      .y_pixel_stride = pixel,
                      .tiles = kTiles,
                      .vectors = 1};
    const SlideKernels kernels =
        depthwise_kernels(machine_.isa).slide(DataType::kF32, taps, 1, kPixels);
    return seconds([&] { kernels.interior(slide); }) / (kTiles * kPixels);
  }

  cpu::Machine machine_ = cpu::Machine::detect();
  const gemm::Kernel& gemm_ = gemm::f32_kernel(machine_.isa);
  int64_t lanes_ = gemm_.lanes;
  std::shared_ptr<std::byte> memory_ = allocate_lines(kMemory), results_ = allocate_lines(1 << 20);
  float* in_ = reinterpret_cast<float*>(memory_.get());
  float* out_ = reinterpret_cast<float*>(results_.get());
  double cycle_;
};

}  // namespace
}  // namespace tilework::conv2d

int main() try {
  const tilework::conv2d::Meter meter;
  meter.products();
  meter.moves();
  meter.winograd();
  meter.depthwise();
  meter.items();
  meter.threads();
} catch (const std::exception& error) {
  std::printf("costs: %s\n", error.what());
  return 1;
}
