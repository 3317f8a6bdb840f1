// MatMulNBits, GatherBlockQuantized and UnpackBits.
//
// b has a row of bytes for each of the weight's columns, and so do the scales and the zero points
// have a row of blocks. With `transposed`, all three have a column instead.
#include "lower/registry.h"
#include "ops/activation.h"
#include "ops/blocks/blocks_plan.h"

namespace tilework::blocks {
namespace {

constexpr Port kCodesPort{.name = "b", .types = {DataType::kU8}, .packs = true};
constexpr Port kScalesPort{.name = "scales", .types = kFloats, .packs = true};
constexpr Port kZeroPointsPort{.name = "zero_points",
                               .types = {DataType::kU8, DataType::kI8, DataType::kF32},
                               .optional = true,
                               .packs = true};
constexpr AttributePort kDepth{"depth", AttributeKind::kInteger};
constexpr AttributePort kBits{"bits", AttributeKind::kInteger, "4"};
constexpr AttributePort kBlockSize{"block_size", AttributeKind::kInteger, "32"};
constexpr AttributePort kSigned{"signed", AttributeKind::kInteger, "0"};
constexpr AttributePort kTransposed{"transposed", AttributeKind::kInteger, "0"};

// Checks the weight, and gives its number of columns.
int64_t count_columns(const Arguments& in) {
  const int64_t depth = in.attributes.integer("depth"), bits = in.attributes.integer("bits"),
                block_size = in.attributes.integer("block_size");
  check_block_sizes(bits, block_size);
  require(depth >= 0 && depth <= kSizeLimit, Status::kBadParam, "depth is ", depth,
          "; expected a size");
  in.attributes.flag("signed");
  const bool transposed = in.attributes.flag("transposed");
  const Shape& b = in.shape(kB);
  require(b.size() == 2 || (b.size() == 3 && !transposed), Status::kBadShape, "b has shape ", b,
          "; expected a matrix of bytes");
  const int64_t bytes = product_of(std::span(b).subspan(1)), blocks = ceil_div(depth, block_size);
  const int64_t in_row = bytes == kUnknown ? kUnknown : bytes * 8 / bits;
  const int64_t columns = transposed ? in_row : b[0], stored = transposed ? b[0] : in_row;
  require(stored == kUnknown || (stored >= depth && stored <= blocks * block_size),
          Status::kBadShape, "b has shape ", b, "; expected ", depth, " codes of ", bits,
          " bits for each column, padded at most to whole blocks of ", block_size);
  for (const Input port : {kScales, kZeroPoints})
    require_input_shape(in, port, transposed ? Shape{blocks, columns} : Shape{columns, blocks});
  return columns;
}

// Leaves the weight's operands in `inputs` as the plan reads them.
Weight read_weight(const Arguments& in, Inputs& inputs, Lowering& out) {
  const bool transposed = in.attributes.flag("transposed");
  const Shape& shape = in.shape(kB);
  const int64_t bytes = product_of(std::span(shape).subspan(1)),
                bits = in.attributes.integer("bits");
  Operand b = out.reshape(in[kB], {shape[0], bytes});
  if (bytes > 1 && b.tensor.strides[1] != 1) b = out.contiguous(b, b.type());
  inputs[kB] = b;
  const auto terms = [&](Input port) {
    const Tensor& given = in[port].tensor;
    return BlockFormat::Terms{
        given.type, {given.byte_stride(transposed ? 1 : 0), given.byte_stride(transposed ? 0 : 1)}};
  };
  Weight weight{{.columns = count_columns(in),
                 .depth = in.attributes.integer("depth"),
                 .bits = bits,
                 .block_size = in.attributes.integer("block_size"),
                 .is_signed = in.attributes.flag("signed"),
                 .order = transposed ? CodeOrder::kAlongColumns : CodeOrder::kAlongDepth,
                 .stored_depth = transposed ? shape[0] : bytes * 8 / bits,
                 .pitch = b.tensor.strides[0],
                 .scales = terms(kScales)}};
  if (in.inputs[kZeroPoints]) weight.format.zero_points = terms(kZeroPoints);
  for (const Input port : {kB, kScales, kZeroPoints})
    weight.is_constant[port - kB] = inputs[port] && inputs[port]->packable;
  return weight;
}

std::vector<const Operand*> addresses_of(const Inputs& inputs) {
  std::vector<const Operand*> all;
  for (const auto& input : inputs) all.push_back(input ? &*input : nullptr);
  return all;
}

// MatMulNBits

constexpr Port like_a(std::string_view name, bool in_place) {
  return {
      .name = name, .types = kFloats, .same_type_as = kA, .optional = true, .in_place = in_place};
}

constexpr std::array kProductInputs{Port{.name = "a", .types = kFloats},
                                    kCodesPort,
                                    kScalesPort,
                                    kZeroPointsPort,
                                    like_a("bias", false),
                                    like_a("residual", true),
                                    like_a("factor", true)};
constexpr Prototype kProduct{"MatMulNBits", kProductInputs, kLikeFirstInput};
constexpr std::array kProductAttributes{
    kDepth,      kBits,       kBlockSize,
    kSigned,     kTransposed, AttributePort{"int8_activations", AttributeKind::kInteger, "0"},
    kActivation, kSlope};

Inferred infer_product(const Arguments& in) {
  read_activation(in.attributes);
  in.attributes.flag("int8_activations");
  return product_shape(in.inputs, in.attributes.integer("depth"), count_columns(in));
}

void lower_product(const Arguments& in, Lowering& out) {
  Inputs inputs = in.inputs;
  Weight weight = read_weight(in, inputs, out);
  emit_product(std::move(inputs), std::move(weight), read_activation(in.attributes),
               in.attributes.flag("int8_activations"), out);
}

// GatherBlockQuantized

constexpr std::array kLookupInputs{Port{.name = "indices", .types = kIndexTypes}, kCodesPort,
                                   kScalesPort, kZeroPointsPort};
constexpr std::array kLookupOutputs{Port{.name = "y", .types = kFloats}};
constexpr Prototype kLookup{"GatherBlockQuantized", kLookupInputs, kLookupOutputs};
constexpr std::array kLookupAttributes{
    kDepth,  kBits,       kBlockSize,
    kSigned, kTransposed, AttributePort{"to", AttributeKind::kText, "float32"}};

Types lookup_type(const Arguments& in) {
  const auto type = static_cast<DataType>(in.attributes.choice("to", kNumPyNames));
  require(kFloats.contains(type), Status::kBadType, "to is ", type, "; expected ", kFloats);
  return {type};
}

Inferred infer_lookup(const Arguments& in) {
  count_columns(in);
  Shape shape = in.shape(kA);
  shape.push_back(in.attributes.integer("depth"));
  return shape;
}

void lower_lookup(const Arguments& in, Lowering& out) {
  Inputs inputs = in.inputs;
  inputs[kA] = out.contiguous(in[kA], in[kA].type());
  const Operand& given = out.output(0);
  const Operand y = out.destination(given, Tensor::make("y", given.type(), given.shape()));
  const Lookup problem{read_weight(in, inputs, out), y.type(), inputs[kA]->tensor};
  out.emit(out.target.plan(problem), addresses_of(inputs), {&y});
  out.copy(y, given);
}

// UnpackBits

constexpr std::array kUnpackInputs{Port{.name = "x", .types = {DataType::kU8}}};
constexpr std::array kUnpackOutputs{Port{.name = "y", .types = {DataType::kU8, DataType::kI8}}};
constexpr Prototype kUnpack{"UnpackBits", kUnpackInputs, kUnpackOutputs};
constexpr std::array kUnpackAttributes{AttributePort{"shape", AttributeKind::kIntegers}, kBits,
                                       kSigned};

Types unpacked_type(const Arguments& in) {
  return {in.attributes.flag("signed") ? DataType::kI8 : DataType::kU8};
}

Inferred infer_unpacked(const Arguments& in) {
  const Shape& shape = in.attributes.integers("shape");
  const int64_t bits = in.attributes.integer("bits");
  require(bits == 2 || bits == 4, Status::kBadParam, "bits is ", bits, "; expected 2 or 4");
  require(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }), Status::kBadParam,
          "shape is ", shape, "; expected sizes");
  const int64_t bytes = ceil_div(product_of(shape) * bits, 8);
  require(common_size(in.length(0), bytes).has_value(), Status::kBadShape, "x has shape ",
          in.shape(0), "; expected ", bytes, " bytes, for ", shape, " values of ", bits, " bits");
  return shape;
}

