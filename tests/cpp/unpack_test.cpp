// Every packed form gives back the bits that it was made from.
#include <cmath>
#include <cstring>

#include "abi/boundary.h"
#include "conv2d/harness.h"
#include "ops/conv/conv2d_plan.h"
#include "ops/matmul/matmul_plan.h"
#include "ops/quantised/quantised_plan.h"

namespace tests {
namespace {

tilework::Tensor tensor_for(const Array& array) {
  return tilework::Tensor::make("a weight", tilework::abi::read_type("a weight", array.type()),
                                array.shape(), array.strides());
}

// Any bits at all, so NaNs with payloads, subnormals and negative zeros among them.
Array random_bits(Random& random, DT type, const Shape& shape) {
  Array array(type, shape, random.one_in(3) ? Shape() : random_strides(random, shape, true));
  for (size_t i = 0; i < array.buffer().size(); ++i)
    array.buffer().data()[i] = static_cast<std::byte>(random.between(0, 255));
  return array;
}

void expect_round_trip(const tilework::Plan& plan, const Array& weight) {
  ASSERT_TRUE(plan.packed_input(1)->unpacks) << plan.describe();
  const Array restored(weight.type(), weight.shape(), weight.strides());
  plan.unpack_input(1, plan.pack_input(1, weight.data(), nullptr).get(), restored.data());
  EXPECT_TRUE(restored.element_bytes() == weight.element_bytes())
      << plan.packed_input(1)->form << ": " << plan.describe();
  EXPECT_TRUE(restored.gaps_untouched()) << plan.describe();
}

TEST(Unpack, MatMulRestoresEveryBit) {
  TILEWORK_CPU_ONLY();
  using tilework::Tensor;
  Random random(1);
  for (int i = 0; i < 60; ++i) {
    const Handle handle;
    handle.resize(random.pick({8, 512}), 1);
    const int64_t batch = random.pick({1, 1, 3}), depth = random.between(1, random.pick({5, 300})),
                  columns = random.between(1, random.pick({5, 150}));
    const Array b = random_bits(random, random.pick({F32, F16, BF16}), {batch, depth, columns});
    const Tensor tensor = tensor_for(b);
    const auto problem = tilework::matmul::check(
        {Tensor::make("a", tensor.type, {2, depth}), tensor, std::nullopt, std::nullopt},
        {Tensor::make("y", tensor.type, {batch, 2, columns})}, {.packed_b = true});
    expect_round_trip(*plan_on_cpu(problem, handle.machine()), b);
  }
}

TEST(Unpack, EveryConvolutionRestoresItsFilter) {
  TILEWORK_CPU_ONLY();
  using tilework::Tensor;
  Random random(2);
  for (const std::string_view algorithm : algorithms()) {
    const bool is_depthwise = algorithm.ends_with("depthwise"),
               has_patches = algorithm == "patch gemm";
    const int64_t most_inputs = has_patches ? 7 : 70;
    for (const DT type : {F32, F16, BF16}) {
      if (has_patches && tensor_for(Array(type, {})).type != tilework::DataType::kBF16) continue;
      const auto image = [&](const Shape& shape) {
        return tensor_for(Array(type, shape, has_patches ? channels_last_strides(shape) : Shape()));
      };
      for (int done = 0, tried = 0; done < 8; ++tried) {
        ASSERT_LT(tried, 1000) << algorithm << " takes none of the layers";
        const Handle handle;
        handle.force(algorithm);
        handle.resize(random.pick({8, 512}), 1);
        const int64_t groups = random.between(1, is_depthwise ? 40 : 2),
                      inputs = random.between(1, is_depthwise ? 2 : most_inputs),
                      outputs = groups * random.between(1, is_depthwise ? 2 : 70),
                      height = random.pick({1, 3, 3, 5}), width = random.pick({1, 3, 3, 5}),
                      rows = random.pick({4, 24}), columns = random.pick({1, 7, 24});
        Array filter = random_bits(random, type, {outputs, inputs, height, width});
        // A 16-bit NaN need not keep its payload.
        Values values = filter.values();
        std::ranges::replace_if(values, [](double v) { return std::isnan(v); }, -INFINITY);
        if (type.size == 2) filter.assign(values);
        const Tensor tensor = tensor_for(filter);
        const auto problem = tilework::conv2d::check(
            {image({1, groups * inputs, rows + height - 1, columns + width - 1}), tensor,
             std::nullopt, std::nullopt},
            {image({1, outputs, rows, columns})},
            {.groups = groups, .packed_filter = true, .in_network = random.one_in(2)});
        const auto plan = plan_on_cpu(problem, handle.machine());
        if (!plan->describe().starts_with(algorithm)) continue;
        expect_round_trip(*plan, filter);
        ++done;
      }
    }
  }
}

TEST(Quantised, AFilterPacksAlikeFromAnyStridesAndUnpacks) {
  TILEWORK_CPU_ONLY();
  Random random(3);
  const Handle handle;
  for (int i = 0; i < 80; ++i) {
    const int64_t groups = random.pick({1, 1, 4}), taps = random.pick({1, 1, 3}),
                  outputs = random.between(1, random.pick({4, 150})),
                  inputs = random.between(1, 70);
    const bool is_centred = random.one_in(2);
    const auto plan_for = [&](const Array& filter) {
      const tilework::conv2d::Axis point{1, 1, 1, 1, 1, 0}, line{taps, 1, taps, 1, 1, 0};
      const Shape& strides = filter.strides();
      return plan_on_cpu(tilework::quantised::Layer{.x_type = tilework::DataType::kU8,
                                                    .filter_type = tensor_for(filter).type,
                                                    .y_type = tilework::DataType::kI32,
                                                    .samples = 1,
                                                    .groups = groups,
                                                    .inputs = inputs,
                                                    .outputs = outputs,
                                                    .axes = {point, point, line},
                                                    .filter_group = strides[0],
                                                    .filter_output = strides[1],
                                                    .filter_input = strides[2],
                                                    .filter_tap = strides[3],
                                                    .is_centred = is_centred,
                                                    .packed_filter = true},
                         handle.machine());
    };
    const Array filter =
        random_bits(random, random.pick({I8, U8}), {groups, outputs, inputs, taps});
    const auto plan = plan_for(filter);
    expect_round_trip(*plan, filter);

    const auto packed = plan->pack_input(1, filter.data(), nullptr);
    const int64_t matrix = outputs * inputs * taps;
    for (const Shape& strides :
         {Shape{matrix, 1, outputs, outputs * inputs}, Shape{matrix, inputs, 1, outputs * inputs},
          Shape{2 * matrix, 2 * inputs, 2, 2 * outputs * inputs}}) {
      Array other(filter.type(), filter.shape(), strides);
      other.assign(filter.values());
      EXPECT_EQ(std::memcmp(plan_for(other)->pack_input(1, other.data(), nullptr).get(),
                            packed.get(), plan->packed_input(1)->bytes),
                0);
    }
  }
}

}  // namespace
}  // namespace tests
