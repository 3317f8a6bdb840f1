// tw.conv2d, and the packed filters behind tw.Conv2d.
#include "activation.h"
#include "weights.h"

namespace native {
namespace {

constexpr const char* kConv2D = "Conv2D";

// Python's spellings of the options.
struct Options {
  Options(nb::handle strides, nb::handle pads, nb::handle dilations, nb::handle groups,
          nb::handle given_activation, nb::handle algorithm)
      : activation(Activation::read(given_activation, kConv2D)) {
    read_pair(strides, "strides", c.strides);
    read_pair(dilations, "dilations", c.dilations);
    read_pads(pads);
    c.groups = read_integer(groups, {kConv2D, "groups"}, "an integer");
    activation.write(c);
    if (equals(algorithm, "direct")) {
      c.algorithm = INFINIOP_CONV2D_DIRECT;
    } else if (!equals(algorithm, "auto")) {
      Argument{kConv2D, "algorithm"}.refuse(PyExc_ValueError, algorithm, "'auto' or 'direct'");
    }
  }

  static void read_pair(nb::handle object, const char* name, std::span<int64_t> pair) {
    constexpr const char* kExpected = "an integer or (h, w)";
    const int64_t count = read_integers(object, pair, {kConv2D, name}, kExpected);
    if (count == -1) pair[1] = pair[0];
    if (count != -1 && count != 2)
      Argument{kConv2D, name}.refuse(PyExc_ValueError, object, kExpected);
  }

  void read_pads(nb::handle pads) {
    const Argument argument{kConv2D, "pads"};
    constexpr const char* kExpected =
        "an integer, (h, w), (top, bottom, left, right), 'same' or 'valid'";
    same = equals(pads, "same");
    if (same || equals(pads, "valid")) return;
    const int64_t count =
        PyUnicode_Check(pads.ptr()) ? 0 : read_integers(pads, c.pads, argument, kExpected);
    if (count == 4) return;
    if (count != -1 && count != 2) argument.refuse(PyExc_ValueError, pads, kExpected);
    c.pads[2] = c.pads[3] = c.pads[count == 2 ? 1 : 0];
    c.pads[1] = c.pads[0];
  }

  // The dilated kernel's size, or 1 for arguments that the library is about to refuse.
  int64_t reach(const Layout& filter, int axis) const {
    int64_t span = 0;
    const bool valid = filter.rank == 4 && !__builtin_mul_overflow(filter.shape[2 + axis] - 1,
                                                                   c.dilations[axis], &span);
    return valid && span >= 0 && span < INT32_MAX ? span + 1 : 1;
  }

  // 'same' pads to ceil(size / stride) outputs, with an odd pixel at the end.
  infiniopConv2DOptions_t resolve(const Layout& x, const Layout& filter) const {
    infiniopConv2DOptions_t resolved = c;
    for (size_t axis = 0; same && x.rank == 4 && axis < 2 && c.strides[axis] > 0; ++axis) {
      const int64_t last = (x.shape[2 + axis] - 1) % c.strides[axis] + 1;
      const int64_t total = std::max<int64_t>(reach(filter, static_cast<int>(axis)) - last, 0);
      resolved.pads[2 * axis] = total / 2;
      resolved.pads[2 * axis + 1] = total - total / 2;
    }
    return resolved;
  }

  infiniopConv2DOptions_t c = INFINIOP_CONV2D_OPTIONS_INIT;
  Activation activation;
  bool same = false;
};

// The forms of one filter that have been needed so far, the latest first.
class PackedForms {
 public:
  using Form = std::shared_ptr<infiniopConv2DPackedFilter>;

