// Random numbers as a pure function of a key, so that they do not depend on the threads.
#include "core/mix.h"
#include "cpu/range_plan.h"
#include "lower/registry.h"

namespace tilework::random {
namespace {

// RandomUniform: multiples of 2^-24 or 2^-53 in [0, 1). A key has any number of streams.

constexpr TypeSet kDrawn{DataType::kF32, DataType::kF64};
constexpr std::array kUniformInputs{Port{.name = "key", .types = {DataType::kI64}},
                                    list_port("shape")};
constexpr std::array kUniformOutputs{Port{.name = "y", .types = kDrawn}};
constexpr Prototype kUniform{"RandomUniform", kUniformInputs, kUniformOutputs};
constexpr std::array kUniformAttributes{AttributePort{"to", AttributeKind::kText, "float32"},
                                        AttributePort{"stream", AttributeKind::kInteger, "0"}};

Types uniform_types(const Arguments& in) {
  return {in.attributes.choice("to", {"float32", "float64"}) == 0 ? DataType::kF32
                                                                  : DataType::kF64};
}

Inferred infer_uniform(const Arguments& in) {
  in.single(0);
  Shape shape = in[1].integers();
  require(shape.empty() || std::ranges::min(shape) >= 0, Status::kBadShape, "shape is ", shape,
          "; expected no negative size");
  return shape;
}

template <class T>
cpu::RangeKernel drawing(uint64_t stream) {
  return [stream](const Call& call, Range range, std::byte* /*scratch*/) {
    constexpr int kBits = std::numeric_limits<T>::digits;
    const uint64_t key = random_bits(*cpu::input_of<uint64_t>(call, 0), stream);
    T* const y = cpu::output_of<T>(call);
    for (int64_t i = range.begin; i < range.end; ++i) {
      const auto whole = static_cast<int64_t>(random_bits(key, i) >> (64 - kBits));
      y[i] = static_cast<T>(whole) / static_cast<T>(int64_t{1} << kBits);
    }
  };
}

void lower_uniform(const Arguments& in, Lowering& out) {
  const Operand& y = out.output(0);
  const auto stream = static_cast<uint64_t>(in.attributes.integer("stream"));
  out.emit(cpu::plan_ranges(
               {"random", y.tensor.elements(), 5}, out.target.machine,
               y.type() == DataType::kF32 ? drawing<float>(stream) : drawing<double>(stream)),
           {&in[0]}, {&y});
}

// SearchSorted: for each of a row's values, the position of the first bound above it, or the last.

constexpr std::array kSearchInputs{Port{.name = "bounds", .types = {DataType::kF64}},
                                   Port{.name = "values", .types = {DataType::kF64}}};
constexpr std::array kPositions{Port{.name = "y", .types = {DataType::kI64}}};
constexpr Prototype kSearch{"SearchSorted", kSearchInputs, kPositions};

Inferred infer_search(const Arguments& in) {
  require(in.rank(0) == 2 && in.shape(0)[1] != 0, Status::kBadShape, "bounds has shape ",
          in.shape(0), "; expected rows that are not empty");
  require_input_shape(in, 1, {in.shape(0)[0], kUnknown});
  return in.shape(1);
}

void lower_search(const Arguments& in, Lowering& out) {
  const Operand bounds = out.contiguous(in[0], DataType::kF64),
                values = out.contiguous(in[1], DataType::kF64);
  const auto search = [length = in.shape(0)[1], count = in.shape(1)[1]](
                          const Call& call, Range range, std::byte* /*scratch*/) {
    for (int64_t i = range.begin; i < range.end; ++i) {
      const double* const row = cpu::input_of<double>(call, 0) + i / count * length;
      cpu::output_of<int64_t>(call)[i] =
          std::upper_bound(row, row + length - 1, cpu::input_of<double>(call, 1)[i]) - row;
    }
  };
  out.emit(cpu::plan_ranges({"search", values.tensor.elements(), 100}, out.target.machine, search),
           {&bounds, &values}, {&out.output(0)});
}

constexpr std::array kOperators{
    Operator{.prototype = &kUniform,
             .attributes = kUniformAttributes,
             .infer_types = uniform_types,
             .infer_shapes = one_shape<infer_uniform>,
             .outline = [](const Arguments& in) { return of_rank(in.length(1)); },
             .lower = lower_uniform,
             .layout = Prefers::kContiguous},
    Operator{.prototype = &kSearch,
             .infer_shapes = one_shape<infer_search>,
             .lower = lower_search,
             .layout = Prefers::kContiguous}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::random
