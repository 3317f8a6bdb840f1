#include "ops/image/resize.h"

#include <cmath>
#include <numeric>

#include "ops/image/resample_plan.h"

namespace tilework::resample {
namespace {

enum class Coordinates : uint8_t {
  kHalfPixel,
  kSymmetric,
  kPyTorch,
  kCorners,
  kAsymmetric,
  kCentres,
  kCrop
};

Coordinates coordinates_of(const Arguments& in) {
  return static_cast<Coordinates>(in.attributes.choice(
      "coordinates", {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
}

struct Stretch {
  int axis;
  int64_t from, to;
  float scale;
  bool sized = false;  // the scale is exactly to / from
  Coordinates coordinates{};
  double start = 0, end = 1;  // of a crop, as fractions

  // Where an output lies in x.
  double position(int64_t index) const {
    const auto at = static_cast<double>(index), old = static_cast<double>(from),
               size = static_cast<double>(to);
    const auto back = [&](double place) -> double {
      return sized ? place * old / size : static_cast<float>(place) / scale;
    };
    switch (coordinates) {
      case Coordinates::kHalfPixel:
        return back(at + 0.5) - 0.5;
      case Coordinates::kSymmetric:
        return back(at + 0.5 - size / 2) + (old - 1) / 2;
      case Coordinates::kPyTorch:
        return to > 1 ? back(at + 0.5) - 0.5 : 0;
      case Coordinates::kCorners:
        return to > 1 ? at * (old - 1) / (size - 1) : 0;
      case Coordinates::kAsymmetric:
        return back(at);
      case Coordinates::kCentres:
        return back(at + 0.5);
      default:
        return start * (old - 1) +
               (end - start) * (old - 1) * (to > 1 ? at : 0.5) / std::max(size - 1, 1.0);
    }
  }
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

void read_coordinates(const Arguments& in, std::vector<Stretch>& stretches) {
  for (Stretch& stretch : stretches) stretch.coordinates = coordinates_of(in);
  if (coordinates_of(in) != Coordinates::kCrop) return;
  const std::vector<double> region =
      in.inputs[kRegion] ? in[kRegion].numbers() : std::vector<double>();
  require(region.size() == 2 * stretches.size() &&
              std::ranges::all_of(region, [](double x) { return std::abs(x) < 1e9; }),
          Status::kBadParam, "expected roi to have ", stretches.size(),
          " finite starts and as many ends");
  for (size_t i = 0; i < stretches.size(); ++i) {
    stretches[i].start = region[i];
    stretches[i].end = region[stretches.size() + i];
  }
}

std::vector<Stretch> read_stretches(const Arguments& in) {
  const std::vector<double> scales =
      in.inputs[kScales] ? in[kScales].numbers() : std::vector<double>();
  const Shape sizes = in.inputs[kSizes] ? in[kSizes].integers() : Shape();
  const Shape& given = in.attributes.integers("axes");
  const std::vector<int> axes =
      given.empty() ? first_axes(in.rank(kImage)) : resolve_axes(given, "x", in.rank(kImage));
  require((scales.empty() || sizes.empty()) && scales.size() + sizes.size() == axes.size(),
          Status::kBadParam, "there are ", scales.size(), " scales and ", sizes.size(),
          " sizes; expected ", axes.size(), " of one and none of the other");
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t from = in.shape(kImage)[axes[i]];
    if (sizes.empty()) {
      const auto scale = static_cast<float>(scales[i]);
      require(scale > 0, Status::kBadParam, "a scale is ", scale, "; expected more than 0");
      stretches.push_back({axes[i], from, scaled(from, scale, 0), scale});
    } else {
      require(sizes[i] >= 0 && (from != 0 || sizes[i] == 0), Status::kBadParam, "sizes are ", sizes,
              " for x of shape ", in.shape(kImage),
              "; expected none negative, and 0 where x is empty");
      stretches.push_back({axes[i], from, sizes[i],
                           from > 0 ? static_cast<float>(sizes[i]) / static_cast<float>(from) : 1,
                           true});
    }
  }
  read_coordinates(in, stretches);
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

Inferred resized_shape(const Arguments& in) {
  Shape shape = in.shape(kImage);
  for (const Stretch& stretch : read_stretches(in)) shape[stretch.axis] = stretch.to;
  return shape;
}

// Shrinking first keeps every result within x or y. The inner axes, which cost more, are done while
// the image is small.
std::vector<Stretch> changes_in_order(const Arguments& in) {
  std::vector<Stretch> stretches = read_stretches(in);
  std::erase_if(stretches, [](const Stretch& s) {
    return s.scale == 1 && s.from == s.to && s.start == 0 && s.end == 1;
  });
  std::ranges::sort(stretches, {}, [](const Stretch& s) {
    return std::pair(s.to > s.from, s.to > s.from ? -s.axis : s.axis);
  });
  return stretches;
}

// Gives the outputs of a crop that lie outside x their fixed value.
void extrapolate(const Arguments& in, Lowering& out, const std::vector<Stretch>& stretches) {
  if (coordinates_of(in) != Coordinates::kCrop) return;
  const Operand& y = out.output(0);
  const Operand value =
      out.cast(out.scalar(DataType::kF64, in.attributes.number("extrapolation")), y.type());
  for (const Stretch& stretch : stretches) {
    Shape shape(y.rank() - stretch.axis, 1);
    shape[0] = stretch.to;
    const Operand outside = out.table(DataType::kBool, shape, [&](std::byte* flags) {
      for (int64_t i = 0; i < stretch.to; ++i) {
        const double position = stretch.position(i);
        flags[i] = static_cast<std::byte>(position < 0 ||
                                          position > static_cast<double>(stretch.from - 1));
      }
    });
    out.apply_into(y, "Where", {value, y, outside});
  }
}

size_t rounding_of(const Arguments& in) {
  return in.attributes.choice("rounding", {"round_prefer_floor", "round_prefer_ceil", "floor",
                                           "ceil", "ceil_if_shrinking"});
}

int64_t nearest(const Stretch& stretch, size_t rounding, int64_t index) {
  const double position = stretch.position(index);
  const double whole =
      std::array{std::ceil(position - 0.5), std::floor(position + 0.5), std::floor(position),
                 std::ceil(position),
                 stretch.scale < 1 ? std::ceil(position) : std::floor(position)}[rounding];
  return std::min(static_cast<int64_t>(std::clamp(whole, 0.0, static_cast<double>(stretch.from))),
                  stretch.from - 1);
}

class Filter {
 public:
  explicit Filter(const AttributeMap& attributes)
      : is_cubic_(attributes.choice("mode", {"linear", "cubic"}) == 1),
        antialias_(attributes.flag("antialias")),
        excludes_outside_(attributes.flag("exclude_outside")),
        coefficient_(attributes.number("cubic_coefficient")) {}

  int64_t taps(const Stretch& stretch) const {
    return 2 * static_cast<int64_t>(std::ceil((is_cubic_ ? 2 : 1) / squeeze(stretch)));
  }

  int64_t first(const Stretch& stretch, int64_t index) const {
    return static_cast<int64_t>(std::floor(stretch.position(index))) + 1 - taps(stretch) / 2;
  }

  std::vector<double> weights(const Stretch& stretch, int64_t index) const {
    std::vector<double> all(taps(stretch));
    const double position = stretch.position(index);
    int64_t pixel = first(stretch, index);
    for (double& weight : all) {
      const double distance = std::abs(static_cast<double>(pixel) - position) * squeeze(stretch);
      if (!excludes_outside_ || (pixel >= 0 && pixel < stretch.from))
        weight = is_cubic_ ? cubic_weight(distance, coefficient_) : std::max(1 - distance, 0.0);
      ++pixel;
    }
    const double sum = std::accumulate(all.begin(), all.end(), 0.0);
    for (double& weight : all) weight /= sum;
    return all;
  }

 private:
  double squeeze(const Stretch& stretch) const {
    const double scale = stretch.sized
                             ? static_cast<double>(stretch.to) / static_cast<double>(stretch.from)
                             : stretch.scale;
    return antialias_ ? std::min(scale, 1.0) : 1;
  }

  bool is_cubic_, antialias_, excludes_outside_;
  double coefficient_;
};

// y and x have no gaps, and their axes lie in one order.
void emit_blend(Lowering& out, const Operand& y, const Operand& x, const Stretch& stretch,
                const Filter& filter) {
  constexpr int64_t kLeastInner = 6;  // below that, the table lists each inner position
  const Slices slices =
      slices_of(stretch.from > 1 ? x.tensor : y.tensor, {stretch.axis, stretch.axis + 1});
  const int64_t listed = slices.inner < kLeastInner ? slices.inner : 1, taps = filter.taps(stretch);
  require(stretch.from * listed <= kMostPixels, Status::kBadShape, "x has shape ", x.shape(),
          "; expected under 2^31 pixels along axis ", stretch.axis);
  const Blend blend{{slices.outer, stretch.from * listed, slices.inner / listed},
                    stretch.to * listed,
                    taps,
                    slices.outer};
  const auto table = [&]<class T>(DataType type, T /*element*/, const auto& values_for) {
    return out.table(type, {taps, blend.positions}, [&](std::byte* data) {
      for (int64_t i = 0; i < stretch.to; ++i) {
        const auto value = values_for(i);
        for (int64_t tap = 0; tap < taps; ++tap) {
          for (int64_t j = 0; j < listed; ++j)
            reinterpret_cast<T*>(data)[tap * blend.positions + i * listed + j] =
                static_cast<T>(value(tap, j));
        }
      }
    });
  };
  const Operand indices = table(DataType::kI32, int32_t{}, [&](int64_t i) {
    return [&, first = filter.first(stretch, i)](int64_t tap, int64_t j) {
      return std::clamp<int64_t>(first + tap, 0, stretch.from - 1) * listed + j;
    };
  });
  const Operand weights = table(DataType::kF32, float{}, [&](int64_t i) {
    return [all = filter.weights(stretch, i)](int64_t tap, int64_t /*j*/) { return all[tap]; };
  });
  out.emit(out.target.plan(blend), {&x, &indices, &weights}, {&y});
}

}  // namespace

Inferred infer_resize(const Arguments& in) {
  rounding_of(in);
  return resized_shape(in);
}

void lower_resize(const Arguments& in, Lowering& out) {
  const std::vector<Stretch> stretches = changes_in_order(in);
  const size_t rounding = rounding_of(in);
  Operand from = in[kImage];
  for (const Stretch& stretch : stretches) {
    Shape shape = from.shape();
    shape[stretch.axis] = stretch.to;
    const Operand to = &stretch == &stretches.back()
                           ? out.output(0)
                           : out.temporary(dense_like(from.tensor, shape));
    const Operand indices =
        out.integers(stretch.to, [&](int64_t i) { return nearest(stretch, rounding, i); });
    out.apply_into(to, "Gather", {from, indices}, {{"axis", stretch.axis}});
    from = to;
  }
  out.copy(from, out.output(0));
  extrapolate(in, out, stretches);
}

Inferred infer_interpolate(const Arguments& in) {
  static_cast<void>(Filter(in.attributes));
  return resized_shape(in);
}

void lower_interpolate(const Arguments& in, Lowering& out) {
  const std::vector<Stretch> stretches = changes_in_order(in);
  const Operand &x = in[kImage], &y = out.output(0);
  // Whichever of the two is smaller changes its layout.
  const bool as_y = y.tensor.elements() >= x.tensor.elements();
  const Tensor order = dense_like((as_y ? y : x).tensor, DataType::kF32);
  Operand from = out.laid_as(x, dense_like(order, x.shape()));
  for (const Stretch& stretch : stretches) {
    Shape shape = from.shape();
    shape[stretch.axis] = stretch.to;
    const Tensor layout = dense_like(order, shape);
    const Operand to =
        &stretch == &stretches.back() ? out.destination(y, layout) : out.temporary(layout);
    emit_blend(out, to, from, stretch, Filter(in.attributes));
    from = to;
  }
  out.copy(kFloats.contains(y.type()) ? from : out.apply("Round", {from}), y);
  extrapolate(in, out, stretches);
}

}  // namespace tilework::resample
