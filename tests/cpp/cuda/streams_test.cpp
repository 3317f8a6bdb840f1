// What only a GPU has: streams, CUDA graphs, the flag for bad values, and memory of its own.
#include <cuda_runtime.h>

#include <atomic>
#include <cstring>
#include <thread>

#include "conv2d/harness.h"
#include "cuda/driver.cuh"

namespace tests {
namespace {

class Streams : public testing::Test {
 protected:
  Handle handle;
  cudaStream_t side = nullptr, other = nullptr;

  void SetUp() override {
    TILEWORK_GPU_ONLY();
    for (cudaStream_t* stream : {&side, &other})
      ASSERT_EQ(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking), cudaSuccess);
  }

  void TearDown() override {
    if (!on_gpu()) return;
    for (cudaStream_t stream : {side, other}) EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
  }

  // Captures in the strictest mode, and gives a function that replays on the same stream.
  std::function<void()> capture(const std::function<void()>& body) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t made = nullptr;
    EXPECT_EQ(cudaStreamBeginCapture(side, cudaStreamCaptureModeGlobal), cudaSuccess);
    body();
    EXPECT_EQ(cudaStreamEndCapture(side, &graph), cudaSuccess);
    EXPECT_EQ(cudaGraphInstantiateWithFlags(&made, graph, 0), cudaSuccess);
    cudaGraphDestroy(graph);
    return [stream = side, executable = std::shared_ptr<void>(made, cudaGraphExecDestroy)] {
      EXPECT_EQ(cudaGraphLaunch(static_cast<cudaGraphExec_t>(executable.get()), stream),
                cudaSuccess);
    };
  }

  // The descriptor is gone before the work has run.
  void gather(const Array& dst, const Array& data, const Array& indices, void* stream) const {
    infiniopGatherDescriptor_t desc = nullptr;
    EXPECT_TRUE(succeeds(infiniopCreateGatherDescriptor(
        handle, &desc, dst.descriptor(), data.descriptor(), indices.descriptor(), 0)));
    EXPECT_TRUE(succeeds(infiniopGather(desc, dst.data(), data.data(), indices.data(), stream)));
    infiniopDestroyGatherDescriptor(desc);
  }
};

TEST_F(Streams, EachKeepsItsOwnFirstBadValue) {
  const Array data = Array(F32, {3}).assign({10, 11, 12}), dst(F32, {40, 50}), later(F32, {1});
  int64_t i = 0;
  const Array indices = Array(I64, {40, 50}, {-1, 40}).fill([&] {
    ++i;
    return i < 778 ? -1 : static_cast<double>(-i * (int64_t{1} << 40));
  });
  const Array three = Array(I32, {1}).assign({3});
  gather(dst, data, indices, side);
  gather(later, data, three, side);
  EXPECT_TRUE(succeeds(infiniopSynchronize(handle, other)));
  EXPECT_TRUE(succeeds(infiniopSynchronize(Handle(), side)));
  EXPECT_TRUE(fails(infiniopSynchronize(handle, side), STATUS_BAD_PARAM,
                    "Gather: indices[15, 27] is -855420046409728; expected it in [-3, 3)"));
  Values expected(2000, 0);
  std::fill_n(expected.begin(), 777, 12);
  EXPECT_EQ(dst.values(), expected);
  EXPECT_TRUE(succeeds(infiniopSynchronize(handle, side)));

  gather(later, data, three, nullptr);
  EXPECT_TRUE(
      fails(infiniopSynchronize(handle, cudaStreamLegacy), STATUS_BAD_PARAM, "indices[0] is 3"));
}

