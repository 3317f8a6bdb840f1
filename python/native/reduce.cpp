// tw.reduce_max, _min, _mean and _sum.
#include "invoke.h"

namespace native {
namespace {

template <class Desc, auto Create, auto GetWorkspaceSize, auto Run, auto Destroy>
struct Reduce {
  static constexpr size_t kOutputs = 1;

  const char* name;
  Array src;
  std::array<int, INFINIOP_MAX_RANK> axes{};
  int count = 0;
  int keepdims = 0;

  Layout infer() const {
    std::array<uint64_t, INFINIOP_MAX_RANK> shape{};
    uint64_t rank = 0;
    // For a bad axis, create() gives the message again under this reduction's own name.
    infiniopInferReduceShape(&rank, shape.data(), src.describe().get(), axes.data(), count,
                             keepdims);
    return Layout::contiguous(src.type, {shape.data(), rank});
  }

  void create(infiniopHandle_t handle, Plan& plan, std::span<const TensorDescriptor> dst) const {
    Desc desc = nullptr;
    check(Create(handle, &desc, dst[0].get(), src.describe().get(), axes.data(), count, keepdims));
    plan.adopt(desc, Destroy);
    check(GetWorkspaceSize(desc, &plan.workspace_size));
  }

  auto bind(const Plan& plan) const {
    return [&](void* workspace, auto dst, void* stream) {
      return Run(plan.as<Desc>(), workspace, plan.workspace_size, dst[0], src.data, stream);
    };
  }

  nb::object operator()(nb::handle given_axes, nb::handle keep, nb::handle out) {
    keepdims = read_truth(keep) ? 1 : 0;
    if (!given_axes.is_none()) {
      std::array<int64_t, INFINIOP_MAX_RANK> values{};
      count = static_cast<int>(std::abs(read_integers(given_axes, values, {name, "axes"},
                                                      "None, an integer or up to 16 integers")));
      for (int i = 0; i < count; ++i) axes[i] = narrow_axis(values[i], name);
      if (count == 0 && src.rank == INFINIOP_MAX_RANK) return copy_through_python(out);
      if (count == 0) reduce_a_new_axis();
    }
    Key key(name);
    key.add_word(count * 2 + keepdims);
    key.add_bytes(axes);
    return invoke(*this, key, {{&src}}, out);
  }

  // To C, no axes mean all of them. Reducing an added axis of size 1 reduces nothing.
  void reduce_a_new_axis() {
    src.shape[src.rank] = 1;
    src.strides[src.rank] = 0;
    axes[count++] = src.rank++;
    keepdims = 0;
  }

  // At the highest rank there is no room for another axis.
  nb::object copy_through_python(nb::handle out) const {
    // The type is still the reduction's to refuse.
    const TensorDescriptor scalar = Layout::contiguous(src.type, {}).describe();
    Desc desc = nullptr;
    check(Create(handle_of(kCpu), &desc, scalar.get(), scalar.get(), nullptr, 0, 0));
    Destroy(desc);
    return nb::module_::import_("tilework._native").attr("where")(true, src.given, src.given, out);
  }
};

template <class Operator>
void bind_one(nb::module_& module, const char* function, const char* name) {
  const auto any = nb::arg().none();
  const auto call = [name](nb::handle x, nb::handle axes, nb::handle keepdims, nb::handle out) {
    return Operator{name, read_array(x, {name, "x"})}(axes, keepdims, out);
  };
  module.def(function, call, any, any, any, any);
}

}  // namespace

void bind_reductions(nb::module_& module) {
#define TILEWORK_BIND(function, Op)                                                                \
  bind_one<Reduce<infiniop##Op##Descriptor_t, infiniopCreate##Op##Descriptor,                      \
                  infiniopGet##Op##WorkspaceSize, infiniop##Op, infiniopDestroy##Op##Descriptor>>( \
      module, function, #Op)
  TILEWORK_BIND("reduce_max", ReduceMax);
  TILEWORK_BIND("reduce_min", ReduceMin);
  TILEWORK_BIND("reduce_mean", ReduceMean);
  TILEWORK_BIND("reduce_sum", ReduceSum);
#undef TILEWORK_BIND
}

}  // namespace native
