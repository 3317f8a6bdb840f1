// Creates a descriptor of any operator from any arguments, and runs it if it is accepted and small.
#include "draw.h"

namespace fuzz {
namespace {

// Creates with create(&desc), and gives run(desc) the tensors' memory.
template <class Desc, class Create, class Run>
void attempt(Draw& draw, infiniopStatus_t (*destroy)(Desc), std::initializer_list<Tensor*> tensors,
             const Create& create, const Run& run) {
  Desc desc = nullptr;
  if (!accepted(create(&desc))) return demand(desc == nullptr, "a refusal makes nothing");
  const int fill = draw.pick(std::array{0, 0, 0xff, 0x3c, 1, 0x7f, 0x80});
  if (std::ranges::all_of(tensors, [&](Tensor* tensor) { return tensor->allocate(fill); }))
    run(desc);
  destroy(desc);
}

// Nearly always what the operator expects.
Tensor like(Draw& draw, DT type, const Shape& shape) {
  if (draw.rarely()) type = draw.type();
  return {draw, type, draw.rarely() ? draw.shape() : shape};
}

template <class Desc, class Run>
void with_workspace(Desc desc, infiniopStatus_t (*get_size)(Desc, uint64_t*), const Run& run) {
  uint64_t size = 0;
  demand(accepted(get_size(desc, &size)), "a descriptor has a workspace size");
  if (size > uint64_t{64} << 20) return;
  std::vector<char> workspace(size, -1);
  demand(accepted(run(workspace.data(), size)), "what was accepted runs");
}

void conv2d(Draw& draw, DT type) {
  infiniopConv2DOptions_t options = INFINIOP_CONV2D_OPTIONS_INIT;
  for (int64_t& stride : options.strides) stride = draw.below(2) == 0 ? 1 : draw.integer(1);
  for (int64_t& dilation : options.dilations) dilation = draw.below(2) == 0 ? 1 : draw.integer(1);
  for (int64_t& pad : options.pads) pad = draw.integer();
  options.groups = draw.integer(1);
  options.activation = draw.below(4) == 0 ? static_cast<int32_t>(draw.integer()) : 0;
  options.clip_min = draw.number();
  options.algorithm = draw.below(2);
  options.packed_filter = draw.below(2);
  Shape image = draw.shape(4), weights = draw.shape(4);
  if (image.size() == 4 && weights.size() == 4 && !draw.rarely()) {
    const auto times_groups = [&](int64_t n) {
      return static_cast<int64_t>(static_cast<uint64_t>(n) * options.groups);
    };
    image[1] = times_groups(weights[1]);
    weights[0] = times_groups(weights[0]);
  }
  Tensor x(draw, type, image), filter = like(draw, type, weights);
  std::array<uint64_t, 4> out{};
  accepted(infiniopInferConv2DShape(out.data(), x.descriptor(), filter.descriptor(), &options));
  const Shape shape(out.begin(), out.end());
  Tensor y = like(draw, type, shape), residual = like(draw, type, shape),
         bias = like(draw, type, {shape[1]});
  const bool biased = draw.below(2) == 1, adds = draw.below(2) == 1;
  const auto create = [&](auto* desc) {
    return infiniopCreateConv2DDescriptor(handle(), desc, y.descriptor(), x.descriptor(),
                                          filter.descriptor(), biased ? bias.descriptor() : nullptr,
                                          adds ? residual.descriptor() : nullptr, &options);
  };
  attempt(
      draw, infiniopDestroyConv2DDescriptor,
      {&x, &filter, &y, biased ? &bias : &x, adds ? &residual : &x}, create, [&](auto desc) {
        if (y.elements() * filter.elements() >
            16 * kMostWork * std::max(static_cast<double>(out[1]), 1.0))
          return;
        void *const b = biased ? bias.data() : nullptr, *const r = adds ? residual.data() : nullptr;
        with_workspace(desc, infiniopGetConv2DWorkspaceSize, [&](void* workspace, uint64_t size) {
          if (options.packed_filter == 0)
            return infiniopConv2D(desc, workspace, size, y.data(), x.data(), filter.data(), b, r,
                                  nullptr);
          infiniopConv2DPackedFilter_t packed = nullptr;
          demand(accepted(infiniopCreateConv2DPackedFilter(desc, &packed, filter.data(), nullptr)),
                 "a filter packs");
          const auto status = infiniopConv2DPacked(desc, workspace, size, y.data(), x.data(),
                                                   packed, b, r, nullptr);
          infiniopDestroyConv2DPackedFilter(packed);
          return status;
        });
      });
}

void matmul(Draw& draw, DT type) {
  infiniopMatMulOptions_t options = INFINIOP_MATMUL_OPTIONS_INIT;
  options.activation = draw.below(4) == 0 ? static_cast<int32_t>(draw.integer()) : 0;
  options.scale = draw.number();
  options.packed_b = draw.below(2);
  Shape left = draw.shape(draw.pick(std::array{2, 3, 1})),
        right = draw.shape(draw.pick(std::array{2, 3, 1}));
  if (!left.empty() && !right.empty() && !draw.rarely())
    right.rbegin()[right.size() > 1 ? 1 : 0] = left.back();
  Tensor a(draw, type, left), b = like(draw, type, right);
  std::array<uint64_t, INFINIOP_MAX_RANK> out{};
  uint64_t rank = 0;
  accepted(infiniopInferMatMulShape(&rank, out.data(), a.descriptor(), b.descriptor()));
  const Shape shape(out.begin(), out.begin() + rank);
  Tensor y = like(draw, type, shape), residual = like(draw, type, shape),
         bias = like(draw, type, {right.size() > 1 ? right.back() : 1});
  const bool biased = draw.below(2) == 1, adds = draw.below(2) == 1;
  const auto create = [&](auto* desc) {
    return infiniopCreateMatMulDescriptor(handle(), desc, y.descriptor(), a.descriptor(),
                                          b.descriptor(), biased ? bias.descriptor() : nullptr,
                                          adds ? residual.descriptor() : nullptr, &options);
  };
  attempt(
      draw, infiniopDestroyMatMulDescriptor,
      {&a, &b, &y, biased ? &bias : &a, adds ? &residual : &a}, create, [&](auto desc) {
        if (y.elements() * static_cast<double>(left.back()) > kMostWork || b.elements() > kMostWork)
          return;
        void *const c = biased ? bias.data() : nullptr, *const r = adds ? residual.data() : nullptr;
        with_workspace(desc, infiniopGetMatMulWorkspaceSize, [&](void* workspace, uint64_t size) {
          if (options.packed_b == 0)
            return infiniopMatMul(desc, workspace, size, y.data(), a.data(), b.data(), c, r,
                                  nullptr);
          infiniopMatMulPackedB_t packed = nullptr;
          demand(accepted(infiniopCreateMatMulPackedB(desc, &packed, b.data(), nullptr)),
                 "b packs");
          const auto status = infiniopMatMulPacked(desc, workspace, size, y.data(), a.data(),
                                                   packed, c, r, nullptr);
          infiniopDestroyMatMulPackedB(packed);
          return status;
        });
      });
}

template <auto Create, auto GetSize, auto Run, auto Destroy>
void reduce(Draw& draw, DT type) {
  Tensor src(draw, type, draw.shape());
  std::vector<int> axes(draw.below(draw.rarely() ? 19 : 4));
  for (int& axis : axes) axis = static_cast<int>(draw.integer(draw.below(2) == 0 ? 0 : -4));
  const int count = static_cast<int>(axes.size()), keep = draw.below(2);
  std::array<uint64_t, INFINIOP_MAX_RANK> out{};
  uint64_t rank = 0;
  accepted(infiniopInferReduceShape(&rank, out.data(), src.descriptor(), axes.data(), count, keep));
  Tensor dst = like(draw, type, Shape(out.begin(), out.begin() + rank));
  attempt(
      draw, Destroy, {&src, &dst},
      [&](auto* desc) {
        return Create(handle(), desc, dst.descriptor(), src.descriptor(), axes.data(), count, keep);
      },
      [&](auto desc) {
        with_workspace(desc, GetSize, [&](void* workspace, uint64_t size) {
          return Run(desc, workspace, size, dst.data(), src.data(), nullptr);
        });
      });
}

void gather(Draw& draw, DT type) {
  Tensor data(draw, type, draw.shape()),
      indices = like(draw, draw.pick(std::array{I32, I64}), draw.shape());
  const auto axis = static_cast<int>(draw.integer(-1));
  std::array<uint64_t, INFINIOP_MAX_RANK> out{};
  uint64_t rank = 0;
  accepted(
      infiniopInferGatherShape(&rank, out.data(), data.descriptor(), indices.descriptor(), axis));
  Tensor dst = like(draw, type, Shape(out.begin(), out.begin() + rank));
  attempt(
      draw, infiniopDestroyGatherDescriptor, {&data, &indices, &dst},
      [&](auto* desc) {
        return infiniopCreateGatherDescriptor(handle(), desc, dst.descriptor(), data.descriptor(),
                                              indices.descriptor(), axis);
      },
      [&](auto desc) {
        accepted(infiniopGather(desc, dst.data(), data.data(), indices.data(), nullptr));
      });
}

void elementwise(Draw& draw, DT type) {
  Shape shape = draw.shape();
  const int op = draw.below(6);
  if (op == 3) shape.push_back(4);
  Tensor a(draw, type, shape), b = like(draw, type, shape), c = like(draw, type, shape);
  Tensor d = like(draw, op == 1 ? U8 : type, shape), four = like(draw, type, {4});
  const std::array numbers{draw.number(), draw.number(), draw.number(), draw.number()};
  const std::array<const char*, 7> formats{"NHWC", "NCHW", nullptr, "N", "", "NN\n\xff", "NDHWCX"};
  const char *from = draw.pick(formats), *to = draw.pick(formats);
  const auto ran = [](infiniopStatus_t status) {
    demand(accepted(status), "what was accepted runs");
  };
  switch (op) {
    case 0:
      return attempt(
          draw, infiniopDestroyClipDescriptor, {&a, &b},
          [&](auto* desc) {
            return infiniopCreateClipDescriptor(handle(), desc, b.descriptor(), a.descriptor(),
                                                numbers[0], numbers[1]);
          },
          [&](auto desc) { ran(infiniopClip(desc, b.data(), a.data(), nullptr)); });
    case 1:
      return attempt(
          draw, infiniopDestroyWhereDescriptor, {&a, &b, &c, &d},
          [&](auto* desc) {
            return infiniopCreateWhereDescriptor(handle(), desc, c.descriptor(), a.descriptor(),
                                                 b.descriptor(), d.descriptor());
          },
          [&](auto desc) {
            ran(infiniopWhere(desc, c.data(), a.data(), b.data(), d.data(), nullptr));
          });
    case 2:
      return attempt(
          draw, infiniopDestroyOnesLikeDescriptor, {&a, &b},
          [&](auto* desc) {
            return infiniopCreateOnesLikeDescriptor(handle(), desc, b.descriptor(), a.descriptor());
          },
          [&](auto desc) { ran(infiniopOnesLike(desc, b.data(), a.data(), nullptr)); });
    case 3:
      return attempt(
          draw, infiniopDestroyBoundingBoxEncodeDescriptor, {&a, &b, &c},
          [&](auto* desc) {
            return infiniopCreateBoundingBoxEncodeDescriptor(handle(), desc, c.descriptor(),
                                                             a.descriptor(), b.descriptor(),
                                                             nullptr, numbers.data());
          },
          [&](auto desc) {
            ran(infiniopBoundingBoxEncode(desc, c.data(), a.data(), b.data(), nullptr));
          });
    case 4:
      return attempt(
          draw, infiniopDestroyDataFormatDimMapDescriptor, {&a, &b},
          [&](auto* desc) {
            return infiniopCreateDataFormatDimMapDescriptor(handle(), desc, b.descriptor(),
                                                            a.descriptor(), from, to);
          },
          [&](auto desc) {
            accepted(infiniopDataFormatDimMap(desc, b.data(), a.data(), nullptr));
          });
    default:
      return attempt(
          draw, infiniopDestroyCoordinates1DTo2DDescriptor, {&a, &b, &c, &d, &four},
          [&](auto* desc) {
            return infiniopCreateCoordinates1DTo2DDescriptor(handle(), desc, b.descriptor(),
                                                             c.descriptor(), d.descriptor(),
                                                             a.descriptor(), four.descriptor());
          },
          [&](auto desc) {
            accepted(infiniopCoordinates1DTo2D(desc, b.data(), c.data(), d.data(), a.data(),
                                               four.data(), nullptr));
          });
  }
}

#define TILEWORK_REDUCE(Op)                                                            \
  reduce<infiniopCreate##Op##Descriptor, infiniopGet##Op##WorkspaceSize, infiniop##Op, \
         infiniopDestroy##Op##Descriptor>
constexpr std::array kOperators{conv2d,
                                conv2d,
                                conv2d,
                                matmul,
                                elementwise,
                                gather,
                                TILEWORK_REDUCE(ReduceMax),
                                TILEWORK_REDUCE(ReduceMin),
                                TILEWORK_REDUCE(ReduceMean),
                                TILEWORK_REDUCE(ReduceSum)};

}  // namespace
}  // namespace fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuzz::Draw draw(data, size);
  infiniopSetNumThreads(draw.pick(std::array{1, 1, 1, 3}));
  const auto op = draw.pick(fuzz::kOperators);
  op(draw, draw.type());
  return 0;
}
