// The reductions in a graph, where their axes are an input, and the global pools. Four have
// kernels, and the others are steps around those.
#include "lower/registry.h"
#include "ops/reduce/reduce_plan.h"

namespace tilework::reduce {
namespace {

constexpr std::array kAttributes{AttributePort{"keepdims", AttributeKind::kInteger, "0"},
                                 AttributePort{"empty_means_all", AttributeKind::kInteger, "0"}};

constexpr std::array kPoolInputs{Port{.name = "x", .types = kReals}};
constexpr std::array kInputs{Port{.name = "src", .types = kNumbers}, list_port("axes", true)};
constexpr std::array kOutputs{Port{.name = "dst", .types = kNumbers, .same_type_as = 0}};

// The axes that go, in order.
Shape axes_of(const Arguments& in) {
  std::vector<int> axes = first_axes(in.rank(0));
  if (in.inputs.size() == 1) return {axes.begin() + std::min(in.rank(0), 2), axes.end()};  // a pool
  const bool means_all = in.attributes.flag("empty_means_all");
  if (in.inputs[1] && (!means_all || in[1].tensor.elements() != 0))
    axes = resolve_axes(in[1].integers(), "src", in.rank(0));
  std::ranges::sort(axes);
  return {axes.begin(), axes.end()};
}

Inferred infer(const Arguments& in) {
  const bool keeps = in.inputs.size() == 1 || in.attributes.flag("keepdims");
  const Shape axes = axes_of(in);
  Shape shape;
  for (int axis = 0; axis < in.rank(0); ++axis) {
    const bool goes = std::ranges::binary_search(axes, axis);
    if (!goes || keeps) shape.push_back(goes ? 1 : in.shape(0)[axis]);
  }
  return shape;
}

Inferred outline(const Arguments& in) {
  if (in.attributes.flag("keepdims")) return first_rank(in);
  return in.length(1) > 0 ? of_rank(in.rank(0) - in.length(1)) : std::nullopt;
}

// Each gives its result in y, which has size 1 on `axes`.
using Reduction = void(Lowering& out, const Operand& y, const Operand& x, const Shape& axes);

template <Reduction Reduce>
void lower(const Arguments& in, Lowering& out) {
  const Shape axes = axes_of(in);
  Operand y = out.output(0);
  for (const int64_t axis : axes) {
    if (y.rank() < in.rank(0)) y = y.unsqueezed(static_cast<int>(axis));
  }
  Reduce(out, y, in[0], axes);
}

template <Kind K>
void by_kernel(Lowering& out, const Operand& y, const Operand& x, const Shape& axes) {
  if (axes.empty()) return out.copy(x, y);
  const Operand to = out.destination(y, x.type());
  out.emit(out.target.plan(check(K, {x.tensor}, {to.tensor}, {axes, true})), {&x}, {&to});
  out.copy(to, y);
}

template <Reduction Reduce>
Operand reduced(Lowering& out, const Operand& x, const Shape& axes) {
  Shape shape = x.shape();
  for (const int64_t axis : axes) shape[axis] = 1;
  Operand y = out.temporary(dense_like(x.tensor, shape));
  Reduce(out, y, x, axes);
  return y;
}

// For a root or a logarithm, integers are f64 until the end.
Operand as_real(Lowering& out, const Operand& x) {
  return out.cast(x, kFloats.contains(x.type()) ? DataType::kF32 : DataType::kF64);
}

void l1(Lowering& out, const Operand& y, const Operand& x, const Shape& axes) {
  by_kernel<Kind::kSum>(out, y, out.apply("Abs", {x}), axes);
}

void sum_square(Lowering& out, const Operand& y, const Operand& x, const Shape& axes) {
  const Operand wide = out.widened(x);
  by_kernel<Kind::kSum>(out, y, out.apply("Mul", {wide, wide}), axes);
}

void l2(Lowering& out, const Operand& y, const Operand& x, const Shape& axes) {
  out.apply_into(y, "Sqrt", {reduced<sum_square>(out, as_real(out, x), axes)});
}

void log_sum(Lowering& out, const Operand& y, const Operand& x, const Shape& axes) {
  out.apply_into(y, "Log", {reduced<by_kernel<Kind::kSum>>(out, as_real(out, x), axes)});
}

void log_sum_exp(Lowering& out, const Operand& y, const Operand& given, const Shape& axes) {
  const Operand x = as_real(out, given);
  const Operand largest = reduced<by_kernel<Kind::kMax>>(out, x, axes);
  // An infinite one cannot be taken out, and need not be.
  const Operand shift =
      out.apply("Where", {out.scalar(x.type(), 0), largest, out.apply("IsInf", {largest})});
  const Operand terms = out.apply("Exp", {out.apply("Sub", {x, shift})});
  out.apply_into(y, "Add", {reduced<log_sum>(out, terms, axes), shift});
}

// The last of the running products.
void product(Lowering& out, const Operand& y, const Operand& x, const Shape& axes) {
  if (x.tensor.elements() == 0) return out.copy(out.scalar(y.type(), 1), y);
  std::vector<int> order = first_axes(x.rank());
  std::ranges::sort(
      order, {}, [&](int axis) { return std::pair(std::ranges::binary_search(axes, axis), axis); });
  const int64_t count = y.tensor.elements(), length = x.tensor.elements() / count;
  const Operand rows = out.reshape(x.permuted(order), {count, length});
  out.copy(out.reshape(out.apply("CumProd", {rows, out.list({1})}).at(1, length - 1), y.shape()),
           y);
}

constexpr Prototype kAveragePool{"GlobalAveragePool", kPoolInputs, kLikeFirstInput};
constexpr Prototype kMaxPool{"GlobalMaxPool", kPoolInputs, kLikeFirstInput};
constexpr Prototype kL1{"ReduceL1", kInputs, kOutputs};
constexpr Prototype kL2{"ReduceL2", kInputs, kOutputs};
constexpr Prototype kLogSum{"ReduceLogSum", kInputs, kOutputs};
constexpr Prototype kLogSumExp{"ReduceLogSumExp", kInputs, kOutputs};
constexpr Prototype kProduct{"ReduceProd", kInputs, kOutputs};
constexpr Prototype kSumSquare{"ReduceSumSquare", kInputs, kOutputs};

template <Reduction Reduce>
constexpr Operator reduction(const Prototype& prototype, bool on_cuda = false) {
  return {.prototype = &prototype,
          .attributes = kAttributes,
          .infer_shapes = one_shape<infer>,
          .outline = outline,
          .lower = lower<Reduce>,
          .on_cuda = on_cuda};
}

template <Kind K>
constexpr Operator with_kernel() {
  return reduction<by_kernel<K>>(prototype_of(K), true);
}

template <Kind K>
constexpr Operator pool(const Prototype& prototype) {
  return {.prototype = &prototype,
          .infer_shapes = one_shape<infer>,
          .outline = outline,
          .lower = lower<by_kernel<K>>,
          .on_cuda = true};
}

constexpr std::array kOperators{with_kernel<Kind::kMax>(),
                                with_kernel<Kind::kMin>(),
                                with_kernel<Kind::kMean>(),
                                with_kernel<Kind::kSum>(),
                                reduction<l1>(kL1),
                                reduction<l2>(kL2),
                                reduction<log_sum>(kLogSum),
                                reduction<log_sum_exp>(kLogSumExp),
                                reduction<product>(kProduct),
                                reduction<sum_square>(kSumSquare),
                                pool<Kind::kMean>(kAveragePool),
                                pool<Kind::kMax>(kMaxPool)};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::reduce
