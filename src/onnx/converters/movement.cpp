// Operators that select and rearrange elements.
#include "onnx/converters/pieces.h"

namespace tilework::onnx {
namespace {

Values concatenate(Node& node) {
  return node.opset() < 4 ? node.forward("Concat", {{"axis", node.integer("axis", 1)}})
                          : forward(node);
}

Values split(Node& node) {
  const auto count = static_cast<int64_t>(node.output_count());
  const int64_t given = node.integer("num_outputs", count);
  node.require(given == count, "num_outputs is ", given, "; expected ", count);
  return node.forward("Split", {{"num_outputs", count}});
}

Values size(Node& node) {
  return {node.add("ReduceProd", {node.add("Shape", {node[0]}), Shape{0}})};
}

Values compress(Node& node) {
  const Value kept = node.add("Squeeze", {node.add("NonZero", {node[1]}), Shape{0}});
  const Value x = node.has("axis") ? node[0] : node.add("Reshape", {node[0], Shape{-1}});
  return {node.add("Gather", {x, kept}, {{"axis", node.integer("axis", 0)}})};
}

// Before opset 11, a negative index is out of range, and does not count from the end.
Values one_hot(Node& node) {
  if (node.opset() >= 11) return forward(node);
  return node.forward("OneHot", {{"indices", without_negatives(node, node[0])}});
}

Values scatter(Node& node) { return node.forward("ScatterElements"); }

constexpr Converter moving(Converter row) { return row.taking(Takes::kNarrowToMove); }

constexpr auto kMovementRows = std::to_array<Converter>({
    {"Compress", 9, "x condition", "axis", compress},
    moving({"Concat", 1, "inputs*", "axis", concatenate}),
    {"DepthToSpace", 1, "x", "blocksize mode[DCR,CRD]@11-"},
    moving({"Expand", 8, "x shape"}),
    moving({"Flatten", 1, "x", "axis"}),
    moving({"Gather", 1, "data indices", "axis"}),
    {"GatherElements", 11, "data indices", "axis"},
    {"GatherND", 11, "data indices", "batch_dims@12-"},
    {"NonZero", 9, "x"},
    {"OneHot", 9, "indices depth values", "axis", one_hot},
    {.op = "Pad",
     .since = 1,
     .inputs = "x pads@11- value@11- axes@18-",
     .attributes = "mode[constant,edge,reflect,wrap] pads@2-10 value@-10",
     .read_since = 2},
    {"Range", 11, "start limit delta", "-stash_type@27-"},
    moving({"Reshape", 1, "x shape@5-", "allowzero=allow_zero@14-"}),
    {"Scatter", 9, "data indices updates", "axis", scatter},
    {"ScatterElements", 11, "data indices updates",
     "axis reduction[none,add,mul,max,min,mean]@16-"},
    {"ScatterND", 11, "data indices updates", "reduction[none,add,mul,max,min,mean]@16-"},
    Converter{"Shape", 1, "x", "start@15- end@15-"}.taking(Takes::kNarrow),
    Converter{"Size", 1, "x", "", size}.taking(Takes::kNarrow),
    moving({"Slice", 1, "x starts@10- ends@10- axes@10- steps@10-", "starts@-9 ends@-9 axes@-9"}),
    {"SpaceToDepth", 1, "x", "blocksize mode[DCR,CRD]@28-"},
    moving({"Split", 1, "x sizes@-1 sizes@13-", "axis split?=sizes@-12 num_outputs@18-", split,
            "parts*"}),
    moving({"Squeeze", 1, "x axes@13-", "axes?@-12"}),
    {.op = "Tile", .since = 1, .inputs = "x repeats", .read_since = 6},
    moving({"Transpose", 1, "x", "perm"}),
    {"Trilu", 14, "x k", "upper"},
    moving({"Unsqueeze", 1, "x axes@13-", "axes@-12"}),
});

}  // namespace

const Family kMovementFamily{"Movement", "", kBuilt<kMovementRows>};

}  // namespace tilework::onnx