  Form get(infiniopConv2DDescriptor_t desc, const Array& filter) {
    for (auto form = forms_.begin(); form != forms_.end(); ++form) {
      int accepts = 0;
      check(infiniopConv2DAcceptsPackedFilter(desc, form->get(), &accepts));
      if (accepts == 0) continue;
      std::rotate(forms_.begin(), form, form + 1);
      return forms_.front();
    }
    // Two threads may both pack a form; each then uses its own.
    infiniopConv2DPackedFilter_t packed = nullptr;
    const infiniopStatus_t status = unlocked([&] {
      return infiniopCreateConv2DPackedFilter(desc, &packed, filter.data, filter.stream);
    });
    check(status);
    forms_.emplace(forms_.begin(), packed, infiniopDestroyConv2DPackedFilter);
    if (forms_.size() > kMostForms) forms_.pop_back();
    return forms_.front();
  }

 private:
  static constexpr size_t kMostForms = 8;
  std::vector<Form> forms_;
};

struct Conv2D {
  static constexpr size_t kOutputs = 1;

  const Options& options;
  Array &x, &filter;
  Array *bias, *residual;
  PackedForms* forms;
  const char* name = kConv2D;

  Layout infer() const {
    const infiniopConv2DOptions_t resolved = options.resolve(x, filter);
    std::array<uint64_t, 4> shape{};
    check(infiniopInferConv2DShape(shape.data(), x.describe().get(), filter.describe().get(),
                                   &resolved));
    Layout y = Layout::contiguous(x.type, shape);
    const bool channels_last = x.shape[1] > 1 && x.strides[1] == 1 && x.shape[2] * x.shape[3] > 1;
    if (channels_last) y.strides = {y.strides[0], 1, y.shape[3] * y.shape[1], y.shape[1]};
    return y;
  }

  void create(infiniopHandle_t handle, Plan& plan, std::span<const TensorDescriptor> y) const {
    const infiniopConv2DOptions_t resolved = options.resolve(x, filter);
    infiniopConv2DDescriptor_t desc = nullptr;
    check(infiniopCreateConv2DDescriptor(handle, &desc, y[0].get(), x.describe().get(),
                                         filter.describe().get(), describe(bias).get(),
                                         describe(residual).get(), &resolved));
    plan.adopt(desc, infiniopDestroyConv2DDescriptor);
    check(infiniopGetConv2DWorkspaceSize(desc, &plan.workspace_size));
  }

  auto bind(const Plan& plan) const {
    auto* desc = plan.as<infiniopConv2DDescriptor_t>();
    return [this, desc, size = plan.workspace_size,
            packed = forms != nullptr ? forms->get(desc, filter) : nullptr](void* workspace, auto y,
                                                                            void* stream) {
      return packed ? infiniopConv2DPacked(desc, workspace, size, y[0], x.data, packed.get(),
                                           data_of(bias), data_of(residual), stream)
                    : infiniopConv2D(desc, workspace, size, y[0], x.data, filter.data,
                                     data_of(bias), data_of(residual), stream);
    };
  }

