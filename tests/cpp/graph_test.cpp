// What a compiled graph looks like inside, and graph mode's C entry points.
#include <set>

#include "abi/boundary.h"
#include "graph/builder.h"
#include "graph/passes/matcher.h"
#include "graph/session/session.h"
#include "support/array.h"
#include "support/fixtures.h"

namespace tests {
namespace {

using namespace tilework::graph;
using tilework::Attribute;
using tilework::DataType;
using tilework::Program;
using tilework::Step;
using tilework::Tensor;

// A graph of f32 images with 16 channels.
class Network {
 public:
  explicit Network(const Shape& shape) : x(builder_.add_input("x", DataType::kF32, shape)) {}

  ValueId add(std::string_view op,
              std::initializer_list<std::pair<std::string_view, ValueId>> inputs,
              std::vector<Argument> arguments = {}) {
    for (const auto& [port, value] : inputs) arguments.push_back({port, std::vector{value}});
    return builder_.add_node(tilework::find_operator(op), "", arguments).outputs[0];
  }

  ValueId conv(ValueId input) {
    const std::vector<float> weights(256, 0.0625f);
    const ValueId filter =
        builder_.add_constant(Tensor::make("w", DataType::kF32, {16, 16, 1, 1}), weights.data());
    return add("Conv2D", {{"x", input}, {"filter", filter}});
  }

  const Graph& finish(ValueId y) {
    builder_.add_output("y", y);
    return builder_.graph();
  }

 private:
  Builder builder_;

 public:
  const ValueId x;
};

// Plans a graph of one input and one segment.
class Programs {
 public:
  explicit Programs(Segment segment) : segment_(std::move(segment)) {}
  explicit Programs(const Graph& graph) : Programs(cut_into_segments(graph).at(0)) {}

  std::shared_ptr<const Executable> plan(const Shape& shape) {
    const Feed feed{"x", DataType::kF32, shape};
    return planner_.plan(std::array{Input{&feed}}, placer_, tilework::Budget());
  }

