// The operators that only see their input in another way, and so cost nothing unless they must
// copy.
#include "lower/registry.h"

namespace tilework::view {
namespace {

constexpr Port kX{.name = "x", .types = kAllTypes};
constexpr std::array kOnlyX{kX};
constexpr std::array kWithShape{kX, list_port("shape")};
constexpr std::array kWithAxes{kX, list_port("axes")};
constexpr std::array kMaybeAxes{kX, list_port("axes", true)};
constexpr std::array kWithRanges{kX, list_port("starts"), list_port("ends"),
                                 list_port("axes", true), list_port("steps", true)};

Inferred infer_reshape(const Arguments& in) {
  const Shape given = in[1].integers();
  const bool allow_zero = in.attributes.flag("allow_zero");
  const auto refuse_unless = [&](bool holds) {
    require(holds, Status::kBadShape, "shape is ", given,
            "; expected one that holds the elements of x, of shape ", in.shape(0));
  };
  Shape shape = given;
  refuse_unless(std::ranges::count(given, -1) <= 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool copies = given[axis] == 0 && !allow_zero;
    refuse_unless(given[axis] >= -1 && (!copies || axis < in.shape(0).size()));
    if (copies) shape[axis] = in.shape(0)[axis];
  }
  if (!in.known()) return shape;
  const int64_t elements = product_of(in.shape(0));
  if (auto* const open = std::ranges::find(shape, kUnknown); open != shape.end()) {
    *open = 1;
    refuse_unless(product_of(shape) > 0);
    *open = elements / product_of(shape);
  }
  refuse_unless(product_of(shape) == elements);
  return shape;
}

Inferred outline_reshape(const Arguments& in) { return of_rank(in.length(1)); }

Inferred infer_flatten(const Arguments& in) {
  const int64_t given = in.attributes.integer("axis");
  const int axis = given == in.rank(0) ? in.rank(0) : resolve_axis(given, "x", in.rank(0));
  const std::span sizes(in.shape(0));
  return Shape{product_of(sizes.first(axis)), product_of(sizes.subspan(axis))};
}

Inferred infer_squeeze(const Arguments& in) {
  Shape shape = in.shape(0);
  if (!in.inputs[1]) {
    if (!in.known()) return std::nullopt;
    Shape kept;
    std::ranges::copy_if(shape, std::back_inserter(kept), [](int64_t size) { return size != 1; });
    return kept;
  }
  std::vector<int> axes = resolve_axes(in[1].integers(), "x", in.rank(0));
  std::ranges::sort(axes, std::greater());
  for (const int axis : axes) {
    require(common_size(shape[axis], 1).has_value(), Status::kBadShape, "x has shape ", in.shape(0),
            "; expected size 1 on axis ", axis);
    shape.erase(shape.begin() + axis);
  }
  return shape;
}

Inferred infer_unsqueeze(const Arguments& in) {
  const Shape given = in[1].integers();
  std::vector<int> axes =
      resolve_axes(given, "the result", in.rank(0) + static_cast<int>(given.size()));
  std::ranges::sort(axes);
  Shape shape = in.shape(0);
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return shape;
}

template <int Sign>
Inferred outline_with_axes(const Arguments& in) {
  return in.length(1) == kUnknown ? std::nullopt : of_rank(in.rank(0) + Sign * in.length(1));
}

std::vector<Operand> reshaped(const Arguments& in, const Shapes& shapes) {
  const std::optional<Operand> view = in[0].reshaped(*shapes[0]);
  return view ? std::vector{*view} : std::vector<Operand>();
}

void copy_in_order(const Arguments& in, Lowering& out) {
  out.copy(in[0], out.output(0).reshaped(in.shape(0)).value());
}

// Picks values, such as sizes or strides, in the order of the new axes.
Shape permuted(const Arguments& in, const Shape& values) {
  const Shape& given = in.attributes.integers("perm");
  if (given.empty()) return {values.rbegin(), values.rend()};
  require(given.size() == values.size(), Status::kBadParam, "perm is ", given, "; expected ",
          values.size(), " axes");
  Shape result;
  for (const int axis : resolve_axes(given, "x", in.rank(0))) result.push_back(values[axis]);
  return result;
}

Inferred infer_transpose(const Arguments& in) { return permuted(in, in.shape(0)); }

std::vector<Operand> transposed(const Arguments& in, const Shapes& shapes) {
  return {in[0].viewed(*shapes[0], permuted(in, in[0].tensor.strides))};
}

Inferred infer_expand(const Arguments& in) {
  const Shape given = in[1].integers();
  const bool valid = given.empty() || std::ranges::min(given) >= 0;
  Inferred shape = valid ? broadcast_together(in.shape(0), given) : std::nullopt;
  require(shape.has_value(), Status::kBadShape, "shape is ", given,
          "; expected one that broadcasts with x, of shape ", in.shape(0));
  return shape;
}

// Only a size of 1 can change.
Inferred outline_expand(const Arguments& in) {
  const Inferred given = of_rank(in.length(1));
  return given ? broadcast_together(in.shape(0), *given) : std::nullopt;
}

std::vector<Operand> expanded(const Arguments& in, const Shapes& shapes) {
  return {in[0].broadcast_to(*shapes[0])};
}

struct Cut {
  int axis;
  int64_t start, step, count;
};

std::vector<Cut> read_cuts(const Arguments& in) {
  const Shape starts = in[1].integers(), ends = in[2].integers();
  const std::vector<int> first = first_axes(static_cast<int>(starts.size()));
  const std::vector<int> axes = resolve_axes(
      in.inputs[3] ? in[3].integers() : Shape(first.begin(), first.end()), "x", in.rank(0));
  const Shape steps = in.inputs[4] ? in[4].integers() : Shape(starts.size(), 1);
  require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      Status::kBadParam, "there are ", starts.size(),
      " starts; expected as many ends, axes and steps");
  std::vector<Cut> cuts;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = in.shape(0)[axes[i]], step = std::clamp(steps[i], -kSizeLimit, kSizeLimit);
    require(step != 0, Status::kBadParam, "steps are ", steps, "; expected none to be 0");
    if (size <= 0) {
      cuts.push_back({axes[i], 0, 1, size});
      continue;
    }
    const auto within = [&](int64_t at, int64_t least) {
      return std::clamp(at < 0 ? at + size : at, least, step < 0 ? size - 1 : size);
    };
    const int64_t start = within(starts[i], 0), end = within(ends[i], step < 0 ? -1 : 0);
    const int64_t count =
        std::max<int64_t>(ceil_div(step < 0 ? start - end : end - start, std::abs(step)), 0);
    cuts.push_back({axes[i], start, count > 1 ? step : 1, count});
  }
  return cuts;
}

