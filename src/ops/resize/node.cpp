// Resize to the nearest neighbour, as a Gather along each axis that changes.
#include <cmath>

#include "ops/gather/plan.h"
#include "ops/registry.h"

namespace tilework::resize {
namespace {

enum Input : uint8_t { kX, kScales, kSizes };
constexpr std::array kInputs{
    Port{.name = "x", .types = kAllTypes},
    Port{.name = "scales", .types = {DataType::kF32}, .optional = true, .by_value = true},
    Port{.name = "sizes", .types = kIndexTypes, .optional = true, .by_value = true},
};
constexpr std::array kOutputs{Port{.name = "y", .types = kAllTypes, .same_type_as = kX}};
constexpr Prototype kPrototype{"Resize", kInputs, kOutputs};
constexpr std::array kAttributes{
    AttributePort{"axes", AttributeKind::kIntegers, ""},
    AttributePort{"coordinates", AttributeKind::kText, "half_pixel"},
    AttributePort{"rounding", AttributeKind::kText, "round_prefer_floor"},
    AttributePort{"aspect_ratio", AttributeKind::kText, "stretch"},
};

struct Stretch {
  int axis;
  int64_t from, to;
  float scale;
  bool sized = false;  // the scale is exactly to / from
};

// Scales are f32 and so is the arithmetic on them, as in the frameworks that export them.
int64_t scaled(int64_t size, float scale, float rounding) {
  if (size == kUnknown) return kUnknown;
  if (scale == 1) return size;
  const float result = std::floor(static_cast<float>(size) * scale + rounding);
  require(result <= static_cast<float>(kSizeLimit), Status::kBadShape, "a size of ", size,
          " is scaled by ", scale, "; expected a result of at most 2^56");
  return static_cast<int64_t>(result);
}

std::vector<Stretch> read_stretches(const Arguments& in) {
  const std::vector<double> scales =
      in.inputs[kScales] ? in[kScales].numbers() : std::vector<double>();
  const Shape sizes = in.inputs[kSizes] ? in[kSizes].integers() : Shape();
  const Shape& given = in.attributes.integers("axes");
  const std::vector<int> axes =
      given.empty() ? first_axes(in.rank(kX)) : resolve_axes(given, "x", in.rank(kX));
  require((scales.empty() || sizes.empty()) && scales.size() + sizes.size() == axes.size(),
          Status::kBadParam, "there are ", scales.size(), " scales and ", sizes.size(),
          " sizes; expected ", axes.size(), " of one and none of the other");
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t from = in.shape(kX)[axes[i]];
    if (sizes.empty()) {
      const auto scale = static_cast<float>(scales[i]);
      require(scale > 0, Status::kBadParam, "a scale is ", scale, "; expected more than 0");
      stretches.push_back({axes[i], from, scaled(from, scale, 0), scale});
    } else {
      require(sizes[i] >= 0 && (from != 0 || sizes[i] == 0), Status::kBadParam, "sizes are ", sizes,
              " for x of shape ", in.shape(kX), "; expected none negative, and 0 where x is empty");
      stretches.push_back({axes[i], from, sizes[i],
                           from > 0 ? static_cast<float>(sizes[i]) / static_cast<float>(from) : 1,
                           true});
    }
  }
  const size_t policy =
      in.attributes.choice("aspect_ratio", {"stretch", "not_larger", "not_smaller"});
  if (policy == 0 || sizes.empty()) return stretches;
  const auto [least, most] = std::ranges::minmax(stretches, {}, &Stretch::scale);
  for (Stretch& stretch : stretches) {
    stretch.sized = false;
    stretch.scale = (policy == 1 ? least : most).scale;
    stretch.to = in.known() ? scaled(stretch.from, stretch.scale, 0.5f) : kUnknown;
  }
  return stretches;
}

class Nearest {
 public:
  explicit Nearest(const AttributeMap& attributes)
      : coordinates_(attributes.choice("coordinates",
                                       {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                        "align_corners", "asymmetric", "tf_half_pixel_for_nn"})),
        rounding_(attributes.choice("rounding", {"round_prefer_floor", "round_prefer_ceil", "floor",
                                                 "ceil", "ceil_if_shrinking"})) {}

  int64_t source(const Stretch& stretch, int64_t index) const {
    const auto at = static_cast<double>(index), from = static_cast<double>(stretch.from),
               to = static_cast<double>(stretch.to);
    const auto back = [&](double place) -> double {
      return stretch.sized ? place * from / to : static_cast<float>(place) / stretch.scale;
    };
    const double centred = back(at + 0.5) - 0.5;
    const double position = std::array{centred,
                                       back(at + 0.5 - to / 2) + (from - 1) / 2,
                                       to > 1 ? centred : 0,
                                       to > 1 ? at * (from - 1) / (to - 1) : 0,
                                       back(at),
                                       back(at + 0.5)}[coordinates_];
    const double whole =
        std::array{std::ceil(position - 0.5), std::floor(position + 0.5), std::floor(position),
                   std::ceil(position),
                   stretch.scale < 1 ? std::ceil(position) : std::floor(position)}[rounding_];
    return std::min(static_cast<int64_t>(std::clamp(whole, 0.0, from)), stretch.from - 1);
  }

 private:
  size_t coordinates_, rounding_;
};

Inferred infer(const Arguments& in) {
  static_cast<void>(Nearest(in.attributes));
  Shape shape = in.shape(kX);
  for (const Stretch& stretch : read_stretches(in)) shape[stretch.axis] = stretch.to;
  return shape;
}

void lower(const Arguments& in, Lowering& out) {
  std::vector<Stretch> stretches = read_stretches(in);
  std::erase_if(stretches, [](const Stretch& s) { return s.scale == 1 && s.from == s.to; });
  if (stretches.empty()) return out.copy(in[kX], out.output(0));
  // Shrinking first keeps every result within x or y; growing the outer axes last copies long runs.
  std::ranges::sort(stretches, {},
                    [](const Stretch& s) { return std::pair(s.to > s.from, -s.axis); });
  const Nearest nearest(in.attributes);
  Operand from = in[kX];
  for (const Stretch& stretch : stretches) {
    Shape shape = from.tensor.shape;
    shape[stretch.axis] = stretch.to;
    const Operand indices =
        out.constant(stretch.to, [&](int64_t i) { return nearest.source(stretch, i); });
    const Operand to = &stretch == &stretches.back()
                           ? out.output(0)
                           : out.temporary(dense_like(from.tensor, shape));
    out.emit(
        out.target.plan(gather::check({from.tensor, indices.tensor}, {to.tensor}, stretch.axis)),
        {&from, &indices}, {&to});
    from = to;
  }
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_shapes = one_shape<infer>,
                                         .lower = lower,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::resize