 private:
  Segment segment_;
  tilework::Target target_ = Handle().target();
  ConstantPlacer placer_;
  Planner planner_{segment_, target_, tilework::kSizeLimit};
};

std::set<const tilework::Plan*> plans_of(const Executable& executable, std::string_view op) {
  std::set<const tilework::Plan*> plans;
  for (const Step& step : executable.binding.program.steps) {
    if (step.label->op == op) plans.insert(step.plan);
  }
  return plans;
}

TEST(Passes, LayoutStaysChannelsLastFromTheFirstConv2DToTheOutput) {
  Network net({1, 16, 8, 8});
  const ValueId pooled = net.add("MaxPool", {{"x", net.add("Sigmoid", {{"x", net.conv(net.x)}})}},
                                 {{"kernel_shape", Attribute(2)}});
  const Graph& graph = net.finish(net.add("Add", {{"a", pooled}, {"b", pooled}}));
  EXPECT_EQ(Programs(graph).plan({1, 16, 8, 8})->binding.outputs.at(0).strides[1], 49);
  Segment segment = cut_into_segments(graph).at(0);
  segment.graph.feeds_segment = true;
  EXPECT_EQ(Programs(std::move(segment)).plan({1, 16, 8, 8})->binding.outputs.at(0).strides[1], 1);
}

// Of the graph as it is, without any pass.
int64_t temporary_bytes(const Graph& graph) {
  const tilework::Target target = Handle().target();
  const std::array inputs{Assumption{graph.values[0].tensor()}};
  tilework::Budget budget;
  Tape tape(graph, {false});
  tape.run(inputs, target.machine, budget);
  ConstantPlacer placer;
  return Binder(graph, target).bind(tape, inputs, placer, budget).program.workspace;
}

TEST(Passes, ArenaHoldsOnlyWhatIsAlive) {
  constexpr int64_t kImage = int64_t{16} * 8 * 8 * 4;
  for (const bool in_place : {false, true}) {
    Network net({1, 16, 8, 8});
    ValueId y = net.x;
    for (int i = 0; i < 20; ++i) y = in_place ? net.add("Sigmoid", {{"x", y}}) : net.conv(y);
    EXPECT_EQ(temporary_bytes(net.finish(y)), in_place ? kImage : 2 * kImage);
  }
}

TEST(Passes, ArenaStaysSmallAmongConcats) {
  Random random(1);
  Network net({1, 16, 4, 4});
  std::vector<ValueId> values{net.x};
  for (int i = 0; i < 300; ++i) {
    const auto any = [&] { return values[random.between(std::max(0, i - 12), i)]; };
    std::vector<ValueId> parts(random.between(1, 4));
    std::ranges::generate(parts, any);
    const ValueId joined = net.add("Concat", {}, {{"inputs", parts}, {"axis", Attribute(0)}});
    const ValueId mean = net.add("ReduceMean", {{"src", joined}},
                                 {{"axes", Attribute(0)}, {"keepdims", Attribute(1)}});
    values.push_back(net.add("Add", {{"a", mean}, {"b", any()}}));
  }
  // The live values, and twice the largest Concat for those whose parts are written early.
  EXPECT_LT(temporary_bytes(net.finish(values.back())), (20 + 2 * 4) * 1024);
}

TEST(Assembler, NeverOverlapsLiveBuffers) {
  Random random(1);
  const tilework::Target target;
  tilework::Lowering lowering(target, 0);
  std::vector<tilework::Operand> buffers;
  for (int i = 0; i < 300; ++i) {
    buffers.push_back(
        lowering.temporary(Tensor::make("y", DataType::kU8, {64 * random.between(1, 9)})));
    const auto earlier = [&] {
      return i > 0 ? &buffers[random.between(std::max(0, i - 12), i - 1)] : nullptr;
    };
    lowering.emit(target.plan_fill(buffers[i].tensor, 0), {earlier(), earlier()}, {&buffers[i]});
  }
  const tilework::Recipe recipe = lowering.finish();
  const Program program = tilework::assemble(recipe, 0);
  std::vector<size_t> owner(program.workspace / 64);
  for (size_t i = 0; i < recipe.steps.size(); ++i) {
    const auto lines = [&](size_t operand) {
      return std::span(owner).subspan(
          program.addresses_of(program.steps[i])[operand].offset / 64,
          recipe.own[recipe.steps[i].operands[operand].buffer].bytes / 64);
    };
    for (size_t input = 0; i > 0 && input < 2; ++input) {
      for (const size_t found : lines(input))
        ASSERT_EQ(found, recipe.steps[i].operands[input].buffer);
    }
    std::ranges::fill(lines(2), i);
  }
  EXPECT_LE(program.workspace, 13 * 9 * 64);
}

TEST(Planner, PacksFiltersAndOptimisesOnceForAllShapes) {
  Network net({tilework::kUnknown, 16, 8, 8});
  const Graph& graph = net.finish(net.conv(net.x));
  Programs programs(graph);
  const auto one = programs.plan({1, 16, 8, 8}), five = programs.plan({5, 16, 8, 8});
  const auto filter_of = [](const Program& program) {
    return program.constants[program.addresses_of(program.steps[0])[1].index];
  };
  EXPECT_EQ(filter_of(one->binding.program), filter_of(five->binding.program));
  EXPECT_NE(filter_of(one->binding.program), graph.values[1].data.get());
  EXPECT_EQ(one->schedule, five->schedule);
}

TEST(Planner, SharesPlansBetweenEqualLayersAndWithEarlierShapes) {
  Network net({tilework::kUnknown, 16, 4, 4});
  ValueId y =
      net.add("ReduceMax", {{"src", net.x}}, {{"axes", Attribute(0)}, {"keepdims", Attribute(1)}});
  y = net.conv(y);
  for (int layer = 0; layer < 30; ++layer) y = net.add("Softmax", {{"x", net.conv(y)}});
  Programs programs(net.finish(net.add("Mul", {{"a", y}, {"b", net.x}})));
  const auto three = programs.plan({3, 16, 4, 4}), seven = programs.plan({7, 16, 4, 4});
  EXPECT_EQ(plans_of(*three, "Conv2D").size(), 2);  // the first reads another layout
  EXPECT_EQ(plans_of(*three, "Conv2D"), plans_of(*seven, "Conv2D"));
  EXPECT_NE(plans_of(*three, "Mul"), plans_of(*seven, "Mul"));
}

TEST(Planner, KeepsAScheduleForEachAnswerOfAGuard) {
  Network net({tilework::kUnknown, 16, 4, 4});
  const ValueId first =
      net.add("ReduceMax", {{"src", net.x}}, {{"axes", Attribute(0)}, {"keepdims", Attribute(1)}});
  Programs programs(net.finish(net.add("Add", {{"a", net.conv(net.x)}, {"b", first}})));
  const auto three = programs.plan({3, 16, 4, 4}), one = programs.plan({1, 16, 4, 4});
  EXPECT_EQ(plans_of(*three, "Add").size(), 1);
  EXPECT_EQ(plans_of(*one, "Add").size(), 0);  // only here is the term a residual
  EXPECT_EQ(programs.plan({4, 16, 4, 4})->schedule, three->schedule);
}

TEST(Session, KeepsABoundedNumberOfProgramsAndWarmRunsAllocateNothing) {
  TILEWORK_CPU_ONLY();
  Network net({tilework::kUnknown, 16, 2, 2});
  Session session(net.finish(net.add("Softmax", {{"x", net.conv(net.x)}})), Handle().target(),
                  1 << 20);
  const std::vector<float> x(2048, 1);
  std::vector<float> y(2048);
  const Allocator allocate = [&](const std::string&, const Tensor&) { return y.data(); };
  const auto allocations_for = [&](int64_t batch) {
    const std::array<int64_t, 4> shape{batch, 16, 2, 2};
    const int64_t before = allocations();
    session.run(std::array{Feed{"x", DataType::kF32, shape, {}, x.data()}}, allocate, {});
    return allocations() - before;
  };
  for (int64_t batch = 1; batch <= 17; ++batch) EXPECT_GT(allocations_for(batch), 0);
  for (int64_t batch = 2; batch <= 17; ++batch) EXPECT_EQ(allocations_for(batch), 0);
  EXPECT_GT(allocations_for(1), 0);
  EXPECT_EQ(y[0], 0.5f);
}

// How often the pattern is replaced in Add(d, Clip(Mul(d, d), none, 2)) with d = Sub(x, Tanh(x)).
int64_t matches_of(std::string_view pattern, bool outputs_d = false) {
  Network net({3});
  const ValueId d = net.add("Sub", {{"a", net.x}, {"b", net.add("Tanh", {{"x", net.x}})}});
  const ValueId square = net.add("Mul", {{"a", d}, {"b", d}});
  Graph graph = net.finish(net.add(
      "Add", {{"a", d}, {"b", net.add("Clip", {{"src", square}}, {{"max", Attribute(2)}})}}));
  if (outputs_d) graph.outputs.push_back({"d", d});
  const Rule rule{pattern, [](const Match& match) {
                    return std::optional(Node{.op = &tilework::find_operator("Identity"),
                                              .inputs = {match.id("x")}});
                  }};
  tilework::Budget budget(0);
  RuleSet({&rule, 1}).apply(graph, budget);
  return std::ranges::count_if(graph.nodes, [](const Node& node) { return node.is("Identity"); });
}

TEST(Matcher, KnowsNamesOrdersConstantsAndOutsideReaders) {
  EXPECT_EQ(matches_of("Sub(x, Sigmoid|Tanh(x))"), 1);
  EXPECT_EQ(matches_of("Sub(_(x), x)"), 0);
  EXPECT_EQ(matches_of("Sub(x, x)"), 0);
  EXPECT_EQ(matches_of("Add(Clip(), x)"), 1);
  EXPECT_EQ(matches_of("Clip(x, none, const)"), 1);
  EXPECT_EQ(matches_of("Clip(x, const?, const?)"), 1);
  EXPECT_EQ(matches_of("Clip(x, const)"), 0);
  EXPECT_EQ(matches_of("Clip(x, _, none)"), 0);
  EXPECT_EQ(matches_of("Mul(d: Sub(x), d)"), 0);
  EXPECT_EQ(matches_of("Add(d: Sub(x), Clip(Mul(d, d)))"), 1);
  EXPECT_EQ(matches_of("Add(d: Sub(x), Clip(Mul(d, d)))", true), 0);
  for (const char* malformed : {"Add(x", "Add(x y)", "x", "Add(x))"})
    EXPECT_THROW(matches_of(malformed), tilework::Error) << malformed;
}

TEST(Session, EarlierSegmentsKeepTheirPlansAndLayoutsAndWarmRunsAllocateNothing) {
  TILEWORK_CPU_ONLY();
  Network net({1, 16, 2, 2});
  const ValueId image = net.conv(net.x);
  const ValueId kept =
      net.add("NonZero", {{"x", net.add("Reshape", {{"x", net.x}}, {{"shape", Attribute(-1)}})}});
  const ValueId picked =
      net.add("Gather", {{"data", net.add("Reshape", {{"x", image}}, {{"shape", Attribute(-1)}})},
                         {"indices", kept}});
  const ValueId total = net.add("ReduceSum", {{"src", picked}});
  Session session(net.finish(net.add("Mul", {{"a", image}, {"b", total}})), Handle().target(),
                  1 << 20);
  std::vector<float> x(64), y(64);
  std::vector<const tilework::Plan*> convolutions;
  const Allocator allocate = [&](const std::string&, const Tensor&) { return y.data(); };
  const Observer observer = [&](const Step& step, double, const tilework::cpu::Tally& /*shared*/) {
    if (step.label->op == "Conv2D") convolutions.push_back(step.plan);
  };
  const auto run = [&](int count, const Observer* watching) {
    // Pixel 1 of the first `count` channels.
    for (int i = 0; i < 64; ++i) x[i] = i % 4 == 1 && i / 4 < count ? -16 : 0;
    const std::array<int64_t, 4> shape{1, 16, 2, 2};
    const int64_t before = allocations();
    session.run(std::array{Feed{"x", DataType::kF32, shape, {}, x.data()}}, allocate,
                {.observer = watching});
    const int64_t made = allocations() - before;
    for (int i = 0; i < 64; ++i) EXPECT_EQ(y[i], i % 4 == 1 ? count * count * count : 0);
    return made;
  };
  for (const int count : {3, 0, 7}) run(count, &observer);
  EXPECT_EQ(convolutions, std::vector(3, convolutions.at(0)));
  for (const int count : {0, 7, 3}) EXPECT_EQ(run(count, nullptr), 0);
}

TEST(Session, OnAGpuRefusesByNameAnOperatorWithoutAKernel) {
  TILEWORK_GPU_ONLY();
  Network net({tilework::kUnknown});
  const Graph& graph = net.finish(net.add("NonZero", {{"x", net.x}}));
  const auto create = [&] { const Session session(graph, Handle().target(), 1 << 20); };
  EXPECT_TRUE(fails(tilework::abi::guard("Session", create), STATUS_BAD_DEVICE,
                    "(NonZero): the operator has no CUDA kernel"));
}

TEST(GraphAbi, CallsAnyOperatorByNameAndTellsTheCauseOfAFailure) {
  const Handle handle;
  const Array data = Array(F32, {2, 3}).assign({1, -2, 3, -4, 5, -6}), indices(I64, {2}),
              y(F32, {2, 2});
  const auto gather = [&](const Values& wanted, int64_t axis) {
    Array(indices).assign(wanted);
    const std::array feeds{infiniopFeed_t{"indices", indices.descriptor(), indices.data()},
                           infiniopFeed_t{"data", data.descriptor(), data.data()}};
    const infiniopArgument_t argument{"axis", INFINIOP_ARGUMENT_INTEGER, &axis, 1};
    const auto give = [](void* context, const char*, infiniopTensorDescriptor_t) {
      return context;
    };
    return handle.outcome(infiniopCallOperator(handle, "Gather", feeds.data(), 2, &argument, 1,
                                               give, y.data(), nullptr));
  };
  ASSERT_TRUE(succeeds(gather({2, 0}, 1)));
  EXPECT_EQ(y.values(), (Values{3, 1, -6, -4}));
  EXPECT_EQ(gather({2, 3}, 1), STATUS_BAD_PARAM);
  EXPECT_STREQ(infiniopGetLastErrorCause(), "indices[1] is 3; expected it in [-3, 3)");
  EXPECT_EQ(infiniopLastErrorIsBadIndex(), 1);
  EXPECT_TRUE(fails(gather({2, 0}, 5), STATUS_BAD_PARAM, "Gather: axis is 5"));
  EXPECT_EQ(infiniopLastErrorIsBadIndex(), 0);

  infiniopOperatorInfo_t op{};
  infiniopPortInfo_t port{};
  EXPECT_TRUE(fails(infiniopGetOperator(infiniopGetOperatorCount(), &op), STATUS_BAD_PARAM,
                    "expected less than"));
  EXPECT_TRUE(fails(infiniopGetOperatorInput("Gather", 2, &port), STATUS_BAD_PARAM, "index is 2"));
  ASSERT_TRUE(succeeds(infiniopGetOperatorInput("Split", 1, &port)));
  EXPECT_STREQ(port.name, "sizes");
  EXPECT_EQ(port.flags, INFINIOP_PORT_OPTIONAL | INFINIOP_PORT_BY_VALUE);
  EXPECT_EQ(std::vector(port.types, port.types + port.type_count), (std::vector{I32, I64}));
}

TEST(GraphAbi, RefusesBadPointersAndRunsWarmWithoutAllocating) {
  infiniopGraph_t graph = nullptr;
  ASSERT_EQ(infiniopCreateGraph(&graph), STATUS_SUCCESS);
  infiniopValue_t x = 0, y = 0;
  EXPECT_TRUE(fails(infiniopAddGraphInput(graph, &x, nullptr, F32, -1, nullptr), STATUS_BAD_PARAM,
                    "name is null"));
  EXPECT_TRUE(fails(infiniopAddGraphInput(graph, &x, "x", F32, 2, nullptr), STATUS_BAD_PARAM,
                    "shape is null"));
  ASSERT_EQ(infiniopAddGraphInput(graph, &x, "x", F32, -1, nullptr), STATUS_SUCCESS);
  const auto add = [&](infiniopArgument_t argument, uint64_t room) {
    return infiniopAddGraphNode(graph, &y, &room, "Sigmoid", nullptr, &argument, 1);
  };
  const infiniopValue_t stray = 9;
  EXPECT_TRUE(
      fails(add({"x", INFINIOP_ARGUMENT_VALUES, &x, 1}, 0), STATUS_BAD_PARAM, "output_count is 0"));
  EXPECT_TRUE(
      fails(add({"x", INFINIOP_ARGUMENT_VALUES, &stray, 1}, 1), STATUS_BAD_PARAM, "no value 9"));
  EXPECT_TRUE(
      fails(add({"x", INFINIOP_ARGUMENT_VALUES, nullptr, 1}, 1), STATUS_BAD_PARAM, "is null"));
  EXPECT_TRUE(fails(add({"x", 77, &x, 1}, 1), STATUS_BAD_PARAM, "kind 77"));
  ASSERT_EQ(add({"x", INFINIOP_ARGUMENT_VALUES, &x, 1}, 1), STATUS_SUCCESS);
  ASSERT_EQ(infiniopAddGraphOutput(graph, "y", y), STATUS_SUCCESS);
  infiniopSession_t session = nullptr;
  const auto create = [&](uint64_t size, int threads, int algorithm) {
    const infiniopSessionOptions_t options{size, 1 << 20, threads, algorithm};
    return infiniopCreateSessionWithOptions(Handle(), &session, graph, &options);
  };
  EXPECT_TRUE(fails(create(16, 0, 0), STATUS_BAD_PARAM, "struct_size is 16"));
  EXPECT_TRUE(fails(create(24, -1, 0), STATUS_BAD_PARAM, "threads is -1"));
  EXPECT_TRUE(fails(create(24, 0, 2), STATUS_BAD_PARAM, "algorithm is 2"));
  ASSERT_EQ(infiniopCreateSessionWithOptions(Handle(), &session, graph, nullptr), STATUS_SUCCESS);
  infiniopDestroyGraph(graph);

  const Array input = Array(F32, {3, 7}).fill([] { return 0; }), output(F32, {3, 7});
  const auto run = [&](const void* from, void* to) {
    const infiniopFeed_t feed{"x", input.descriptor(), from};
    const auto give = [](void* context, const char*, infiniopTensorDescriptor_t) {
      return context;
    };
    return infiniopRunSession(session, &feed, 1, give, nullptr, to, nullptr);
  };
  EXPECT_TRUE(fails(run(nullptr, output.data()), STATUS_BAD_PARAM, "has null data"));
  EXPECT_TRUE(fails(run(input.data() + 1, output.data()), STATUS_BAD_PARAM, "is misaligned"));
  EXPECT_TRUE(fails(run(input.data(), nullptr), STATUS_MEMORY_NOT_ALLOCATED, "output \"y\""));
  ASSERT_EQ(run(input.data(), output.data()), STATUS_SUCCESS);
  const int64_t before = allocations();
  EXPECT_EQ(run(input.data(), output.data()), STATUS_SUCCESS);
  EXPECT_TRUE(on_gpu() || allocations() == before);
  EXPECT_EQ(output.values(), Values(21, 0.5));
  infiniopDestroySession(session);
}

TEST(Loop, CarriesAndStacksThroughTheCInterface) {
  const auto make = [] {
    infiniopGraph_t graph = nullptr;
    infiniopCreateGraph(&graph);
    return std::shared_ptr<infiniopGraph>(graph, infiniopDestroyGraph);
  };
  const auto input = [](const auto& graph, const char* name, DT type) {
    infiniopValue_t value = 0;
    EXPECT_TRUE(succeeds(infiniopAddGraphInput(graph.get(), &value, name, type, 0, nullptr)));
    return value;
  };
  const auto body = make(), outer = make();
  const infiniopValue_t turn = input(body, "turn", I64), goes = input(body, "goes", INFINIOP_BOOL),
                        total = input(body, "total", I64);
  const std::array<infiniopArgument_t, 2> terms{
      {{"a", INFINIOP_ARGUMENT_VALUES, &total, 1}, {"b", INFINIOP_ARGUMENT_VALUES, &turn, 1}}};
  infiniopValue_t next = 0;
  uint64_t count = 1;
  ASSERT_TRUE(
      succeeds(infiniopAddGraphNode(body.get(), &next, &count, "Sub", nullptr, terms.data(), 2)));
  for (const auto& [name, value] : {std::pair("goes", goes), {"next", next}, {"row", total}})
    ASSERT_TRUE(succeeds(infiniopAddGraphOutput(body.get(), name, value)));

  const infiniopValue_t n = input(outer, "n", I64), wrong = input(outer, "wrong", F32);
  std::array<infiniopValue_t, 2> results{};
  const auto add_loop = [&](const infiniopValue_t* first) {
    return infiniopAddGraphLoop(outer.get(), results.data(), nullptr, body.get(), &n, nullptr,
                                first, 1, 0);
  };
  EXPECT_EQ(add_loop(&wrong), STATUS_BAD_PARAM);
  ASSERT_TRUE(succeeds(add_loop(&n)));
  infiniopAddGraphOutput(outer.get(), "last", results[0]);
  infiniopAddGraphOutput(outer.get(), "rows", results[1]);

  if (on_gpu()) return;
  infiniopSession_t session = nullptr;
  ASSERT_TRUE(succeeds(infiniopCreateSessionWithOptions(Handle(), &session, outer.get(), nullptr)));
  const int64_t four = 4;
  const float unread = 0;
  infiniopTensorDescriptor integer{I64, 0, nullptr, nullptr}, real{F32, 0, nullptr, nullptr};
  const std::array<infiniopFeed_t, 2> feeds{{{"n", &integer, &four}, {"wrong", &real, &unread}}};
  std::array<int64_t, 5> found{};
  const auto allocate = [](void* all, const char* name, infiniopTensorDescriptor_t) -> void* {
    return static_cast<int64_t*>(all) + (std::string_view(name) == "last" ? 4 : 0);
  };
  EXPECT_TRUE(succeeds(
      infiniopRunSession(session, feeds.data(), 2, allocate, nullptr, found.data(), nullptr)));
  EXPECT_EQ(found, (std::array<int64_t, 5>{4, 4, 3, 1, -2}));
  infiniopDestroySession(session);
}

}  // namespace
}  // namespace tests
