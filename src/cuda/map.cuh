// Runs an elementwise function over tensors of one shape and any strides.
//
// A thread takes one pack of the innermost axis at a time. Each operand is moved in one access
// where its pack is whole, adjacent and aligned, and element by element where it is not, so one
// kernel serves every layout and one odd operand does not slow the others.
//
// A Function has:
//   kCount                 the elements of a pack
//   kOutputs, kOperands    the loop's operands are the outputs, and then the call's inputs
//   operator()(step)
// and may have:
//   bind(call)             on the host, before each launch
//   begin(data)            in every thread, even if the loop is empty
//   alarm                  to raise the stream's flag
#pragma once

#include "cuda/launch.cuh"
#include "cuda/pack.cuh"
#include "cuda/walk.h"

namespace tilework::cuda {

inline constexpr int kMapThreads = 256;

template <class Function>
struct MapParameters {
  std::byte* data[Function::kOperands];
  Function function;
  Walk<Function::kOperands> walk;
};

// One thread's pack of each operand.
template <class Function>
class Step {
 public:
  template <class T>
  using Values = Pack<T, Function::kCount>;

  __device__ Step(const MapParameters<Function>& map, int64_t pack)
      : map_(map), place_(map.walk.locate(pack)) {}

  __device__ int count() const { return place_.count; }
  __device__ int64_t offset(int operand) const { return place_.offsets[operand]; }
  __device__ int64_t stride(int operand) const { return map_.walk.stride(operand); }
  __device__ std::byte* address(int operand) const { return map_.data[operand] + offset(operand); }

  // Zeros follow the end of a row.
  template <class T>
  __device__ Values<T> read(int operand) const {
    return load_pack<T, Function::kCount>(address(operand), stride(operand), count());
  }

  template <class T>
  __device__ void write(int operand, const Values<T>& values) const {
    store_pack(address(operand), stride(operand), count(), values);
  }

  // Writes element(i) as element i.
  template <class Element>
  __device__ void write_each(int operand, const Element& element) const {
    write(operand, Values<decltype(element(0))>::of(element));
  }

 private:
  const MapParameters<Function>& map_;
  typename Walk<Function::kOperands>::Place place_;
};

template <class Function>
concept Begins = requires { &Function::begin; };

template <class Function>
concept Binds = requires { &Function::bind; };

template <class Function>
concept Raises = requires { &Function::alarm; };

template <class Function>
__global__ void __launch_bounds__(kMapThreads)
    map_kernel(const __grid_constant__ MapParameters<Function> map) {
  await_prior_kernels();
  if constexpr (Begins<Function>) map.function.begin(map.data);
  for_each_item(map.walk.packs(), [&](int64_t pack) { map.function(Step<Function>(map, pack)); });
}

template <class Function>
class MapPlan final : public Plan {
 public:
  // `least_items` is the work of begin().
  MapPlan(std::string_view name, const Loop& loop, const Function& function, const Gpu& gpu,
          int64_t least_items = 0)
      : name_(name),
        gpu_(gpu.shared_from_this()),
        parameters_{{}, function, {loop, Function::kCount}},
        blocks_(
            grid_for(ceil_div(std::max(parameters_.walk.packs(), least_items), kMapThreads), gpu)),
        kernel_(map_kernel<Function>, gpu.id, kMapThreads) {}

  void run(const Call& call) const override {
    MapParameters<Function> parameters = parameters_;
    for (int i = 0; i < Function::kOperands; ++i) {
      parameters.data[i] = static_cast<std::byte*>(
          i < Function::kOutputs ? call.outputs[i]
                                 : const_cast<void*>(call.inputs[i - Function::kOutputs]));
    }
    if constexpr (Binds<Function>) parameters.function.bind(call);
    if constexpr (Raises<Function>) parameters.function.alarm.arm(*gpu_, call);
    kernel_.launch(blocks_, parameters, call.stream);
  }

  bool raises_flag() const override { return Raises<Function>; }

  std::string describe() const override {
    return text(name_, ", cuda, packs of ", Function::kCount, ", ",
                describe_grid(blocks_, kMapThreads));
  }

 private:
  std::string_view name_;
  std::shared_ptr<const Gpu> gpu_;
  MapParameters<Function> parameters_;
  int64_t blocks_;
  Kernel<MapParameters<Function>> kernel_;
};

template <class Function>
std::unique_ptr<Plan> plan_map(std::string_view name, const Loop& loop, const Function& function,
                               const Gpu& gpu, int64_t least_items = 0) {
  return std::make_unique<MapPlan<Function>>(name, loop, function, gpu, least_items);
}

// Over tensors of one shape, in the first one's memory order.
inline Loop loop_over(const std::vector<const Tensor*>& tensors) {
  return fold(Loop::over(tensors));
}

}  // namespace tilework::cuda