Inferred infer_slice(const Arguments& in) {
  Shape shape = in.shape(0);
  for (const Cut& cut : read_cuts(in)) shape[cut.axis] = cut.count;
  return shape;
}

Inferred outline_slice(const Arguments& in) {
  if (!in.inputs[3] || in[3].constant == nullptr) return first_rank(in);
  Shape shape = in.shape(0);
  for (const int axis : resolve_axes(in[3].integers(), "x", in.rank(0))) shape[axis] = kUnknown;
  return shape;
}

std::vector<Operand> sliced(const Arguments& in, const Shapes& shapes) {
  Shape strides = in[0].tensor.strides;
  int64_t shift = 0;
  for (const Cut& cut : read_cuts(in)) {
    shift += cut.start * in[0].tensor.byte_stride(cut.axis);
    strides[cut.axis] *= cut.step;
  }
  return {in[0].viewed(*shapes[0], strides, shift)};
}

// The number of parts is num_outputs, or the length of sizes.
Types split_types(const Arguments& in) {
  int64_t count = in.attributes.integer("num_outputs");
  if (count == 0 && in.inputs[1] && in.rank(1) == 1) count = in.shape(1)[0];
  require(count >= 1 && count <= kLongestList, Status::kBadParam,
          "expected num_outputs, or sizes of a known length, to give 1 to ", kLongestList,
          " parts");
  Types types(count, in[0].tensor.type);
  return types;
}

Shape split_sizes(const Arguments& in, int64_t total) {
  const int64_t count = std::ssize(split_types(in));
  if (in.inputs[1]) {
    Shape sizes = in[1].integers();
    int64_t sum = 0;
    for (const int64_t size : sizes)
      sum =
          std::min(sum + (size >= 0 && size <= kSizeLimit ? size : kSizeLimit + 1), kSizeLimit + 1);
    require(std::ssize(sizes) == count && sum <= kSizeLimit && common_size(sum, total),
            Status::kBadShape, "sizes are ", sizes, "; expected ", count,
            ", none negative, that add up to the axis of x, of shape ", in.shape(0));
    return sizes;
  }
  Shape sizes(count, total == kUnknown ? kUnknown : ceil_div(total, count));
  if (total != kUnknown) sizes.back() = total - (count - 1) * sizes[0];
  require(total == kUnknown || sizes.back() >= 0, Status::kBadShape, "num_outputs is ", count,
          " for an axis of ", total, "; expected equal parts of which only the last is smaller");
  return sizes;
}

