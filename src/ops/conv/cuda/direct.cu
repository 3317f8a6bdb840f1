#include "ops/conv/cuda/direct.cuh"

namespace tilework::conv2d::on_gpu {
namespace {

constexpr int kBlock = 4;  // the outputs that a thread takes of a group

// Beyond these, a GEMM's tile wastes less than these kernels repeat.
constexpr int kMostChannels = 8;
constexpr int64_t kMostTerms = 2048;  // of one unbroken sum

bool is_depthwise(const Geometry& g) { return g.inputs == 1 && g.outputs == 1; }

// One kernel, with the grid that goes with its form.
struct Launch {
  cuda::Kernel<DirectParameters> kernel;
  DirectParameters parameters;
  int64_t blocks;
  std::string description;
};

template <class T, class Form>
Launch make_launch(const Geometry& g, const cuda::Gpu& gpu) {
  const bool square = g.rows.taps == g.columns.taps && g.rows.dilation == 1;
  const auto is = [&](uint32_t taps, uint32_t stride) {
    return square && g.rows.taps == taps && g.rows.stride == stride;
  };
  void (*const general)(DirectParameters) = direct_kernel<T, Form, 1, 1>;
  auto kernel = general;
  if (is(3, 1)) kernel = direct_kernel<T, Form, 3, 1>;
  if (is(3, 2)) kernel = direct_kernel<T, Form, 3, 2>;
  if constexpr (Form::kDepthwise) {
    if (is(5, 1)) kernel = direct_kernel<T, Form, 5, 1>;
    if (is(7, 1)) kernel = direct_kernel<T, Form, 7, 1>;
  }

  const int64_t per_group = ceil_div(g.outputs, Form::kOut);
  const int64_t blocks = Form::kDepthwise ? g.groups / Form::kOut : g.groups * per_group;
  const int64_t strips = ceil_div(g.rows.output, Form::kRows);
  const int64_t padded =
      Form::kDepthwise ? round_up(g.groups, cuda::kPackCount<T>) : blocks * Form::kOut;
  const int64_t column = padded * g.width * g.inputs;
  const DirectParameters parameters{.geometry = g,
                                    .filter_row = column * g.columns.taps,
                                    .filter_column = column,
                                    .filter_input = padded * g.width,
                                    .filter_block = Form::kOut * g.width,
                                    .channels_first = g.x.has_channels_closest(),
                                    .items = g.batch * blocks * strips * g.columns.output,
                                    .blocks = cuda::Divisor<int64_t>(blocks),
                                    .columns = cuda::Divisor<int64_t>(g.columns.output),
                                    .strips = cuda::Divisor<int64_t>(strips),
                                    .blocks_per_group = cuda::Divisor<int32_t>(per_group)};
  const int64_t grid = cuda::grid_for(ceil_div(parameters.items, kDirectThreads), gpu);
  return {{kernel, gpu.id, kDirectThreads},
          parameters,
          grid,
          text(Form::kDepthwise ? "direct depthwise" : "direct groups", ", cuda, ", Form::kRows,
               " rows x ", Form::kOut, Form::kOut == 1 ? " channel" : " channels",
               Form::kIn > 1 ? ", wide loads" : "", kernel != general ? ", sliding, " : ", ",
               cuda::describe_grid(grid, kDirectThreads))};
}

// The two forms add their products in the same order, so an address never changes a result.
class Direct final : public Algorithm {
 public:
  Direct(const Problem& problem, const Geometry& g, const cuda::Gpu& gpu, Launch narrow,
         std::optional<Launch> wide)
      : Algorithm(
            problem, gpu,
            gemm::plan_reordering("direct", axes_of(problem.filter, g), g.width,
                                  is_depthwise(g) ? cuda::kPackBytes / g.width : kBlock, gpu)),
        narrow_(std::move(narrow)),
        wide_(std::move(wide)),
        reads_plain_filter_(is_depthwise(g) && !problem.attributes.packed_filter) {
    if (!reads_plain_filter_) return;
    narrow_.parameters.filter_block = problem.filter.byte_stride(0);
    narrow_.parameters.filter_row = problem.filter.byte_stride(2);
    narrow_.parameters.filter_column = problem.filter.byte_stride(3);
  }

  void run(const Call& call) const override {
    const bool wide = wide_ && cuda::is_aligned(call.inputs[kX]);
    const Launch& launch = wide ? *wide_ : narrow_;
    if (launch.blocks == 0) return;
    DirectParameters parameters = launch.parameters;
    parameters.data = prepare(call, reads_plain_filter_ && !wide);
    launch.kernel.launch(launch.blocks, parameters, call.stream);
  }

  std::string describe() const override { return (wide_ ? *wide_ : narrow_).description; }

 private:
  static std::vector<SourceAxis> axes_of(const Tensor& filter, const Geometry& g) {
    std::vector<SourceAxis> axes{{g.rows.taps, filter.byte_stride(2)},
                                 {g.columns.taps, filter.byte_stride(3)},
                                 {g.inputs, filter.byte_stride(1)},
                                 {g.groups, g.outputs * filter.byte_stride(0)}};
    if (!is_depthwise(g)) axes.push_back({g.outputs, filter.byte_stride(0)});
    return axes;
  }

  Launch narrow_;
  std::optional<Launch> wide_;
  bool reads_plain_filter_;  // in the narrow form, which loads one weight at a time anyway
};

}  // namespace

std::unique_ptr<Plan> plan_direct(const Problem& problem, const cuda::Gpu& gpu) {
  const Geometry g(problem);
  const bool small = g.inputs <= 1 || (g.inputs <= kMostChannels && g.outputs <= kMostChannels);
  const bool short_sums = saturating_product({g.inputs, g.rows.taps, g.columns.taps}) <= kMostTerms;
  const bool forced = gpu.forced_algorithm == "direct";
  if (!short_sums || !(forced || (small && gpu.forced_algorithm.empty()))) return nullptr;

  return cuda::with_float(problem.x.type, [&]<class T>(T) -> std::unique_ptr<Plan> {
    const auto plan = [&]<class Narrow, class Wide>(Narrow, Wide) {
      const int channels = Wide::kDepthwise ? g.groups : g.inputs;
      std::optional<Launch> wide;
      if (channels % Wide::kIn == 0 && g.has_channel_packs(g.x, Wide::kIn))
        wide = make_launch<T, Wide>(g, gpu);
      return std::make_unique<Direct>(problem, g, gpu, make_launch<T, Narrow>(g, gpu), wide);
    };
    constexpr int kLanes = cuda::kPackCount<T>;
    return is_depthwise(g) ? plan(DirectForm<1, 1, true>{}, DirectForm<kLanes, kLanes, true>{})
                           : plan(DirectForm<1, kBlock, false>{}, DirectForm<4, kBlock, false>{});
  });
}

}  // namespace tilework::conv2d::on_gpu
