// tw.matmul, and the packed weights behind tw.Linear.
#include "activation.h"
#include "weights.h"

namespace native {
namespace {

constexpr const char* kMatMul = "MatMul";
constexpr const char* kLinear = "Linear";

using PackedB = std::shared_ptr<infiniopMatMulPackedB>;

struct MatMul {
  static constexpr size_t kOutputs = 1;

  const Activation& activation;
  Array &a, &b;
  Array *bias, *residual;
  PackedB* packed;  // null if b is read as it lies
  const char* name = kMatMul;

  infiniopMatMulOptions_t options() const {
    infiniopMatMulOptions_t c = INFINIOP_MATMUL_OPTIONS_INIT;
    activation.write(c);
    c.packed_b = packed != nullptr ? 1 : 0;
    return c;
  }

  Layout infer() const {
    std::array<uint64_t, INFINIOP_MAX_RANK> shape{};
    uint64_t rank = 0;
    check(infiniopInferMatMulShape(&rank, shape.data(), a.describe().get(), b.describe().get()));
    return Layout::contiguous(a.type, {shape.data(), rank});
  }

  void create(infiniopHandle_t handle, Plan& plan, std::span<const TensorDescriptor> y) const {
    const infiniopMatMulOptions_t c = options();
    infiniopMatMulDescriptor_t desc = nullptr;
    check(infiniopCreateMatMulDescriptor(handle, &desc, y[0].get(), a.describe().get(),
                                         b.describe().get(), describe(bias).get(),
                                         describe(residual).get(), &c));
    plan.adopt(desc, infiniopDestroyMatMulDescriptor);
    check(infiniopGetMatMulWorkspaceSize(desc, &plan.workspace_size));
  }

  auto bind(const Plan& plan) const {
    auto* desc = plan.as<infiniopMatMulDescriptor_t>();
    if (packed != nullptr && !*packed) {
      // Two threads may both pack it; each then uses its own.
      infiniopMatMulPackedB_t made = nullptr;
      check(unlocked([&] { return infiniopCreateMatMulPackedB(desc, &made, b.data, b.stream); }));
      packed->reset(made, infiniopDestroyMatMulPackedB);
    }
    return [this, desc, size = plan.workspace_size, held = packed != nullptr ? *packed : nullptr](
               void* workspace, auto y, void* stream) {
      return held ? infiniopMatMulPacked(desc, workspace, size, y[0], a.data, held.get(),
                                         data_of(bias), data_of(residual), stream)
                  : infiniopMatMul(desc, workspace, size, y[0], a.data, b.data, data_of(bias),
                                   data_of(residual), stream);
    };
  }

  nb::object operator()(nb::handle out) const {
    Key key(kMatMul);
    key.add_bytes(options());
    return invoke(*this, key, {{&a}, {&b}, {bias}, {residual, true}}, out);
  }
};

nb::object matmul(nb::handle a, nb::handle b, nb::handle bias, nb::handle activation,
                  nb::handle residual, nb::handle out) {
  const Activation function = Activation::read(activation, kMatMul);
  Array left = read_array(a, {kMatMul, "a"}, type_beside(a, b, {kMatMul, "b"}, INFINIOP_F32));
  Array right = read_array(b, {kMatMul, "b"}, left.type);
  std::optional<Array> biases = read_optional(bias, {kMatMul, "bias"}, left.type);
  std::optional<Array> residuals = read_optional(residual, {kMatMul, "residual"}, left.type);
  return MatMul{function, left, right, pointer_to(biases), pointer_to(residuals), nullptr}(out);
}

class PackedLinear {
 public:
  PackedLinear(nb::handle weight, nb::handle bias, nb::handle activation)
      : activation_(Activation::read(activation, kLinear)),
        weights_(weight, bias, {kLinear, "weight"}) {
    auto& host = weights_.on(kCpu);
    if (host.weight.rank != 2)
      Argument{kLinear, "weight"}.refuse(PyExc_ValueError, "has shape " + host.weight.shape_text() +
                                                               "; expected rank 2, [out, in]");
    // So that a bad argument is refused now, and not at the first call.
    Array none{
        Layout::contiguous(host.weight.type, std::array<uint64_t, 2>{0, host.weight.sizes()[1]})};
    Array b = transposed(host.weight);
    const MatMul op{activation_, none, b, pointer_to(host.bias), nullptr, &host.packed};
    Plan plan;
    op.create(handle_of(kCpu), plan, std::array{op.infer().describe()});
  }

  nb::object call(nb::handle x, nb::handle residual, nb::handle out) {
    const Array& plain = weights_.host().weight;
    Array input = read_array(x, {kLinear, "x"}, plain.type);
    if (input.rank == 0 || input.shape[input.rank - 1] != plain.shape[1]) {
      Argument{kLinear, "x"}.refuse(PyExc_ValueError, "has shape " + input.shape_text() +
                                                          "; expected a last axis of " +
                                                          std::to_string(plain.shape[1]));
    }
    std::optional<Array> residuals = read_optional(residual, {kLinear, "residual"}, plain.type);
    auto& [weight, bias, packed] = weights_.on(input.device);
    Array b = transposed(weight);
    return MatMul{activation_, input, b, pointer_to(bias), pointer_to(residuals), &packed}(out);
  }

  nb::dict arguments() const {
    nb::dict all = weights_.as_arguments();
    all["activation"] = activation_.to_python();
    return all;
  }

 private:
  static Array transposed(Array matrix) {
    std::swap(matrix.shape[0], matrix.shape[1]);
    std::swap(matrix.strides[0], matrix.strides[1]);
    return matrix;
  }

  Activation activation_;
  Weights<PackedB> weights_;
};

}  // namespace

void bind_matmul(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("matmul", matmul, any, any, any, any, any, any);
  module.def(
      "read_activation",
      [](nb::handle activation, const char* op) {
        return Activation::read(activation, op).to_python();
      },
      any, nb::arg());
  nb::class_<PackedLinear>(module, "PackedLinear")
      .def(nb::init<nb::handle, nb::handle, nb::handle>(), any, any, any)
      .def("call", &PackedLinear::call, any, any, any)
      .def("arguments", &PackedLinear::arguments);
}

}  // namespace native
