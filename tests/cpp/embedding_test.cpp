// Sessions through <tilework.hpp>, as a host embeds them: with its files, threads and memory.
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <thread>

#include "lower/registry.h"
#include "support/fixtures.h"
#include "support/onnx_writer.h"
#include "support/system.h"
#include "tilework.hpp"

namespace tests::embedding {
namespace {

using namespace wire;
using Floats = std::vector<float>;

Floats uneven(size_t count, float scale = 1) {
  Floats values(count);
  for (size_t i = 0; i < count; ++i) values[i] = scale * (static_cast<float>(i * i % 37) - 20) / 16;
  return values;
}

Floats floats_of(const tw::Tensor& tensor) {
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

tw::Model load(const std::string& graph) {
  const std::string bytes = model(graph);
  return tw::Model(std::as_bytes(std::span(bytes)));
}

// Whether it throws an Error whose message has `part`.
testing::AssertionResult refuses(const std::function<void()>& call, std::string_view part) try {
  call();
  return testing::AssertionFailure() << "nothing was thrown";
} catch (const tw::Error& error) {
  if (std::string_view(error.what()).find(part) != std::string_view::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << error.what();
}

std::string classifier() {
  return input("x", {-1, 16, 24, 24}) +
         weight("filter", {32, 16, 3, 3}, inline_data(uneven(4608, 0.1f))) +
         weight("matrix", {32, 200}, inline_data(uneven(6400))) +
         node("Conv", {"x", "filter"}, {"c"}) + node("Relu", {"c"}, {"features"}) +
         node("GlobalAveragePool", {"features"}, {"p"}) + node("Flatten", {"p"}, {"f"}) +
         node("MatMul", {"f", "matrix"}, {"m"}) + node("Softmax", {"m"}, {"scores"}) +
         output("scores") + output("features");
}

Floats classify(const tw::Session& session, int64_t batch = 1) {
  const Floats x = uneven(batch * 16 * 24 * 24);
  const auto outputs = session.run({{"x", tw::View(x.data(), {batch, 16, 24, 24})}});
  Floats all = floats_of(outputs.at(0));
  std::ranges::copy(outputs.at(1).values<float>(), std::back_inserter(all));
  return all;
}

class Embedding : public testing::Test {
  void SetUp() override { TILEWORK_CPU_ONLY(); }
  void TearDown() override {
    tw::set_memory_resource(nullptr);
    tw::set_thread_pool(nullptr);
    tw::set_num_threads(0);
  }
};

TEST_F(Embedding, LoadsFromAPathThatIsNotAscii) {
  const TemporaryFolder folder(u8"mod\u00e8le \u6a21\u578b \U0001f9e9");
  const std::u8string data = u8"poids \u91cd\u307f.bin";
  const std::filesystem::path path = folder.path / u8"r\u00e9seau.onnx";
  std::ofstream(path, std::ios::binary)
      << model(input("x", {2}) + weight("w", {2}, external_data({data.begin(), data.end()})) +
               node("Sub", {"x", "w"}, {"y"}) + output("y"));
  EXPECT_TRUE(refuses([&] { tw::Model{path}; }, "is missing"));
  EXPECT_TRUE(refuses([&] { tw::Model{folder.path}; }, "is not a file"));
  std::ofstream(folder.path / data, std::ios::binary) << bytes_of({3, -0.5f});
  const tw::Session session(path, {.threads = 4});
  std::filesystem::remove_all(folder.path);
  const Floats x{1, 2};
  auto outputs = session.run({{session.inputs()[0].name, tw::View(x.data(), {2})}});
  EXPECT_EQ(floats_of(outputs[0]), (Floats{-2, 2.5f}));
  EXPECT_TRUE(refuses([&] { outputs[0].values<int32_t>(); }, "are f32, not i32"));
}

TEST_F(Embedding, ASessionListsItsTerminalsAfterItsModelIsGone) {
  const tw::Session session(load(classifier()));
  ASSERT_EQ(session.inputs().size(), 1U);
  EXPECT_EQ(session.inputs()[0].shape, (tw::Shape{INFINIOP_UNKNOWN, 16, 24, 24}));
  EXPECT_EQ(session.inputs()[0].axis_names, (Names{"n", "", "", ""}));
  infiniopTerminalInfo_t info;
  ASSERT_TRUE(succeeds(infiniopGetSessionOutput(session.get(), 1, &info)));
  EXPECT_STREQ(info.name, "features");
  EXPECT_EQ(tw::name_of(info.dt), "f32");
  EXPECT_TRUE(fails(infiniopGetSessionOutput(session.get(), 2, &info), STATUS_BAD_PARAM, "index"));
}

TEST_F(Embedding, ComputesOnlyTheOutputsAskedForInTheirOrder) {
  const tw::Session session(load(input("x", {3}) + input("i", {}, kInt64) +
                                 node("Neg", {"x"}, {"a"}) + node("Gather", {"x", "i"}, {"b"}) +
                                 node("Abs", {"x"}, {"c"}) + output("a") + output("b") +
                                 output("c")));
  const Floats x{1, -2, 4};
  const int64_t beyond = 7;
  const std::vector<tw::Feed> feeds{{"x", tw::View(&x[2], {3}, {-1})},
                                    {"i", tw::View(&beyond, {})}};
  EXPECT_TRUE(refuses([&] { session.run(feeds); }, "7"));
  const auto outputs = session.run(feeds, {.outputs = Names{"c", "a"}});
  ASSERT_EQ(outputs.size(), 2U);
  EXPECT_EQ(floats_of(outputs[0]), (Floats{4, 2, 1}));
  EXPECT_EQ(floats_of(outputs[1]), (Floats{-4, 2, -1}));
  EXPECT_TRUE(refuses([&] { session.run(feeds, {.outputs = Names{"a", "a"}}); }, "twice"));
  EXPECT_TRUE(refuses([&] { tw::View(x.data(), {3}, {1, 1}); }, "2 strides"));
  EXPECT_TRUE(refuses([&] { tw::View(x.data(), {-3}); }, "size -3"));
}

TEST_F(Embedding, AnotherThreadCancelsAnEndlessRun) {
  const std::string body = input("turn", {}, kInt64) + input("goes", {}, kBool) + input("a", {}) +
                           node("Neg", {"a"}, {"b"}) + output("goes") + output("b");
  const tw::Session session(
      load(input("n", {}, kInt64) + input("x", {}) +
           node("Loop", {"n", "", "x"}, {"y"}, graph_attribute("body", body)) + output("y")));
  std::atomic<bool> cancel = false;
  const auto run = [&](int64_t turns) {
    const float x = 3;
    return session.run({{"n", tw::View(&turns, {})}, {"x", tw::View(&x, {})}}, {.cancel = &cancel});
  };
  std::thread other([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    cancel = true;
  });
  EXPECT_THROW(run(INT64_MAX), tw::Error);
  other.join();
  cancel = false;
  EXPECT_EQ(floats_of(run(5)[0]), Floats{-3});
}

tw::Model accumulator() {
  return load(
      input("x", {1, -1, 2}) + input("past_key_values.k", {1, -1, 2}) +
      node("Concat", {"past_key_values.k", "x"}, {"present.k"}, integer_attribute("axis", 1)) +
      node("ReduceSum", {"present.k"}, {"sum"}) + output("sum") + output("present.k"));
}

float accumulate(const tw::Session& session, tw::State& state, const Floats& x) {
  const tw::View view(x.data(), {1, std::ssize(x) / 2, 2});
  return session.run({{"x", view}}, {.state = &state}).at(0).values<float>()[0];
}

TEST_F(Embedding, StatesAreCopiedAndCutBack) {
  const tw::Session session(accumulator());
  tw::State state = session.new_state();
  EXPECT_EQ(accumulate(session, state, {1, 2, -8, 16}), 11);
  tw::State other = state.copy();
  other.truncate(1);
  EXPECT_EQ(accumulate(session, other, {100, 0}), 103);
  EXPECT_EQ(accumulate(session, state, {100, 0}), 111);
  EXPECT_EQ(state.length(), 3U);
}

TEST_F(Embedding, SequencesGoInAndComeOutInTheModelsOrder) {
  const std::string sequence =
      field(11, field(1, "s") + field(2, field(4, field(1, field(1, number(1, kFloat))))));
  const tw::Session session(load(sequence + input("x", {1}) + node("Neg", {"x"}, {"y"}) +
                                 node("SequenceInsert", {"s", "x"}, {"t"}) + output("t") +
                                 output("y")));
  const Floats x{1, -2, 4};
  const auto outputs = session.run(
      {tw::Feed::sequence("s", {tw::View(x.data(), {2})}), {"x", tw::View(&x[2], {1})}});
  ASSERT_EQ(outputs.size(), 3U);
  EXPECT_EQ(outputs[0].name + outputs[1].name + outputs[2].name, "tty");
  EXPECT_EQ(floats_of(outputs[0]), (Floats{1, -2}));
  EXPECT_EQ(floats_of(outputs[2]), Floats{-4});
}

// A thread for each task.
struct FreshThreads final : tw::ThreadPool {
  void parallel_for(size_t count, Task task) noexcept override {
    most = std::max(most, count);
    std::vector<std::jthread> threads;
    while (count > 0) threads.emplace_back(task, --count);
  }

  size_t most = 1;
};

TEST_F(Embedding, AHostsPoolOfAnySizeGivesTheSameBits) {
  const tw::Model model = load(classifier());
  const Floats expected = classify(tw::Session(model, {.threads = 1}), 8);
  for (const int threads : {1, 3, 64}) {
    FreshThreads own, shared;
    tw::set_thread_pool(&shared);
    EXPECT_EQ(classify(tw::Session(model, {.threads = threads, .pool = &own}), 8), expected);
    EXPECT_EQ(shared.most, 1U);
    tw::set_num_threads(threads);
    EXPECT_EQ(classify(tw::Session(model), 8), expected);
    tw::set_thread_pool(nullptr);
    for (const size_t most : {own.most, shared.most}) {
      EXPECT_EQ(most > 1, threads > 1);
      EXPECT_LE(most, static_cast<size_t>(threads));
    }
  }
}

class CountingMemory final : public std::pmr::memory_resource {
 public:
  size_t held() const {
    size_t bytes = 0;
    for (const auto& [block, size] : blocks_) bytes += size;
    return bytes;
  }

  int64_t calls = 0, doomed = -1;

 private:
  void* do_allocate(size_t bytes, size_t alignment) override {
    if (calls++ == doomed) throw std::bad_alloc();
    void* const block = allocate_aligned(bytes, alignment);
    blocks_[std::memset(block, 0xff, bytes)] = bytes;
    return block;
  }
  void do_deallocate(void* block, size_t bytes, size_t /*alignment*/) override {
    EXPECT_EQ(blocks_.at(block), bytes);
    blocks_.erase(block);
    free_aligned(block);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::map<void*, size_t> blocks_;
};

TEST_F(Embedding, AnAllocatorThatFailsAtEachCallInTurnLeaksNothing) {
  const auto work = [] {
    Floats results = classify(tw::Session(load(classifier())));
    const tw::Session session(accumulator());
    tw::State state = session.new_state();
    accumulate(session, state, {1, -2});
    tw::State other = state.copy();
    results.push_back(accumulate(session, other, uneven(2000)));
    return results;
  };
  const Floats expected = work();
  int64_t doomed = 0;
  for (;; ++doomed) {
    CountingMemory memory;
    memory.doomed = doomed;
    tw::set_memory_resource(&memory);
    bool has_failed = true;
    try {
      EXPECT_EQ(work(), expected);
      has_failed = false;
    } catch (const tw::Error& error) {
      EXPECT_EQ(error.status(), STATUS_MEMORY_NOT_ALLOCATED) << error.what();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): for an output
    }
    ASSERT_EQ(memory.held(), 0U) << doomed;
    ASSERT_EQ(has_failed, memory.calls > doomed);
    if (!has_failed) break;
  }
  EXPECT_GT(doomed, 10);
}

TEST_F(Embedding, ASessionIsUsableAfterItsAllocatorHasFailed) {
  const Floats expected = classify(tw::Session(load(classifier())));
  for (int64_t granted = 0;; ++granted) {
    CountingMemory memory;
    tw::set_memory_resource(&memory);
    const tw::Session session(load(classifier()));
    memory.doomed = memory.calls + granted;
    try {
      classify(session);
      break;
    } catch (const std::exception&) {
      ASSERT_EQ(classify(session), expected) << granted;
    }
  }
}

TEST_F(Embedding, SessionsOfOneModelShareItsWeights) {
  const std::string graph = input("x", {1, 256}) +
                            weight("w", {256, 512}, inline_data(uneven(131072))) +
                            node("MatMul", {"x", "w"}, {"y"}) + output("y");
  const Floats x = uneven(256);
  CountingMemory memory;
  tw::set_memory_resource(&memory);
  std::vector<tw::Session> sessions;
  for (int threads = 1; threads <= 4; ++threads) {
    sessions.emplace_back(load(graph), tw::SessionOptions{.threads = threads})
        .run({{"x", tw::View(x.data(), {1, 256})}});
  }
  EXPECT_GE(memory.held(), 4U * 131072);
  EXPECT_LT(memory.held(), 6U * 131072);
}

TEST_F(Embedding, AnAllocatorIsChecked) {
  alignas(64) static std::array<std::byte, 128> memory;
  infiniopAllocator_t allocator{[](void*, uint64_t, uint64_t) -> void* { return &memory[8]; }};
  EXPECT_TRUE(fails(infiniopSetAllocator(&allocator), STATUS_BAD_PARAM, "release is null"));
  allocator.release = [](void*, void*, uint64_t) {};
  ASSERT_TRUE(succeeds(infiniopSetAllocator(&allocator)));
  EXPECT_TRUE(refuses([] { load(classifier()); }, "misaligned"));
}

TEST_F(Embedding, ListsThePartsThatAModelNeeds) {
  const char* parts = nullptr;
  const tw::Model model = load(input("x", {4, 4}) + node("MatMul", {"x", "x"}, {"m"}) +
                               node("Relu", {"m"}, {"y"}) + output("y"));
  ASSERT_TRUE(succeeds(infiniopGetGraphParts(model.get(), &parts)));
  EXPECT_STREQ(parts, "matmul onnx.MatMul onnx.Relu");
}

// Lowerings call operators by name, which no linker can follow.
TEST_F(Embedding, EachGroupNeedsEveryOperatorThatItsSourcesName) {
  if (!std::filesystem::exists(TILEWORK_SOURCES)) GTEST_SKIP();
  int files = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(TILEWORK_SOURCES "/ops")) {
    if (entry.path().extension() != ".cpp") continue;
    const std::string source = (std::ostringstream() << std::ifstream(entry.path()).rdbuf()).str();
    const size_t start = source.find("namespace tilework::");
    if (start == std::string::npos) continue;
    std::string group = source.substr(start + 20, source.find(' ', start + 20) - start - 20);
    if (group == "quantised") group = "quantised::layers";
    std::set<std::string_view> declared, needed;
    tilework::add_group(declared, group);
    for (const tilework::Operator* op : tilework::all_operators()) {
      if (source.find(tilework::text("\"", op->name(), "\"")) != std::string::npos)
        tilework::add_group(needed, tilework::group_of(*op));
    }
    EXPECT_TRUE(std::ranges::includes(declared, needed)) << entry.path();
    files += needed.empty() ? 0 : 1;
  }
  EXPECT_GT(files, 30);
}

TEST_F(Embedding, OperatorsAreFunctions) {
  const Floats a{1, -2, 3, 4}, twice{2, -1}, ones{1, 1, 1, 1};
  const std::vector<int32_t> integers{1, 0, 5, 3};
  const std::array mask{true, false};
  const tw::View x(a.data(), {2, 2}), image(a.data(), {1, 1, 2, 2}), row(twice.data(), {2});
  const tw::View filter(twice.data(), {1, 1, 1, 2}), scalar(a.data(), {1});
  const auto is = [](const tw::Tensor& tensor, const Floats& expected) {
    ASSERT_EQ(tensor.size(), expected.size());
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_NEAR(tensor.values<float>()[i], expected[i], 1e-5) << testing::PrintToString(expected);
  };
  is(tw::conv2d(image, filter), {4, 2});
  is(tw::conv2d(image, filter, {.bias = scalar, .pads = {0, 0, 1, 0}, .activation = "relu"}),
     {0, 5, 0, 3});
  is(tw::conv(image, filter, {.activation = std::array{0., 3.}}), {3, 2});
  is(tw::conv_transpose(image, filter), {2, -5, 2, 6, 5, -4});
  is(tw::matmul(x, x, {.bias = row, .activation = "leaky_relu", .slope = 0.5}),
     {-1.5, -5.5, 17, 9});
  is(tw::clip(x, -1, std::nullopt), {1, -1, 3, 4});
  is(tw::where(tw::View(mask.data(), {2}), x, row), {1, -1, 3, -1});
  is(tw::ones_like(row), {1, 1});
  is(tw::gather(x, tw::View(integers.data(), {2}), 1), {-2, 1, 4, 3});
  is(tw::reduce_sum(x), {6});
  is(tw::reduce_max(x, {0}), {3, 4});
  is(tw::reduce_min(tw::clip(x, std::nullopt, 2), {-1}), {-2, 2});
  EXPECT_EQ(tw::reduce_mean(x, {1}, true).shape(), (tw::Shape{2, 1}));
  is(tw::softmax(row), {0.9525741f, 0.0474259f});
  is(tw::layer_norm(x, row, std::nullopt, 0), {2, 1, -2, -1});
  is(tw::rms_norm(tw::View(&a[2], {2})), {0.8485281f, 1.1313708f});
  is(tw::attention(image, image, image, {.causal = true, .scale = 0}), {1, -2, 2, 1});
  EXPECT_EQ(tw::call("Cast", {{"x", x}}, {{"to", "int8"}})[0].values<int8_t>()[1], -2);

  const Floats corners{0, 0, 4, 2, 1, 0, 4, 2}, region{0, 0, 0, 1, 1};
  const tw::View boxes(corners.data(), {2, 4}), first(corners.data(), {1, 4});
  const tw::View second(&corners[4], {1, 4});
  is(tw::box_iou(first, boxes), {1, 0.75});
  is(tw::bounding_box_encode(first, first, {1, 0, 0, 0}, {2, 1, 1, 1}), {-0.5, 0, 0, 0});
  is(tw::bounding_box_decode(first, tw::bounding_box_encode(first, second)), {1, 0, 4, 2});
  EXPECT_EQ(tw::nms(boxes, row, 0.5).size(), 1U);
  is(tw::roi_align(image, tw::View(region.data(), {1, 5}), {1}), {1.5});
  EXPECT_EQ(tw::data_format_dim_map(tw::View(integers.data(), {1})).values<int32_t>()[0], 2);
  const std::array<int32_t, 4> grid{1, 1, 4, 3};
  const auto [y, column, n] =
      tw::coordinates_1d_to_2d(tw::View(&integers[2], {1}), tw::View(grid.data(), {4}));
  EXPECT_EQ(y.values<int32_t>()[0], 1);
  EXPECT_EQ(column.values<int32_t>()[0], 2);
  EXPECT_EQ(n.values<int32_t>()[0], 3);
  EXPECT_TRUE(refuses([&] { tw::matmul(x, tw::View(ones.data(), {4})); }, "MatMul"));
}

}  // namespace
}  // namespace tests::embedding
