// Every name of <tilework.hpp>, as released programs use it. It is only compiled.
#include <tilework.hpp>

struct Pool : tw::ThreadPool {
  void parallel_for(std::size_t /*count*/, Task task) noexcept override { task(0); }
};

void use_host(Pool& pool, const tw::Error& error) {
  tw::check(error.status());
  tw::set_num_threads(tw::get_num_threads());
  tw::set_thread_pool(&pool);
  tw::set_memory_resource(std::pmr::new_delete_resource());
}

void use_tensors(const tw::Float16* half, const tw::BFloat16* brain) {
  const tw::View view(half, tw::Shape{2}, {1}), raw(brain, tw::type_of<tw::BFloat16>(), {2});
  tw::Tensor tensor(view.type(), view.shape());
  tensor.values<tw::Float16>()[0].bits = brain->bits;
  std::tuple(view.data(), raw.strides(), raw.descriptor(), tw::name_of(tensor.type()));
  std::tuple(tensor.data(), tensor.shape(), tensor.size(), tw::View(tensor));
}

void use_sessions(Pool& pool, const tw::View& x, std::span<const std::byte> bytes) {
  const tw::Model file("model.onnx", 1), memory(bytes, 1), built(file.get());
  const tw::Session first("model.onnx"),
      session(
          memory,
          {.threads = 1, .pool = &pool, .memory_limit = 1, .direct_convolutions = true, .seed = 1});
  const tw::Terminal &input = session.inputs()[0], &output = session.outputs()[0];
  tw::State state = session.new_state({tw::Carry{.output = output.name, .input = input.name}});
  state.truncate(session.new_state().copy().length());
  const std::atomic<bool> cancel;
  const std::vector<tw::Output> outputs =
      session.run({{"x", x}, tw::Feed::sequence("s", {x})},
                  {.outputs = input.axis_names, .state = &state, .cancel = &cancel});
  std::tuple(outputs[0].name, input.type, input.shape, session.get(), state.get());
}

void use_operators(const tw::View& x) {
  tw::call("Cast", {{"x", x}}, {tw::Attribute{"to", "int8"}});
  tw::conv2d(x, x,
             {.bias = x,
              .strides = {1},
              .pads = {0},
              .dilations = {1},
              .groups = 1,
              .activation = "relu",
              .slope = 0,
              .residual = x,
              .algorithm = "auto"});
  tw::conv(x, x, tw::ConvOptions{.activation = tw::Activation(std::array{0., 6.})});
  tw::conv_transpose(x, x, {}, {0});
  tw::matmul(x, x, tw::MatMulOptions{.bias = x, .activation = "relu", .slope = 0, .residual = x});
  tw::attention(x, x, x, tw::AttentionOptions{.mask = x, .causal = true, .scale = 1, .lengths = x});
  tw::clip(x, 0, 1), tw::where(x, x, x), tw::ones_like(x), tw::gather(x, x, 0);
  tw::reduce_max(x, {0}, true), tw::reduce_min(x, {0}, true);
  tw::reduce_mean(x, {0}, true), tw::reduce_sum(x, {0}, true);
  tw::softmax(x, -1), tw::layer_norm(x, x, x, 0), tw::rms_norm(x, x, 0);
  tw::bounding_box_encode(x, x, {}, {}), tw::bounding_box_decode(x, x, {}, {}, tw::Shape{}, 0);
  tw::box_iou(x, x), tw::nms(x, x, 0, x), tw::roi_align(x, x, {1}, 1, 0, true);
  tw::data_format_dim_map(x, "NHWC", "NCHW");
  const tw::Coordinates found = tw::coordinates_1d_to_2d(x, x);
  std::tuple(&found.row, &found.col, &found.n);
}
