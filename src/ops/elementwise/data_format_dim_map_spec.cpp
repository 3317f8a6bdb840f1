#include "ops/elementwise/data_format_dim_map_spec.h"

#include "core/error.h"

namespace tilework::data_format_dim_map {
namespace {

constexpr std::array kInputs{Port{.name = "x", .types = kIndexTypes, .in_place = true}};
constexpr std::array kOutputs{Port{.name = "y", .types = kIndexTypes, .same_type_as = 0}};

void check_format(std::string_view name, std::string_view format) {
  bool valid = !format.empty() && format.size() <= 5;
  for (size_t i = 0; valid && i < format.size(); ++i) {
    valid = format.find(format[i]) == i && static_cast<unsigned char>(format[i]) < 128;
  }
  require(valid, Status::kBadParam, name, " is ", quoted(format),
          "; expected 1 to 5 distinct ASCII characters");
}

}  // namespace

constinit const Prototype kPrototype{"DataFormatDimMap", kInputs, kOutputs};

Problem check(const Tensors& inputs, const Tensors& outputs, const Attributes& attributes) {
  check_inputs(kPrototype, inputs);
  const auto [source, target] = attributes;
  check_format("src_format", source);
  check_format("dst_format", target);
  require(std::ranges::is_permutation(source, target), Status::kBadParam, "dst_format is ",
          quoted(target), "; expected a permutation of src_format, ", quoted(source));
  check_outputs(kPrototype, inputs, outputs, inputs[0]->shape);
  uint32_t table = 0;
  for (size_t i = 0; i < 2 * source.size(); ++i)
    table |= target.find(source[i % source.size()]) << 3 * i;
  return {*inputs[0], *outputs[0], std::ssize(source), table};
}

}  // namespace tilework::data_format_dim_map