  nb::object operator()(nb::handle out) const {
    Key key(kConv2D);
    key.add_bytes(options.c);
    key.add_word(options.same ? 1 : 0);
    return invoke(*this, key, {{&x}, {&filter}, {bias}, {residual, true}}, out);
  }
};

nb::object conv2d(nb::handle x, nb::handle filter, nb::handle bias, nb::handle strides,
                  nb::handle pads, nb::handle dilations, nb::handle groups, nb::handle activation,
                  nb::handle residual, nb::handle algorithm, nb::handle out) {
  const Options options(strides, pads, dilations, groups, activation, algorithm);
  const Type type = type_beside(x, filter, {kConv2D, "filter"}, INFINIOP_F32);
  Array input = read_array(x, {kConv2D, "x"}, type);
  Array weights = read_array(filter, {kConv2D, "filter"}, input.type);
  std::optional<Array> biases = read_optional(bias, {kConv2D, "bias"}, input.type);
  std::optional<Array> residuals = read_optional(residual, {kConv2D, "residual"}, input.type);
  return Conv2D{options, input, weights, pointer_to(biases), pointer_to(residuals), nullptr}(out);
}

// Strides, pads, dilations and groups, as PyTorch's operator takes them.
nb::tuple conv2d_options(nb::handle x, nb::handle filter, nb::handle strides, nb::handle pads,
                         nb::handle dilations, nb::handle groups, nb::handle algorithm) {
  const infiniopConv2DOptions_t c =
      Options(strides, pads, dilations, groups, nb::none(), algorithm)
          .resolve(read_array(x, {kConv2D, "x"}), read_array(filter, {kConv2D, "filter"}));
  return nb::make_tuple(nb::make_tuple(c.strides[0], c.strides[1]),
                        nb::make_tuple(c.pads[0], c.pads[1], c.pads[2], c.pads[3]),
                        nb::make_tuple(c.dilations[0], c.dilations[1]), c.groups);
}

class PackedConv2D {
 public:
  PackedConv2D(nb::handle filter, nb::handle bias, nb::handle strides, nb::handle pads,
               nb::handle dilations, nb::handle groups, nb::handle activation, nb::handle algorithm)
      : options_(strides, pads, dilations, groups, activation, algorithm),
        weights_(filter, bias, {kConv2D, "filter"}) {
    options_.c.packed_filter = 1;
    check_on_an_empty_batch();
  }

  nb::object call(nb::handle x, nb::handle residual, nb::handle out) {
    const Type type = weights_.host().weight.type;
    Array input = read_array(x, {kConv2D, "x"}, type);
    std::optional<Array> residuals = read_optional(residual, {kConv2D, "residual"}, type);
    auto& [filter, bias, forms] = weights_.on(input.device);
    return Conv2D{options_, input, filter, pointer_to(bias), pointer_to(residuals), &forms}(out);
  }

  // The arguments again, in one spelling each.
  nb::dict arguments() const {
    const infiniopConv2DOptions_t& c = options_.c;
    nb::dict all = weights_.as_arguments();
    all["strides"] = nb::make_tuple(c.strides[0], c.strides[1]);
    all["pads"] = nb::make_tuple(c.pads[0], c.pads[1], c.pads[2], c.pads[3]);
    if (options_.same) all["pads"] = "same";
    all["dilations"] = nb::make_tuple(c.dilations[0], c.dilations[1]);
    all["groups"] = c.groups;
    all["activation"] = options_.activation.to_python();
    all["algorithm"] = c.algorithm == INFINIOP_CONV2D_DIRECT ? "direct" : "auto";
    return all;
  }

 private:
  // So that a bad argument is refused now, and not at the first call.
  void check_on_an_empty_batch() {
    auto& [filter, bias, forms] = weights_.on(kCpu);
    const int64_t groups = options_.c.groups;
    const int64_t channels =
        filter.rank == 4 && groups > 0 && groups <= filter.shape[0] ? groups * filter.shape[1] : 0;
    const std::array<uint64_t, 4> shape{0, static_cast<uint64_t>(channels),
                                        static_cast<uint64_t>(options_.reach(filter, 0)),
                                        static_cast<uint64_t>(options_.reach(filter, 1))};
    Array x{Layout::contiguous(filter.type, shape)};
    const Conv2D op{options_, x, filter, pointer_to(bias), nullptr, nullptr};
    Plan plan;
    op.create(handle_of(kCpu), plan, std::array{op.infer().describe()});
  }

  Options options_;
  Weights<PackedForms> weights_;
};

}  // namespace

void bind_conv2d(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("conv2d", conv2d, any, any, any, any, any, any, any, any, any, any, any);
  module.def("conv2d_options", conv2d_options, any, any, any, any, any, any, any);
  using H = nb::handle;
  nb::class_<PackedConv2D>(module, "PackedConv2D")
      .def(nb::init<H, H, H, H, H, H, H, H>(), any, any, any, any, any, any, any, any)
      .def("call", &PackedConv2D::call, any, any, any)
      .def("arguments", &PackedConv2D::arguments);
}

}  // namespace native
