// Operators that move elements in a fixed pattern, as copies between views.
#include "lower/registry.h"

namespace tilework::arrange {
namespace {

constexpr Port kX{.name = "x", .types = kAllTypes};

// Pad

enum PadInput : uint8_t { kPads = 1, kValue, kAxes };
enum class Border : uint8_t { kConstant, kEdge, kReflect, kWrap };

constexpr std::array kPadInputs{
    kX, list_port("pads"),
    Port{.name = "value", .types = kAllTypes, .same_type_as = 0, .optional = true},
    list_port("axes", true)};
constexpr Prototype kPad{"Pad", kPadInputs, kLikeFirstInput};
constexpr std::array kPadAttributes{AttributePort{"mode", AttributeKind::kText, "constant"}};

Border border_of(const Arguments& in) {
  return static_cast<Border>(in.attributes.choice("mode", {"constant", "edge", "reflect", "wrap"}));
}

// Along one axis. A negative pad cuts x before any border is made from it.
struct Padding {
  int64_t before = 0, after = 0;

  Range kept(int64_t size) const { return Range{-before, size + after}.clipped(size); }
};

std::vector<Padding> read_paddings(const Arguments& in) {
  const Shape pads = in[kPads].integers();
  const std::vector<int> axes = in.inputs[kAxes]
                                    ? resolve_axes(in[kAxes].integers(), "x", in.rank(0))
                                    : first_axes(in.rank(0));
  const auto is_sane = [](int64_t pad) { return pad >= -kSizeLimit && pad <= kSizeLimit; };
  require(pads.size() == 2 * axes.size() && std::ranges::all_of(pads, is_sane), Status::kBadParam,
          "pads are ", pads, "; expected ", axes.size(), " before and as many after");
  std::vector<Padding> paddings(in.rank(0));
  for (size_t i = 0; i < axes.size(); ++i) paddings[axes[i]] = {pads[i], pads[axes.size() + i]};
  return paddings;
}

Inferred infer_pad(const Arguments& in) {
  if (in.inputs[kValue]) in.single(kValue);
  const bool copies_x = border_of(in) != Border::kConstant;
  const std::vector<Padding> paddings = read_paddings(in);
  Shape shape = in.shape(0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == kUnknown) continue;
    const bool is_left = !paddings[axis].kept(shape[axis]).empty();
    shape[axis] += paddings[axis].before + paddings[axis].after;
    require(shape[axis] == 0 || (shape[axis] > 0 && (is_left || !copies_x)), Status::kBadShape,
            "pads are ", in[kPads].integers(), "; expected them to leave something of x, of shape ",
            in.shape(0));
  }
  return shape;
}

int64_t border_source(Border border, int64_t at, int64_t size) {
  if (border == Border::kEdge || size == 1) return std::clamp<int64_t>(at, 0, size - 1);
  const int64_t period = border == Border::kWrap ? size : 2 * size - 2;
  const int64_t phase = at - floor_div(at, period) * period;
  return phase < size ? phase : period - phase;
}

// The middle first, and then its borders, from the last axis back.
void lower_pad(const Arguments& in, Lowering& out) {
  const std::vector<Padding> paddings = read_paddings(in);
  const Border border = border_of(in);
  const Operand& y = out.output(0);
  const Operand value = in.inputs[kValue] ? in[kValue].viewed({}, {}) : out.scalar(y.type(), 0);
  Operand x = in[0];
  for (int axis = 0; axis < y.rank(); ++axis) {
    const Range kept = paddings[axis].kept(x.shape()[axis]);
    x = x.sliced(axis, kept.begin, kept.size());
  }
  if (x.tensor.elements() == 0) return out.copy(value, y);

  const auto middle = [&](int axis) {
    const int64_t before = std::max<int64_t>(paddings[axis].before, 0);
    return Range{before, before + x.shape()[axis]};
  };
  std::vector<Operand> within{y};  // the middle of the first axes
  for (int axis = 0; axis < y.rank(); ++axis)
    within.push_back(within.back().sliced(axis, middle(axis).begin, middle(axis).size()));
  out.copy(x, within.back());
  for (int axis = y.rank(); axis-- > 0;) {
    const Range done = middle(axis);
    for (const Range side : {Range{0, done.begin}, Range{done.end, y.shape()[axis]}}) {
      if (side.empty()) continue;
      const Operand to = within[axis].sliced(axis, side.begin, side.size());
      if (border == Border::kConstant) {
        out.copy(value, to);
        continue;
      }
      const Operand sources = out.integers(side.size(), [&](int64_t i) {
        return border_source(border, side.begin + i - done.begin, done.size());
      });
      out.apply_into(to, "Gather", {within[axis + 1], sources}, {{"axis", axis}});
    }
  }
}

// Tile

constexpr std::array kTileInputs{kX, list_port("repeats")};
constexpr Prototype kTile{"Tile", kTileInputs, kLikeFirstInput};

Inferred infer_tile(const Arguments& in) {
  const Shape repeats = in[1].integers();
  Shape shape = in.shape(0);
  require(repeats.size() == shape.size() && (repeats.empty() || std::ranges::min(repeats) >= 0),
          Status::kBadParam, "repeats are ", repeats, "; expected ", shape.size(),
          ", none negative");
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = product_of(std::array{shape[axis], repeats[axis]});
  return shape;
}

void lower_tile(const Arguments& in, Lowering& out) {
  const Tensor &x = in[0].tensor, &y = out.output(0).tensor;
  Shape shape, from, to;
  const auto add_axis = [&](int64_t size, int64_t x_stride, int64_t y_stride) {
    if (size == 1) return;
    shape.push_back(size);
    from.push_back(x_stride);
    to.push_back(y_stride);
  };
  for (int axis = 0; axis < x.rank(); ++axis) {
    add_axis(y.shape[axis] / x.shape[axis], 0, y.strides[axis] * x.shape[axis]);
    add_axis(x.shape[axis], x.strides[axis], y.strides[axis]);
  }
  out.copy(in[0].viewed(shape, from), out.output(0).viewed(shape, to));
}

// DepthToSpace and SpaceToDepth

constexpr std::array kOnlyX{kX};
constexpr Prototype kDepthToSpace{"DepthToSpace", kOnlyX, kLikeFirstInput};
constexpr Prototype kSpaceToDepth{"SpaceToDepth", kOnlyX, kLikeFirstInput};
constexpr std::array kBlockAttributes{AttributePort{"blocksize", AttributeKind::kInteger},
                                      AttributePort{"mode", AttributeKind::kText, "DCR"}};

bool has_channels_outermost(const Arguments& in) {
  return in.attributes.choice("mode", {"DCR", "CRD"}) == 1;
}

template <bool ToSpace>
Inferred infer_blocks(const Arguments& in) {
  has_channels_outermost(in);
  const int64_t block = in.attributes.integer("blocksize");
  require(block >= 1 && block <= 1 << 24, Status::kBadParam, "blocksize is ", block,
          "; expected 1 to 2^24");
  Shape shape = in.shape(0);
  require(shape.size() == 4, Status::kBadShape, "x has shape ", shape, "; expected [N, C, H, W]");
  for (size_t axis = 1; axis < 4; ++axis) {
    const int64_t factor = axis == 1 ? block * block : block;
    if (shape[axis] == kUnknown) continue;
    const bool shrinks = (axis == 1) == ToSpace;
    require(!shrinks || shape[axis] % factor == 0, Status::kBadShape, "x has shape ", in.shape(0),
            "; expected a multiple of ", factor, " on axis ", axis);
    shape[axis] = shrinks ? shape[axis] / factor : saturating_product({shape[axis], factor});
  }
  return shape;
}

// Both are seen as [N, C, H, block, W, block].
template <bool ToSpace>
void lower_blocks(const Arguments& in, Lowering& out) {
  const Operand &deep = ToSpace ? in[0] : out.output(0), &wide = ToSpace ? out.output(0) : in[0];
  const int64_t block = in.attributes.integer("blocksize");
  const int64_t n = wide.shape()[0], c = wide.shape()[1], h = deep.shape()[2], w = deep.shape()[3];
  const Operand spread = out.reshape(wide, {n, c, h, block, w, block});
  const Operand stacked =
      has_channels_outermost(in)
          ? out.reshape(deep, {n, c, block, block, h, w}).permuted({0, 1, 4, 2, 5, 3})
          : out.reshape(deep, {n, block, block, c, h, w}).permuted({0, 3, 4, 1, 5, 2});
  ToSpace ? out.copy(stacked, spread) : out.copy(spread, stacked);
}

// Trilu

constexpr std::array kTriluInputs{kX, list_port("k", true)};
constexpr Prototype kTrilu{"Trilu", kTriluInputs, kLikeFirstInput};
constexpr std::array kUpper{AttributePort{"upper", AttributeKind::kInteger, "1"}};

Inferred infer_trilu(const Arguments& in) {
  require(in.rank(0) >= 2, Status::kBadShape, "x has shape ", in.shape(0), "; expected matrices");
  if (in.inputs[1]) in.single(1);
  in.attributes.flag("upper");
  return in.shape(0);
}

// The mask has one value for each diagonal.
void lower_trilu(const Arguments& in, Lowering& out) {
  const int64_t rows = in.shape(0).rbegin()[1], columns = in.shape(0).back();
  const int64_t k = in.inputs[1] ? in[1].integers()[0] : 0;
  const bool upper = in.attributes.flag("upper");
  const Operand diagonals = out.table(DataType::kBool, {rows + columns - 1}, [&](std::byte* kept) {
    for (int64_t d = 1 - rows; d < columns; ++d)
      kept[rows - 1 + d] = static_cast<std::byte>(upper ? d >= k : d <= k);
  });
  out.apply_into(
      out.output(0), "Where",
      {in[0], out.scalar(in[0].type(), 0), diagonals.viewed({rows, columns}, {-1, 1}, rows - 1)});
}

constexpr std::array kOperators{
    Operator{.prototype = &kPad,
             .attributes = kPadAttributes,
             .infer_shapes = one_shape<infer_pad>,
             .outline = first_rank,
             .lower = lower_pad,
             .on_cuda = true},
    Operator{.prototype = &kTile,
             .infer_shapes = one_shape<infer_tile>,
             .outline = first_rank,
             .lower = lower_tile,
             .on_cuda = true},
    Operator{.prototype = &kDepthToSpace,
             .attributes = kBlockAttributes,
             .infer_shapes = one_shape<infer_blocks<true>>,
             .lower = lower_blocks<true>,
             .on_cuda = true},
    Operator{.prototype = &kSpaceToDepth,
             .attributes = kBlockAttributes,
             .infer_shapes = one_shape<infer_blocks<false>>,
             .lower = lower_blocks<false>,
             .on_cuda = true},
    Operator{.prototype = &kTrilu,
             .attributes = kUpper,
             .infer_shapes = one_shape<infer_trilu>,
             .outline = first_shape,
             .lower = lower_trilu,
             .on_cuda = true},
};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::arrange