TEST_F(Streams, CallsAreCapturedAndReplayedOnNewValues) {
  Convolution problem = plain_convolution(F16, {1, 200, 5, 5}, {24, 200, 3, 3}, 1);
  const Array y = output_for(problem), picked(F16, y.shape());
  Array index = Array(I32, {1}).assign({0});
  const Prepared prepared(handle, problem, y);
  const auto replay = capture([&] {
    EXPECT_TRUE(succeeds(prepared.run(problem, y, nullptr, side)));
    gather(picked, y, index, side);
    EXPECT_TRUE(fails(infiniopSynchronize(handle, side), STATUS_BAD_PARAM, "is being captured"));
  });
  EXPECT_TRUE(std::isnan(y.values()[0]));
  Random random(5);
  for (int round = 0; round < 2; ++round) {
    problem.filter.fill([&] { return random.bell(); });
    replay();
    EXPECT_TRUE(succeeds(infiniopSynchronize(handle, side)));
    const auto [golden, scale] = problem.reference();
    EXPECT_TRUE(passes_precision(F16, picked.values(), golden, scale));
  }
  index.assign({1});
  replay();
  EXPECT_TRUE(fails(infiniopSynchronize(handle, side), STATUS_BAD_PARAM, "indices[0] is 1"));
}

TEST_F(Streams, MemoryIsAllocatedAndCopiedEvenDuringACapture) {
  std::vector<char> sent(5000, 'a'), received(5000);
  void* data = nullptr;
  const auto replay = capture([&] {
    ASSERT_TRUE(succeeds(infiniopAllocate(handle, &data, 5000)));
    EXPECT_TRUE(succeeds(infiniopCopyToDevice(handle, data, sent.data(), 2048, side)));
    EXPECT_TRUE(fails(infiniopCopyToDevice(handle, data, sent.data(), 2049, side), STATUS_BAD_PARAM,
                      "is being captured"));
  });
  sent.assign(5000, 'b');
  EXPECT_TRUE(succeeds(infiniopCopyToDevice(handle, data, sent.data(), 5000, side)));
  replay();
  EXPECT_TRUE(succeeds(infiniopCopyFromDevice(handle, received.data(), data, 5000, side)));
  EXPECT_EQ(std::string(received.data(), 5000), std::string(2048, 'a') + std::string(2952, 'b'));
  EXPECT_TRUE(succeeds(infiniopFree(handle, data)));
  EXPECT_TRUE(fails(infiniopAllocate(handle, &data, uint64_t{1} << 50), STATUS_MEMORY_NOT_ALLOCATED,
                    "out of memory"));
}

TEST_F(Streams, HostMemoryIsRefusedUnlessTheGpuReachesIt) {
  cudaDeviceProp properties;
  ASSERT_EQ(cudaGetDeviceProperties(&properties, 0), cudaSuccess);
  if (properties.pageableMemoryAccess != 0) GTEST_SKIP() << "it reaches all of it";
  const Array x(F32, {4});
  std::array<float, 4> y{};
  infiniopOnesLikeDescriptor_t desc = nullptr;
  ASSERT_TRUE(
      succeeds(infiniopCreateOnesLikeDescriptor(handle, &desc, x.descriptor(), x.descriptor())));
  EXPECT_TRUE(fails(infiniopOnesLike(desc, y.data(), x.data(), side), STATUS_BAD_PARAM,
                    "y is in host memory"));
  infiniopDestroyOnesLikeDescriptor(desc);
}

TEST_F(Streams, AThreadWithoutAContextIsLeftWithoutOne) {
  std::thread([] {
    const int last = infiniopGetDeviceCount(DevNvGpu) - 1;
    const char* name = nullptr;
    EXPECT_TRUE(succeeds(infiniopQueryDevice(DevNvGpu, last, &name)));
    infiniopHandle_t made = nullptr;
    ASSERT_TRUE(succeeds(infiniopCreateHandle(&made, DevNvGpu, last)));
    std::array<char, 8> bytes{};
    void* data = nullptr;
    EXPECT_TRUE(succeeds(infiniopAllocate(made, &data, 8)));
    EXPECT_TRUE(succeeds(infiniopCopyToDevice(made, data, bytes.data(), 8, nullptr)));
    EXPECT_TRUE(succeeds(infiniopFree(made, data)));
    infiniopDestroyHandle(made);
    CUcontext context = nullptr;
    EXPECT_EQ(TILEWORK_DRIVER(cuCtxGetCurrent)(&context), CUDA_SUCCESS);
    EXPECT_EQ(context, nullptr);
    EXPECT_TRUE(fails(infiniopQueryDevice(DevNvGpu, last + 1, &name), STATUS_BAD_DEVICE,
                      "QueryDevice: device_id is"));
  }).join();
}

