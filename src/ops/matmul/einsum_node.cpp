// Einsum, as matrix products of its operands from left to right.
//
// Every operand is first seen with one axis for each label of the equation, of size 1 where it
// lacks that label. Sizes alone then tell which axes two operands share.
#include "lower/registry.h"

namespace tilework::einsum {
namespace {

constexpr std::array kInputs{
    Port{.name = "inputs", .types = kNumbers, .same_type_as = 0, .variadic = true}};
constexpr Prototype kPrototype{"Einsum", kInputs, kLikeFirstInput};
constexpr std::array kAttributes{AttributePort{"equation", AttributeKind::kText}};

// The axes of an ellipsis get labels of their own, which count down to 1 and so sort before
// letters.
class Equation {
 public:
  explicit Equation(const Arguments& in) : source_(in.attributes.string("equation")) {
    std::string rest = source_;
    std::erase(rest, ' ');
    const size_t arrow = rest.find("->");
    const std::string left = rest.substr(0, arrow) + ",";
    expect(std::ranges::count(left, ',') == std::ssize(in.inputs), "a term for each input");
    for (size_t i = 0, at = 0; i < in.inputs.size(); ++i) {
      const size_t end = left.find(',', at);
      add_input(left.substr(at, end - at), in.shape(i));
      at = end + 1;
    }
    arrow == std::string::npos ? infer_result(left) : read_result(rest.substr(arrow + 2));
  }

  std::vector<std::string> terms;
  std::string result, labels;
  Shape sizes;  // of each label

 private:
  void expect(bool holds, std::string_view what) const {
    if (!holds) fail(Status::kBadParam, "equation is ", quoted(source_), "; expected ", what);
  }

  std::string expanded(std::string term, int64_t ellipsis_rank) const {
    const size_t dots = term.find("...");
    if (dots != std::string::npos) term.erase(dots, 3);
    expect(std::ranges::all_of(term, [](char c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; }),
           "letters and at most one ellipsis in each term");
    for (char label = 1; dots != std::string::npos && label <= ellipsis_rank; ++label)
      term.insert(dots, 1, label);
    return term;
  }

  void add_input(const std::string& given, const Shape& shape) {
    const int64_t spare = std::ssize(shape) - (std::ssize(given) - 3);
    const std::string& term = terms.emplace_back(expanded(given, spare));
    expect(term.size() == shape.size(), "a label for each axis of each input");
    if (given.find("...") != std::string::npos) ellipsis_rank_ = std::max(ellipsis_rank_, spare);
    for (size_t axis = 0; axis < term.size(); ++axis) {
      if (labels.find(term[axis]) == std::string::npos) {
        labels += term[axis];
        sizes.push_back(1);
      }
      int64_t& size = sizes[labels.find(term[axis])];
      const Inferred both = broadcast_together({size}, {shape[axis]});
      require(both && common_size(shape[axis], shape[term.find(term[axis])]), Status::kBadShape,
              "input ", terms.size() - 1, " has shape ", shape, "; expected axis ", axis,
              " to agree with the others of its label");
      size = both->front();
    }
    expect(labels.size() <= kMaxRank, "at most 16 different labels");
  }

  void read_result(const std::string& given) {
    result = expanded(given, ellipsis_rank_);
    for (const char label : result) {
      expect(labels.find(label) != std::string::npos && std::ranges::count(result, label) == 1,
             "each label of the result once, and in some input");
    }
  }

  // The ellipsis, and then the letters that occur once.
  void infer_result(const std::string& left) {
    for (const char label : labels) {
      if (std::ranges::count(left, label) == 1) result += label;
    }
    std::ranges::sort(result);
    result = expanded("..." + result, ellipsis_rank_);
  }

  std::string source_;
  int64_t ellipsis_rank_ = 0;
};

Inferred infer(const Arguments& in) {
  const Equation equation(in);
  Shape shape;
  for (const char label : equation.result)
    shape.push_back(equation.sizes[equation.labels.find(label)]);
  return shape;
}

// A label that recurs takes the diagonal.
Operand aligned(const Operand& x, const std::string& term, const std::string& labels) {
  Shape shape(labels.size(), 1), strides(labels.size());
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape[labels.find(term[axis])] = x.shape()[axis];
    strides[labels.find(term[axis])] += x.tensor.strides[axis];
  }
  return x.viewed(shape, strides);
}

Operand sum_over(Lowering& out, const Operand& x, const std::function<bool(int)>& is_summed) {
  Shape axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] != 1 && is_summed(axis)) axes.push_back(axis);
  }
  return axes.empty() ? x : out.apply("ReduceSum", {x, out.list(axes)}, {{"keepdims", 1}});
}

Operand contract(Lowering& out, Operand a, Operand b, const std::function<bool(int)>& is_summed) {
  a = sum_over(out, a, [&](int axis) { return is_summed(axis) && b.shape()[axis] == 1; });
  b = sum_over(out, b, [&](int axis) { return is_summed(axis) && a.shape()[axis] == 1; });
  std::vector<int> batch, rows, columns, depth;
  for (int axis = 0; axis < a.rank(); ++axis) {
    (b.shape()[axis] == 1   ? rows
     : a.shape()[axis] == 1 ? columns
     : is_summed(axis)      ? depth
                            : batch)
        .push_back(axis);
  }
  if (depth.empty() || a.type() != DataType::kF32)
    return sum_over(out, out.apply("Mul", {a, b}), is_summed);

  const auto matrices = [&](const Operand& x, const auto& down, const auto& across) {
    std::vector<int> order = batch;
    Shape shape;
    for (const int axis : batch) shape.push_back(x.shape()[axis]);
    for (const std::vector<int>& group : {down, across}) {
      order.insert(order.end(), group.begin(), group.end());
      shape.push_back(x.permuted(group).tensor.elements());
    }
    return out.reshape(x.permuted(order), shape);
  };
  const Operand y = out.apply("MatMul", {matrices(a, rows, depth), matrices(b, depth, columns)});
  Shape shape(a.rank(), 1), strides(a.rank());
  int64_t stride = 1;
  for (const std::vector<int>* group : {&columns, &rows, &batch}) {
    for (size_t i = group->size(); i-- > 0;) {
      const int axis = (*group)[i];
      shape[axis] = (group == &columns ? b : a).shape()[axis];
      strides[axis] = stride;
      stride *= shape[axis];
    }
  }
  return y.viewed(shape, strides);
}

void lower(const Arguments& in, Lowering& out) {
  const Equation equation(in);
  const auto operand = [&](size_t i) {
    return aligned(out.widened(in[i]), equation.terms[i], equation.labels);
  };
  size_t done = 0;  // the inputs that the product so far holds
  const auto is_summed = [&](int axis) {
    const auto has = [&](const std::string& term) {
      return term.find(equation.labels[axis]) != std::string::npos;
    };
    return !has(equation.result) &&
           std::ranges::none_of(std::span(equation.terms).subspan(done), has);
  };
  Operand product = operand(done++);
  product = sum_over(out, product, is_summed);
  while (done < in.inputs.size()) {
    const Operand next = operand(done++);
    product = contract(out, product, next, is_summed);
  }
  std::vector<int> order;
  for (const char label : equation.result)
    order.push_back(static_cast<int>(equation.labels.find(label)));
  out.copy(product.permuted(order), out.output(0));
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_shapes = one_shape<infer>,
                                         .lower = lower,
                                         .layout = Prefers::kContiguous,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::einsum
