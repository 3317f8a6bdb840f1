// Creates a descriptor of one of infiniop's base operators or the detector's, and runs it if it is
// accepted and small.
#include <tuple>

#include "draw.h"

namespace fuzz {
namespace {

// Each tensor is an argument of both Create and the run. Its values may be refused.
struct Arguments {
  Draw& draw;
  DT type;
  std::deque<Tensor> tensors;

  Tensor* add(const Shape& shape) { return add(shape, type); }
  Tensor* add(Shape shape, DT own) {
    if (draw.rarely() && draw.rarely()) own = draw.type();
    if (draw.rarely() && draw.rarely()) shape = draw.shape();
    return &tensors.emplace_back(draw, own, shape);
  }

  // Small enough for sums and products of a few.
  int64_t size(int least = 1) { return draw.integer(least) % 4096; }

  template <class Desc, class Create, class Run, class... Given>
  void attempt(Create create, infiniopStatus_t (*get_size)(Desc, uint64_t*), const Run& run,
               infiniopStatus_t (*destroy)(Desc), Given... given) {
    const auto plain = []<class T>(T argument) {
      if constexpr (std::is_same_v<T, Tensor*>) {
        return argument->descriptor();
      } else {
        return argument;
      }
    };
    Desc desc = nullptr;
    if (!accepted(create(handle(), &desc, plain(given)...)))
      return demand(desc == nullptr, "a refusal makes nothing");
    uint64_t bytes = 0;
    if (get_size != nullptr) demand(accepted(get_size(desc, &bytes)), "there is a workspace size");
    const int fill = draw.pick(std::array{0, 0, 0xff, 0x3c, 1, 0x7f, 0x80});
    const auto fits = [&](Tensor& each) {
      return each.elements() < 1 << 14 && each.allocate(fill);
    };
    if (bytes < uint64_t{64} << 20 && std::ranges::all_of(tensors, fits)) {
      std::vector<char> workspace(bytes, -1);
      const auto with_data = [&](auto*... each) {
        return run(desc, workspace.data(), bytes, each->data()...);
      };
      accepted(std::apply(with_data, std::tuple_cat(if_tensor(given)...)));
    }
    destroy(desc);
  }