void lower_unpacked(const Arguments& in, Lowering& out) {
  const Operand& given = out.output(0);
  const Operand x = out.contiguous(in[0], DataType::kU8),
                y = out.destination(given, Tensor::make("y", given.type(), given.shape()));
  const Unpacking problem{y.tensor.elements(), in.attributes.integer("bits"),
                          in.attributes.flag("signed")};
  out.emit(out.target.plan(problem), {&x}, {&y});
  out.copy(y, given);
}

constexpr std::array kOperators{Operator{.prototype = &kProduct,
                                         .attributes = kProductAttributes,
                                         .infer_shapes = one_shape<infer_product>,
                                         .lower = lower_product,
                                         .layout = Prefers::kContiguous},
                                Operator{.prototype = &kLookup,
                                         .attributes = kLookupAttributes,
                                         .infer_types = lookup_type,
                                         .infer_shapes = one_shape<infer_lookup>,
                                         .lower = lower_lookup,
                                         .layout = Prefers::kContiguous},
                                Operator{.prototype = &kUnpack,
                                         .attributes = kUnpackAttributes,
                                         .infer_types = unpacked_type,
                                         .infer_shapes = one_shape<infer_unpacked>,
                                         .lower = lower_unpacked,
                                         .layout = Prefers::kContiguous}};

}  // namespace

