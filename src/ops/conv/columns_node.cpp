// The operators that go between an image and its windows as columns: Col2Im adds them up, and
// DeformConv samples them at learnt offsets, and then multiplies them by its filter.
#include "cpu/range_plan.h"
#include "lower/registry.h"
#include "ops/sliding.h"

namespace tilework::columns {
namespace {

constexpr std::array kFoldInputs{Port{.name = "x", .types = kNumbers}, list_port("image_shape"),
                                 list_port("block_shape")};
constexpr Prototype kFold{"Col2Im", kFoldInputs, kLikeFirstInput};
constexpr std::array kFoldAttributes{kStrides, kPads, kDilations, kAutoPad};

struct Folding {
  Shape image, taps;  // the first with its batch and channels
  Sliding sliding;
};

Folding folding_of(const Arguments& in) {
  require_input_shape(in, 0, Shape(3, kUnknown));
  const Shape sizes = in[1].integers(), taps = in[2].integers();
  require(!taps.empty() && sizes.size() == taps.size() && std::ranges::min(sizes) > 0 &&
              std::ranges::min(taps) > 0 && product_of(sizes) <= kSizeLimit &&
              product_of(taps) <= INT32_MAX,
          Status::kBadParam, "image_shape is ", sizes, " and block_shape ", taps,
          "; expected as many of each, all positive");
  const int64_t rows = in.shape(0)[1], channels = rows == kUnknown ? rows : rows / product_of(taps);
  Shape image = image_shape(in.shape(0)[0], channels, sizes);
  Sliding sliding(in.attributes, image, taps);
  require_input_shape(
      in, 0, {kUnknown, product_of(Shape{channels, product_of(taps)}), product_of(sliding.output)});
  return {std::move(image), taps, std::move(sliding)};
}

// Each tap's column is added to a strided view of the padded image.
void lower_fold(const Arguments& in, Lowering& out) {
  const auto& [image, taps, sliding] = folding_of(in);
  const Operand x = out.widened(in[0]);
  Shape sizes = image, apart{image[0], image[1], product_of(taps)};
  for (size_t i = 0; i < taps.size(); ++i) {
    sizes[2 + i] += sliding.pads[2 * i] + sliding.pads[2 * i + 1];
    apart.push_back(sliding.output[i]);
  }
  Operand sums = out.temporary(Tensor::make("the padded image", x.type(), sizes));
  out.copy(out.scalar(x.type(), 0), sums);
  const Operand columns = out.reshape(x, apart);
  for (int64_t tap = 0; tap < apart[2]; ++tap) {
    Operand pixels = sums;
    for (int64_t i = std::ssize(taps) - 1, rest = tap; i >= 0; rest /= taps[i--]) {
      pixels = pixels.sliced(static_cast<int>(2 + i), rest % taps[i] * sliding.dilations[i],
                             sliding.output[i], sliding.strides[i]);
    }
    out.apply_into(pixels, "Add", {pixels, columns.at(2, tap)});
  }
  for (size_t i = 0; i < taps.size(); ++i)
    sums = sums.sliced(static_cast<int>(2 + i), sliding.pads[2 * i], image[2 + i]);
  out.copy(sums, out.output(0));
}

enum Input : uint8_t { kX, kFilter, kOffsets, kBias, kMask };
constexpr std::array kDeformInputs{
    Port{.name = "x", .types = kReals}, Port{.name = "filter", .types = kReals, .same_type_as = kX},
    Port{.name = "offsets", .types = kReals, .same_type_as = kX},
    Port{.name = "bias", .types = kReals, .same_type_as = kX, .optional = true},
    Port{.name = "mask", .types = kReals, .same_type_as = kX, .optional = true}};
constexpr Prototype kDeform{"DeformConv", kDeformInputs, kLikeFirstInput};
constexpr std::array kDeformAttributes{
    kStrides,
    kPads,
    kDilations,
    kAutoPad,
    AttributePort{"groups", AttributeKind::kInteger, "1"},
    AttributePort{"offset_groups", AttributeKind::kInteger, "1"}};

Shape taps_of(const Arguments& in) { return {in.shape(kFilter)[2], in.shape(kFilter)[3]}; }

Inferred infer_deform(const Arguments& in) {
  for (const Input port : {kX, kFilter, kOffsets})
    require_input_shape(in, port, Shape(4, kUnknown));
  const Shape &x = in.shape(kX), &filter = in.shape(kFilter);
  if (!in.known()) return Shape{x[0], filter[0], in.shape(kOffsets)[2], in.shape(kOffsets)[3]};
  const int64_t groups = in.attributes.integer("groups"),
                sets = in.attributes.integer("offset_groups");
  require(groups > 0 && sets > 0 && x[1] > 0 && x[1] % groups == 0 && x[1] % sets == 0 &&
              filter[0] % groups == 0 && filter[1] == x[1] / groups && filter[2] > 0 &&
              filter[3] > 0,
          Status::kBadShape, "x has shape ", x, " and filter ", filter, "; expected channels for ",
          groups, " groups, and for ", sets, " of offsets");
  const Shape pixels = Sliding(in.attributes, x, taps_of(in)).output;
  const int64_t samples = saturating_product({sets, filter[2], filter[3]});
  require_input_shape(in, kOffsets, image_shape(x[0], 2 * samples, pixels));
  require_input_shape(in, kMask, image_shape(x[0], samples, pixels));
  require_input_shape(in, kBias, {filter[0]});
  return image_shape(x[0], filter[0], pixels);
}

// From channels-last x to [sample][pixel][tap][channel], so that a pixel's weights serve a run.
template <class T>
struct Sampler {
  Shape x, taps;
  Sliding sliding;
  int64_t sets;

