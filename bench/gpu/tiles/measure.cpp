#include <cuda_runtime.h>

#include <cmath>
#include <iostream>
#include <map>
#include <random>

#include "core/scalar.h"
#include "core/text.h"
#include "cuda/gpu.h"
#include "ops/conv/conv2d_plan.h"
#include "ops/conv/cuda/gemm_tiling.h"
#include "ops/conv/cuda/hopper/cost.h"
#include "tiles.h"

namespace tiles {
namespace {

using namespace tilework;
using namespace conv2d::on_gpu;

// Those that the model does not rule out.
Fields tilings_to_try(const conv2d::Problem& problem, const cuda::Gpu& gpu) {
  Fields names;
  const Geometry g(problem);
  if (const auto product = hopper::Product::of(g); product && gpu.capability == 90) {
    std::multimap<double, std::string> ranked;
    for (const auto& tiling : tilings_of(g, *product, false, gpu.multiprocessors))
      ranked.emplace(estimate(g, *product, tiling, gpu.multiprocessors, {}), tiling.name());
    for (const auto& [time, name] : ranked) {
      if (names.size() < 24 && time < 2.5 * ranked.begin()->first) names.push_back(name);
    }
  }
  if (g.inputs <= 8) names.emplace_back("direct");
  for (const gemm::Tile& tile : gemm::kTiles) {
    if (g.inputs > 1 && tile.columns < 4 * std::max(g.outputs, 8) &&
        8 * tile.columns > std::min(g.outputs, 256))
      names.push_back(text("gemm ", tile.rows, "x", tile.columns));
  }
  return names;
}

class Bench {
 public:
  explicit Bench(DataType type) : type_(type) {
    // Small integers would run cooler, and so faster, than real data.
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    std::vector<uint32_t> words(1000003);
    const uint32_t kept = type == DataType::kF32 ? 0x80ffffff : 0x87ff87ff;
    const uint32_t exponent = type == DataType::kF32 ? 0x3e000000 : 0x30003000;
    for (uint32_t& word : words) word = (random() & kept) | exponent;
    gpu->upload(noise_.get(), words.data(), 4 * std::ssize(words), stream_);
    for (int64_t done = 4 * std::ssize(words); done < kBytes; done *= 2) {
      cudaMemcpyAsync(noise_.get() + done, noise_.get(), std::min(done, kBytes - done),
                      cudaMemcpyDeviceToDevice, stream_);
    }
    cudaEventCreate(&start_);
    cudaEventCreate(&end_);
  }

  // Nanoseconds, or NaN if the result differs from the first since forget().
  double time(const conv2d::Problem& problem, std::string_view tiling, std::string* plan_name) {
    gpu->forced_algorithm = tiling;
    const auto plan = conv2d::plan_on_cuda(problem, *gpu);
    *plan_name = plan->describe();
    const bool packs = problem.attributes.packed_filter;
    const std::byte* const filter = noise_.get() + 4096;
    const auto packed = packs ? plan->pack_input(conv2d::kFilter, filter, stream_) : nullptr;
    const auto run = [&](void* on) {
      plan->run({{noise_.get(), packs ? packed.get() : filter, noise_.get() + 512},
                 {y_.get()},
                 workspace_.get(),
                 on});
    };
    const int64_t bytes = problem.y.elements() * size_of(type_);
    cudaMemsetAsync(y_.get(), 0xff, bytes, stream_);
    const double once = elapsed([&] { run(stream_); });
    if (!agrees(bytes)) return NAN;
    const int calls = once > 200e3 ? 1 : once > 40e3 ? 4 : 10;
    const cuda::Work replay = gpu->record([&](void* on) {
      for (int i = 0; i < calls; ++i) run(on);
    });
    replay(stream_);
    return elapsed([&] { replay(stream_); }) / calls;
  }

  void forget() { expected_.clear(); }

  std::shared_ptr<cuda::Gpu> gpu = cuda::open_gpu(0);

 private:
  static constexpr int64_t kBytes = int64_t{1} << 30, kSampleBytes = 1 << 15;

  double elapsed(const std::function<void()>& work) {
    cudaEventRecord(start_, stream_);
    work();
    cudaEventRecord(end_, stream_);
    gpu->wait(stream_);
    float milliseconds = 0;
    cudaEventElapsedTime(&milliseconds, start_, end_);
    return milliseconds * 1e6;
  }

  // Compares y's first and last bytes.
  bool agrees(int64_t bytes) {
    const int64_t part = std::min(bytes, kSampleBytes), width = size_of(type_);
    std::vector<std::byte> sample(2 * part);
    gpu->download(sample.data(), y_.get(), part, stream_);
    gpu->download(sample.data() + part, y_.get() + bytes - part, part, stream_);
    std::vector<double> values;
    for (int64_t at = 0; at < 2 * part; at += width)
      values.push_back(read_float(type_, &sample[at]));
    if (expected_.empty()) expected_ = values;
    double largest = 0;
    for (const double value : expected_) largest = std::max(largest, std::abs(value));
    return std::ranges::equal(values, expected_, [&](double a, double b) {
      return std::abs(a - b) <= largest * (width == 2 ? 2e-3 : 2e-5);
    });
  }

  DataType type_;
  cudaStream_t stream_ = static_cast<cudaStream_t>(gpu->own_stream());
  std::shared_ptr<std::byte> noise_ = gpu->allocate_shared(kBytes),
                             y_ = gpu->allocate_shared(kBytes),
                             workspace_ = gpu->allocate_shared(kBytes);
  cudaEvent_t start_ = nullptr, end_ = nullptr;
  std::vector<double> expected_;
};

}  // namespace

void measure(const std::string& type, int64_t batch, bool sweeps) {
  Bench bench(type == "f32" ? DataType::kF32 : DataType::kF16);
  for (std::string line; std::getline(std::cin, line);) {
    if (line.starts_with("name,")) continue;
    for (const char* layout : {"nchw", "nhwc"}) {
      conv2d::Problem problem = problem_of(line, type, batch, layout);
      const auto report = [&](std::string_view label, std::string_view tiling) {
        std::string plan;
        const double time = bench.time(problem, tiling, &plan);
        std::cout << line << ';' << type << ';' << batch << ';' << layout << ';'
                  << bench.gpu->multiprocessors << ';' << time << ';' << label << ';' << plan
                  << '\n';
      };
      bench.forget();
      Fields tilings = !sweeps ? Fields{problem.filter.shape[1] == 1 ? "direct" : "gemm 128x64"}
                               : tilings_to_try(problem, *bench.gpu);
      // The plainest comes first, and gives the result that the others must agree with.
      std::ranges::reverse(tilings);
      for (const std::string& tiling : tilings) report(tiling, tiling);
      report("chosen", "");
      problem.attributes.packed_filter = false;
      report("chosen, with packing", "");
    }
  }
}

}  // namespace tiles