// y = x + 5 by five steps, of which the middle three are replayed.
class SessionOnStreams : public Streams {
 protected:
  std::shared_ptr<infiniopSession> session;

  void SetUp() override {
    Streams::SetUp();
    if (IsSkipped()) return;
    infiniopGraph_t graph = nullptr;
    infiniopValue_t value = 0;
    infiniopCreateGraph(&graph);
    infiniopAddGraphInput(graph, &value, "x", F32, INFINIOP_UNKNOWN, nullptr);
    const double one = 1;
    for (uint64_t i = 0, count = 1; i < 5; ++i) {
      const std::array<infiniopArgument_t, 2> arguments{
          {{"a", INFINIOP_ARGUMENT_VALUES, &value, 1}, {"b", INFINIOP_ARGUMENT_NUMBER, &one, 1}}};
      ASSERT_TRUE(succeeds(
          infiniopAddGraphNode(graph, &value, &count, "Add", nullptr, arguments.data(), 2)));
    }
    infiniopAddGraphOutput(graph, "y", value);
    infiniopSession_t made = nullptr;
    ASSERT_TRUE(succeeds(infiniopCreateSession(handle, &made, graph, 1 << 20)));
    session.reset(made, infiniopDestroySession);
    infiniopDestroyGraph(graph);
  }

  void run(const Array& x, const Array& y, void* stream) const {
    const infiniopFeed_t feed{"x", x.descriptor(), x.data()};
    const auto give = [](void* context, const char*, infiniopTensorDescriptor_t) {
      return context;
    };
    EXPECT_TRUE(
        succeeds(infiniopRunSession(session.get(), &feed, 1, give, nullptr, y.data(), stream)));
  }

  static Array filled(int64_t size, double value) {
    return Array(F32, {size}).fill([=] { return value; });
  }
};

TEST_F(SessionOnStreams, ReplayFollowsNewPointersShapesAndStreams) {
  std::vector<std::pair<Array, Array>> runs;
  for (const int64_t size : {10, 10, 5000, 10, 5000, 7})
    runs.emplace_back(filled(size, static_cast<double>(runs.size())), Array(F32, {size}));
  for (size_t i = 0; i < runs.size(); ++i)
    run(runs[i].first, runs[i].second, i % 2 == 0 ? side : other);
  // The last run shares its arena with all before it, so they are over when it is.
  EXPECT_TRUE(succeeds(infiniopSynchronize(handle, other)));
  EXPECT_EQ(decode(F32, runs[4].second.data()), 9);
  for (size_t i = 0; i < runs.size(); ++i)
    EXPECT_EQ(runs[i].second.values(),
              Values(runs[i].first.shape()[0], static_cast<double>(i + 5)));
}

TEST_F(SessionOnStreams, AnotherThreadMayWaitForTheDeviceWhileARunIsRecorded) {
  std::atomic<bool> done = false;
  std::thread waiter([&] {
    for (; !done; std::this_thread::yield()) EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  });
  for (int64_t size = 1; size < 40; ++size) {
    const Array x = filled(size, -2), y(F32, {size});
    run(x, y, side);
    EXPECT_EQ(y.values(), Values(size, 3));
  }
  done = true;
  waiter.join();
}

TEST_F(SessionOnStreams, ACapturedRunKeepsItsMemory) {
  const Array x = filled(100, 1), y(F32, {100});
  const auto replay = capture([&] { run(x, y, side); });
  for (int64_t size = 200; size < 220; ++size) run(filled(size, 0), Array(F32, {size}), other);
  replay();
  EXPECT_EQ(y.values(), Values(100, 6));
}

}  // namespace
}  // namespace tests