  void operator()(const Call& call, Range range, std::byte* /*scratch*/) const {
    const int64_t pixels = product_of(sliding.output), area = product_of(taps), run = x[1] / sets;
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      const int64_t sample = unit / pixels, pixel = unit % pixels;
      for (int64_t point = 0; point < sets * area; ++point) {
        const int64_t set = point / area, tap = point % area, plane = sample * sets * area + point;
        const auto place = [&](int64_t axis, int64_t window, int64_t step) {
          return static_cast<T>(window * sliding.strides[axis] + step * sliding.dilations[axis] -
                                sliding.pads[2 * axis]) +
                 cpu::input_of<T>(call, 1)[(2 * plane + axis) * pixels + pixel];
        };
        const T* const mask = cpu::input_of<T>(call, 2);
        blend(cpu::input_of<T>(call, 0) + sample * x[1] * x[2] * x[3] + set * run,
              place(0, pixel / sliding.output[1], tap / taps[1]),
              place(1, pixel % sliding.output[1], tap % taps[1]),
              mask != nullptr ? mask[plane * pixels + pixel] : 1,
              {cpu::output_of<T>(call) + (unit * area + tap) * x[1] + set * run,
               static_cast<size_t>(run)});
      }
    }
  }

  void blend(const T* image, T row, T column, T factor, std::span<T> to) const {
    std::ranges::fill(to, std::isnan(row) || std::isnan(column) ? NAN : 0);
    const T top = std::floor(row), left = std::floor(column);
    if (!(top >= -1 && top < static_cast<T>(x[2]) && left >= -1 && left < static_cast<T>(x[3])))
      return;
    for (const int64_t down : {0, 1}) {
      for (const int64_t across : {0, 1}) {
        const int64_t i = static_cast<int64_t>(top) + down, j = static_cast<int64_t>(left) + across;
        if (i < 0 || i >= x[2] || j < 0 || j >= x[3]) continue;
        const T weight = factor * (down == 1 ? row - top : 1 - (row - top)) *
                         (across == 1 ? column - left : 1 - (column - left));
        const T* const from = image + (i * x[3] + j) * x[1];
        for (size_t c = 0; c < to.size(); ++c) to[c] += weight * from[c];
      }
    }
  }
};

void lower_deform(const Arguments& in, Lowering& out) {
  const Operand& y = out.output(0);
  const DataType type = wide_type(y.type());
  const Shape &image = in.shape(kX), &filter = in.shape(kFilter), taps = taps_of(in);
  const Sliding sliding(in.attributes, image, taps);
  const int64_t groups = in.attributes.integer("groups"),
                sets = in.attributes.integer("offset_groups");
  const int64_t pixels = product_of(sliding.output), area = product_of(taps);
  const Operand x = out.contiguous(in[kX].permuted({0, 2, 3, 1}), type),
                offsets = out.contiguous(in[kOffsets], type);
  const Operand mask = in.inputs[kMask] ? out.contiguous(in[kMask], type) : Operand();
  const Operand columns =
      out.temporary(Tensor::make("the columns", type, {image[0], pixels, area, groups, filter[1]}));
  const cpu::Units units{"bilinear columns", image[0] * pixels,
                         static_cast<double>(area * (50 * sets + image[1]))};
  out.emit(cpu::plan_ranges(units, out.target.machine,
                            type == DataType::kF32
                                ? cpu::RangeKernel(Sampler<float>{image, taps, sliding, sets})
                                : Sampler<double>{image, taps, sliding, sets}),
           {&x, &offsets, in.inputs[kMask] ? &mask : nullptr}, {&columns});
  const int64_t depth = area * filter[1];
  const Operand weights = out.reshape(out.widened(in[kFilter]).permuted({0, 2, 3, 1}),
                                      {groups, filter[0] / groups, depth});
  const Operand windows =
      out.reshape(columns.permuted({0, 3, 1, 2, 4}), {image[0], groups, pixels, depth});
  const Operand sums = out.reshape(out.apply(type == DataType::kF32 ? "MatMul" : "WideMatMul",
                                             {weights, windows.permuted({0, 1, 3, 2})}),
                                   y.shape());
  if (!in.inputs[kBias]) return out.copy(sums, y);
  out.apply_into(y, "Add", {sums, out.widened(in[kBias]).unsqueezed(1).unsqueezed(2)});
}

constexpr std::array kOperators{
    Operator{
        .prototype = &kFold,
        .attributes = kFoldAttributes,
        .infer_shapes = [](const Arguments& in) { return Shapes{folding_of(in).image}; },
        .outline =
            [](const Arguments& in) { return of_rank(in.length(1) < 0 ? -1 : 2 + in.length(1)); },
        .lower = lower_fold,
        .layout = Prefers::kContiguous},
    Operator{.prototype = &kDeform,
             .attributes = kDeformAttributes,
             .infer_shapes = one_shape<infer_deform>,
             .lower = lower_deform,
             .layout = Prefers::kContiguous}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::columns