Shapes split_shapes(const Arguments& in) {
  const int axis = in.axis();
  Shapes shapes;
  for (const int64_t size : split_sizes(in, in.shape(0)[axis]))
    shapes.emplace_back(in.shape(0)).value()[axis] = size;
  return shapes;
}

Inferred outline_split(const Arguments& in) {
  Shape shape = in.shape(0);
  shape[in.axis()] = kUnknown;
  return shape;
}

std::vector<Operand> parts(const Arguments& in, const Shapes& shapes) {
  const int axis = in.axis();
  std::vector<Operand> views;
  int64_t start = 0;
  for (const Inferred& shape : shapes) {
    views.push_back(
        in[0].viewed(*shape, in[0].tensor.strides, start * in[0].tensor.byte_stride(axis)));
    start += (*shape)[axis];
  }
  return views;
}

constexpr std::array kMaybeSizes{kX, list_port("sizes", true)};
constexpr std::array kParts{
    Port{.name = "parts", .types = kAllTypes, .same_type_as = 0, .variadic = true}};

constexpr Prototype kExpand{"Expand", kWithShape, kLikeFirstInput};
constexpr Prototype kIdentity{"Identity", kOnlyX, kLikeFirstInput};
constexpr Prototype kReshape{"Reshape", kWithShape, kLikeFirstInput};
constexpr Prototype kFlatten{"Flatten", kOnlyX, kLikeFirstInput};
constexpr Prototype kSqueeze{"Squeeze", kMaybeAxes, kLikeFirstInput};
constexpr Prototype kUnsqueeze{"Unsqueeze", kWithAxes, kLikeFirstInput};
constexpr Prototype kTranspose{"Transpose", kOnlyX, kLikeFirstInput};
constexpr Prototype kSlice{"Slice", kWithRanges, kLikeFirstInput};
constexpr Prototype kSplit{"Split", kMaybeSizes, kParts};

constexpr std::array kSplitAttributes{AttributePort{"axis", AttributeKind::kInteger, "0"},
                                      AttributePort{"num_outputs", AttributeKind::kInteger, "0"}};
constexpr std::array kAllowZero{AttributePort{"allow_zero", AttributeKind::kInteger, "0"}};
constexpr std::array kAxis{AttributePort{"axis", AttributeKind::kInteger, "1"}};
constexpr std::array kPerm{AttributePort{"perm", AttributeKind::kIntegers, ""}};
constexpr std::array kOperators{
    Operator{.prototype = &kIdentity,
             .infer_shapes = one_shape<first_shape>,
             .views = reshaped,
             .on_cuda = true},
    Operator{.prototype = &kReshape,
             .attributes = kAllowZero,
             .infer_shapes = one_shape<infer_reshape>,
             .outline = outline_reshape,
             .lower = copy_in_order,
             .views = reshaped,
             .layout = Prefers::kKeptChannels,
             .on_cuda = true},
    Operator{.prototype = &kFlatten,
             .attributes = kAxis,
             .infer_shapes = one_shape<infer_flatten>,
             .lower = copy_in_order,
             .views = reshaped,
             .layout = Prefers::kContiguous,
             .on_cuda = true},
    Operator{.prototype = &kSqueeze,
             .infer_shapes = one_shape<infer_squeeze>,
             .outline = outline_with_axes<-1>,
             .views = reshaped,
             .on_cuda = true},
    Operator{.prototype = &kUnsqueeze,
             .infer_shapes = one_shape<infer_unsqueeze>,
             .outline = outline_with_axes<1>,
             .views = reshaped,
             .on_cuda = true},
    Operator{.prototype = &kTranspose,
             .attributes = kPerm,
             .infer_shapes = one_shape<infer_transpose>,
             .views = transposed,
             .on_cuda = true},
    Operator{.prototype = &kExpand,
             .infer_shapes = one_shape<infer_expand>,
             .outline = outline_expand,
             .views = expanded,
             .on_cuda = true},
    Operator{.prototype = &kSlice,
             .infer_shapes = one_shape<infer_slice>,
             .outline = outline_slice,
             .views = sliced,
             .on_cuda = true},
    Operator{.prototype = &kSplit,
             .attributes = kSplitAttributes,
             .infer_types = split_types,
             .infer_shapes = split_shapes,
             .outline = outline_split,
             .views = parts,
             .on_cuda = true},
};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::view
