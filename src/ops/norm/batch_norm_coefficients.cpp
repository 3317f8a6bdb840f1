#include "ops/norm/batch_norm_coefficients.h"

#include "ops/norm/batch_norm_plan.h"

namespace tilework::batch_norm {

void require_statistics(const Arguments& in, size_t first, int64_t channels) {
  for (size_t port = first; port < first + 4; ++port) {
    require(in.rank(port) == 1 && common_size(in.shape(port)[0], channels), Status::kBadShape,
            in.prototype.inputs[port].name, " has shape ", in.shape(port), "; expected ",
            Shape{channels});
  }
}

std::array<Operand, 2> coefficients(const Arguments& in, size_t first, const Operand* offset,
                                    const Shape& shape, Lowering& out) {
  const double epsilon = in.attributes.number(kEpsilon.name);
  const std::vector lists{&in[first], &in[first + 1], &in[first + 2], &in[first + 3], offset};
  if (std::ranges::all_of(lists, [](const Operand* list) {
        return list == nullptr || list->constant != nullptr;
      })) {
    const std::vector<double> scale = lists[0]->numbers(), bias = lists[1]->numbers(),
                              mean = lists[2]->numbers(), variance = lists[3]->numbers();
    const auto offsets = offset != nullptr ? offset->numbers() : std::vector<double>(scale.size());
    std::vector<Affine> channels;
    channels.reserve(scale.size());
    for (size_t c = 0; c < scale.size(); ++c)
      channels.emplace_back(scale[c], bias[c], mean[c] - offsets[c], variance[c], epsilon);
    const auto table = [&](double Affine::* part) {
      return out.table(DataType::kF32, shape, [&](std::byte* data) {
        std::ranges::transform(channels, reinterpret_cast<float*>(data),
                               [=](const Affine& each) { return static_cast<float>(each.*part); });
      });
    };
    return {table(&Affine::factor), table(&Affine::shift)};
  }
  const Tensor per_channel = Tensor::make("scale", DataType::kF32, shape);
  const Operand factor = out.temporary(per_channel), shift = out.temporary(per_channel);
  const Problem problem{{lists[0]->tensor, lists[1]->tensor, lists[2]->tensor, lists[3]->tensor},
                        epsilon,
                        offset != nullptr ? std::optional(offset->tensor) : std::nullopt};
  out.emit(out.target.plan(problem), lists, {&factor, &shift});
  return {factor, shift};
}

}  // namespace tilework::batch_norm