Shape product_shape(const Inputs& inputs, int64_t depth, int64_t columns) {
  Shape shape = inputs[kA]->shape();
  require(!shape.empty() && common_size(shape.back(), depth), Status::kBadShape, "a has shape ",
          shape, "; expected a last axis of ", depth);
  shape.back() = columns;
  for (const Input port : {kBias, kResidual, kFactor}) {
    if (!inputs[port]) continue;
    const Shape expected = port == kBias ? Shape{columns} : shape;
    require(may_be_equal(inputs[port]->shape(), expected), Status::kBadShape,
            kProductInputs[port].name, " has shape ", inputs[port]->shape(), "; expected ",
            expected);
  }
  return shape;
}

void emit_product(Inputs inputs, Weight weight, const Activation& activation, bool int8_activations,
                  Lowering& out) {
  const Operand& given = out.output(0);
  const int64_t columns = given.shape().back(), rows = given.tensor.elements() / columns;
  const auto as_rows = [&](const Operand& x) -> std::optional<Operand> {
    const std::optional<Operand> view = x.reshaped({x.tensor.elements() / columns, columns});
    return view && (columns == 1 || view->tensor.strides[1] == 1) ? view : std::nullopt;
  };
  inputs[kA] = out.reshape(*inputs[kA], {rows, weight.format.depth});
  for (const Input port : {kBias, kResidual, kFactor}) {
    if (!inputs[port]) continue;
    const std::optional<Operand> view = as_rows(*inputs[port]);
    inputs[port] = view ? view : as_rows(out.contiguous(*inputs[port], given.type()));
  }
  const Operand whole =
      as_rows(given) ? given : out.temporary(Tensor::make("y", given.type(), given.shape()));
  const Operand y = as_rows(whole).value();
  const auto stride = [&](Input port) {
    return inputs[port] ? inputs[port]->tensor.byte_stride(0) : 0;
  };
  out.emit(
      out.target.plan(Product{std::move(weight), y.tensor, inputs[kA]->tensor, stride(kResidual),
                              stride(kFactor), activation, int8_activations}),
      addresses_of(inputs), {&y});
  out.copy(whole, given);
}

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::blocks
