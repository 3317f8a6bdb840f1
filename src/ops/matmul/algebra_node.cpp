// Linear algebra in 64 bits: products of f64 and of integers, and determinants.
#include "cpu/range_plan.h"
#include "lower/registry.h"
#include "ops/matmul/matmul_spec.h"

namespace tilework::algebra {
namespace {

// WideMatMul is NumPy's matmul for the types that MatMul lacks. Integers wrap.

constexpr TypeSet kWide = kIndexTypes | TypeSet{DataType::kF64, DataType::kU32, DataType::kU64};
constexpr std::array kFactors{Port{.name = "a", .types = kWide},
                              Port{.name = "b", .types = kWide, .same_type_as = 0}};
constexpr Prototype kWideMatMul{"WideMatMul", kFactors, kLikeFirstInput};

Inferred infer_product(const Arguments& in) {
  Tensors tensors = in.tensors();
  for (auto& tensor : tensors) tensor->type = DataType::kF32;
  tensors.resize(matmul::kPrototype.inputs.size());
  return matmul::infer_shape(tensors);
}

// A row of y is a sum of rows of b, four at a time.
template <class T>
cpu::RangeKernel multiplying(const Loop& rows, int64_t depth, int64_t columns) {
  return [=](const Call& call, Range range, std::byte* /*scratch*/) {
    Odometer at(rows, range.begin);
    for (int64_t row = range.begin; row < range.end; ++row, at.advance()) {
      const T* const a = cpu::input_of<T>(call, 0) + at.offsets()[0];
      const T* b = cpu::input_of<T>(call, 1) + at.offsets()[1];
      T* __restrict const y = cpu::output_of<T>(call) + row * columns;
      std::fill_n(y, columns, T{0});
      int64_t k = 0;
      for (; k + 4 <= depth; k += 4, b += 4 * columns) {
        const T a0 = a[k], a1 = a[k + 1], a2 = a[k + 2], a3 = a[k + 3];
        for (int64_t j = 0; j < columns; ++j)
          y[j] += (a0 * b[j] + a1 * b[columns + j]) +
                  (a2 * b[2 * columns + j] + a3 * b[3 * columns + j]);
      }
      for (; k < depth; ++k, b += columns) {
        for (int64_t j = 0; j < columns; ++j) y[j] += a[k] * b[j];
      }
    }
  };
}

void lower_product(const Arguments& in, Lowering& out) {
  const Operand& y = out.output(0);
  if (in.shape(0).back() == 0) return out.copy(out.scalar(y.type(), 0), y);
  const DataType type = size_of(y.type()) == 8 ? y.type() : DataType::kI64;
  const Operand a = out.contiguous(in.rank(0) == 1 ? in[0].unsqueezed(0) : in[0], type);
  const Operand b = out.contiguous(in.rank(1) == 1 ? in[1].unsqueezed(1) : in[1], type);
  const Operand to = out.destination(y, Tensor::make("y", type, y.shape()));
  const int64_t depth = a.shape().back(), columns = b.shape().back();
  // Both as the first element of what each row of y reads.
  const Operand lefts = a.at(a.rank() - 1, 0),
                rights = b.at(b.rank() - 1, 0).sliced(b.rank() - 2, 0, 1);
  const Shape shape = broadcast_together(lefts.shape(), rights.shape()).value();
  const Shape left = lefts.broadcast_to(shape).tensor.strides,
              right = rights.broadcast_to(shape).tensor.strides;
  Loop rows;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    rows.axes.push_back({shape[axis], {left[axis], right[axis]}});
  out.emit(cpu::plan_ranges({"rows", rows.elements(), 0.5 * static_cast<double>(depth * columns)},
                            out.target.machine,
                            type == DataType::kF64 ? multiplying<double>(rows, depth, columns)
                                                   : multiplying<uint64_t>(rows, depth, columns)),
           {&a, &b}, {&to});
  out.copy(to, y);
}

constexpr std::array kMatrices{Port{.name = "x", .types = kReals}};
constexpr Prototype kDet{"Det", kMatrices, kLikeFirstInput};

Inferred infer_det(const Arguments& in) {
  const Shape& shape = in.shape(0);
  require(in.rank(0) >= 2 && common_size(shape.back(), shape.rbegin()[1]), Status::kBadShape,
          "x has shape ", shape, "; expected square matrices");
  return Shape(shape.begin(), shape.end() - 2);
}

// By Gauss's elimination with partial pivoting. The exponent is kept apart, so that only a result
// which is itself out of range overflows.
double determinant(double* a, int64_t n) {
  if (std::any_of(a, a + n * n, [](double x) { return std::isnan(x); })) return NAN;
  double fraction = 1;
  int exponent = 0;
  for (int64_t k = 0; k < n; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < n; ++i) {
      if (std::abs(a[i * n + k]) > std::abs(a[pivot * n + k])) pivot = i;
    }
    double* const row = a + k * n;
    if (pivot != k) std::swap_ranges(row, row + n, a + pivot * n);
    if (row[k] == 0) return 0;
    int more = 0;
    fraction = std::frexp(pivot != k ? -fraction * row[k] : fraction * row[k], &more);
    exponent += more;
    for (double* below = row + n; below < a + n * n; below += n) {
      const double factor = below[k] / row[k];
      for (int64_t j = k + 1; j < n; ++j) below[j] -= factor * row[j];
    }
  }
  return std::ldexp(fraction, exponent);
}

void lower_det(const Arguments& in, Lowering& out) {
  const Operand& y = out.output(0);
  const Operand x = out.contiguous(in[0], DataType::kF64),
                to = out.destination(y, Tensor::make("y", DataType::kF64, y.shape()));
  const int64_t n = x.shape().back();
  const auto kernel = [n](const Call& call, Range range, std::byte* scratch) {
    auto* const copy = reinterpret_cast<double*>(scratch);
    for (int64_t i = range.begin; i < range.end; ++i) {
      std::copy_n(cpu::input_of<double>(call, 0) + i * n * n, n * n, copy);
      cpu::output_of<double>(call)[i] = determinant(copy, n);
    }
  };
  const cpu::Units units{"elimination", y.tensor.elements(), 50 + std::pow(n, 3) / 3, n * n * 8};
  out.emit(cpu::plan_ranges(units, out.target.machine, kernel), {&x}, {&to});
  out.copy(to, y);
}

constexpr std::array kOperators{Operator{.prototype = &kWideMatMul,
                                         .infer_shapes = one_shape<infer_product>,
                                         .lower = lower_product,
                                         .layout = Prefers::kContiguous},
                                Operator{.prototype = &kDet,
                                         .infer_shapes = one_shape<infer_det>,
                                         .lower = lower_det,
                                         .layout = Prefers::kContiguous}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::algebra