  static std::tuple<Tensor*> if_tensor(Tensor* tensor) { return {tensor}; }
  static std::tuple<> if_tensor(auto /*attribute*/) { return {}; }
};

#define TILEWORK_ATTEMPT(Op, ...)                                     \
  in.attempt(                                                         \
      infiniopCreate##Op##Descriptor, infiniopGet##Op##WorkspaceSize, \
      [](auto... given) { return infiniop##Op(given..., nullptr); },  \
      infiniopDestroy##Op##Descriptor, __VA_ARGS__)
#define TILEWORK_ATTEMPT_WITHOUT_WORKSPACE(Op, ...)  \
  in.attempt<infiniop##Op##Descriptor_t>(            \
      infiniopCreate##Op##Descriptor, nullptr,       \
      [](auto desc, void*, uint64_t, auto... data) { \
        return infiniop##Op(desc, data..., nullptr); \
      },                                             \
      infiniopDestroy##Op##Descriptor, __VA_ARGS__)

void elementwise(Arguments& in) {
  const Shape shape = in.draw.shape(),
              tail(shape.begin() + in.draw.below(static_cast<int>(shape.size()) + 1), shape.end());
  Tensor *y = in.add(shape), *x = in.add(shape), *less = in.add(tail);
  TILEWORK_ATTEMPT_WITHOUT_WORKSPACE(Add, y, x, less);
  TILEWORK_ATTEMPT_WITHOUT_WORKSPACE(Relu, y, x);
  TILEWORK_ATTEMPT_WITHOUT_WORKSPACE(Expand, y, less);
  TILEWORK_ATTEMPT_WITHOUT_WORKSPACE(Rearrange, y, x);
  TILEWORK_ATTEMPT_WITHOUT_WORKSPACE(SwiGLU, y, y, x);
  TILEWORK_ATTEMPT(CausalSoftmax, y);
  TILEWORK_ATTEMPT(RMSNorm, y, x, less, in.draw.number());
}

void images(Arguments& in) {
  const uint64_t n = in.draw.below(6);
  Shape x{in.size(), in.size()}, y = x, w{x[1], x[1]}, means = x, strides, dilations(n, 1);
  std::vector<uint64_t> taps, pads;
  for (uint64_t axis = 0; axis < n; ++axis) {
    x.push_back(in.size());
    w.push_back(in.size());
    taps.push_back(w.back());
    pads.push_back(in.draw.integer());
    strides.push_back(in.draw.integer(1));
    const auto reach =
        static_cast<int64_t>((x.back() + 2 * pads.back() - taps.back()) % (uint64_t{1} << 62));
    y.push_back(reach / std::max<int64_t>(strides.back(), 1) + 1);
    means.push_back(1);
  }
  Tensor *image = in.add(x), *result = in.add(y), *filter = in.add(w);
  TILEWORK_ATTEMPT(Conv, result, image, filter, pads.data(), strides.data(), dilations.data(), n);
  TILEWORK_ATTEMPT(MaxPool, result, image, taps.data(), pads.data(), strides.data(), n);
  TILEWORK_ATTEMPT(AvgPool, result, image, taps.data(), pads.data(), strides.data(), n);
  TILEWORK_ATTEMPT(GlobalAvgPool, in.add(means), image);
}

void products(Arguments& in) {
  const int64_t batch = in.draw.integer(1), m = in.draw.integer(1), k = in.draw.integer(1),
                n = in.size();
  const float alpha = in.draw.number(), beta = in.draw.number();
  Tensor *y = in.add({batch, m, n}), *a = in.add({batch, m, k});
  TILEWORK_ATTEMPT(Matmul, y, alpha, a, in.add({k, n}), beta);
  TILEWORK_ATTEMPT(GEMM, y, a, in.add({batch, n, k}), in.add({n}), alpha, beta, '\0', '\1');
  TILEWORK_ATTEMPT(MLP, in.add({m, k}), in.add({m, k}), in.add({k, 2 * n}), in.add({n, k}), alpha,
                   static_cast<char>(in.draw.below(2)));
}

void decoder(Arguments& in) {
  const int64_t groups = in.size(), heads = groups * in.size(), tokens = in.size(),
                size = in.draw.integer(1);
  const int64_t position = in.size(0), capacity = position + tokens + in.draw.below(2);
  Tensor *out = in.add({tokens, heads, size}), *added = in.add({groups, tokens, size});
  TILEWORK_ATTEMPT(Attention, out, in.add({heads, tokens, size}), added, added,
                   in.add({groups, capacity, size}), in.add({groups, capacity, size}),
                   in.draw.rarely() ? in.draw.integer() : position);
  Tensor* table = in.add({capacity, size}, F32);
  TILEWORK_ATTEMPT(RoPE, out, in.add({tokens}, U64), table, table);
  const auto sample = [&](auto... given) {
    return infiniopRandomSample(given..., in.draw.number(), in.draw.number(),
                                static_cast<int>(in.draw.integer()), in.draw.number(), nullptr);
  };
  in.attempt(infiniopCreateRandomSampleDescriptor, infiniopGetRandomSampleWorkspaceSize, sample,
             infiniopDestroyRandomSampleDescriptor, in.add({1}, U64), in.add({size}));
}

void detection(Arguments& in) {
  const int64_t count = in.draw.integer(), others = in.draw.integer(), channels = in.size();
  const std::array numbers{in.draw.number(), in.draw.number(), in.draw.number(), in.draw.number()};
  const Shape image{in.draw.integer(1), in.draw.integer(1)};
  Tensor* boxes = in.add({count, 4});
  TILEWORK_ATTEMPT_WITHOUT_WORKSPACE(BoundingBoxDecode, in.add({count, 4}), boxes, boxes, nullptr,
                                     numbers.data(), image.data(), in.draw.number());
  TILEWORK_ATTEMPT(BoxIoU, in.add({count, others}), boxes, in.add({others, 4}));
  TILEWORK_ATTEMPT(NMS, in.add({count}, I64), in.add({1}, I64), boxes, in.add({count}),
                   in.add({count}, I32), numbers[0]);
  TILEWORK_ATTEMPT(RoIAlign, in.add({count, channels, in.size(), in.size()}),
                   in.add({in.size(), channels, image[0], image[1]}), in.add({count, 5}),
                   numbers[0], static_cast<int>(in.draw.integer(-1)), in.draw.below(2));
}

}  // namespace
}  // namespace fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fuzz;
  Draw draw(data, size);
  infiniopSetNumThreads(draw.pick(std::array{1, 1, 1, 3}));
  Arguments arguments{draw, draw.rarely() ? draw.type() : draw.pick(std::array{F32, F16, BF16})};
  draw.pick(std::array{elementwise, images, products, decoder, detection})(arguments);
  return 0;
}
