// Operators and sessions under other people's threads, after a fork, and out of memory.
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <thread>

#include "conv2d/harness.h"

namespace tests {
namespace {

// Large enough for three threads, and with a workspace.
class SharedCall : public testing::TestWithParam<const char*> {
 protected:
  const Threads threads{3};
  const Convolution problem = plain_convolution(F32, {8, 32, 32, 32}, {32, 32, 3, 3}, 1);
  std::function<Values()> call;
  Values first;

  void SetUp() override {
    const Handle handle;
    if (std::string_view(GetParam()) == "Conv2D") {
      const Convolution one{problem.x.sample(0), problem.filter, problem.bias, {}, problem.options};
      const Prepared prepared(handle, one, output_for(one));
      ASSERT_TRUE(on_gpu() || plan_of(prepared.desc()).ends_with("on 3 threads"));
      call = [one, prepared] {
        Prepared own = prepared;
        own.workspace = Buffer(prepared.workspace.size());
        const Array y = output_for(one);
        return own.run(one, y) == STATUS_SUCCESS ? y.values() : Values();
      };
    } else {
      infiniopReduceSumDescriptor_t made = nullptr;
      uint64_t size = 0;
      ASSERT_TRUE(succeeds(infiniopCreateReduceSumDescriptor(
          handle, &made, Array(F32, {}).descriptor(), problem.x.descriptor(), nullptr, 0, 0)));
      ASSERT_TRUE(on_gpu() || plan_of(made).ends_with("on 3 threads")) << plan_of(made);
      infiniopGetReduceSumWorkspaceSize(made, &size);
      call = [x = problem.x, size,
              desc = std::shared_ptr<infiniopReduceSumDescriptor>(
                  made, infiniopDestroyReduceSumDescriptor)] {
        const Array sum(F32, {});
        const auto status =
            infiniopReduceSum(desc.get(), Buffer(size).data(), size, sum.data(), x.data(), nullptr);
        return status == STATUS_SUCCESS ? sum.values() : Values();
      };
    }
    first = call();
    ASSERT_FALSE(first.empty());
  }
};

TEST_P(SharedCall, KeepsToItsThreadCountWhenMoreAreAllowed) {
  const Threads more(16);
  EXPECT_TRUE(call() == first);
}

TEST_P(SharedCall, EightThreadsShareADescriptor) {
  std::vector<std::jthread> callers(8);
  for (std::jthread& caller : callers)
    caller = std::jthread([this] { EXPECT_TRUE(call() == first); });
}

#ifdef _OPENMP
TEST_P(SharedCall, RunsInsideTheCallersParallelRegion) {
#pragma omp parallel num_threads(2)
  EXPECT_TRUE(call() == first);
}
#endif

#ifndef _WIN32
TEST_P(SharedCall, RunsInAForkedChild) {
  TILEWORK_CPU_ONLY();
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(call() == first ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
#endif

INSTANTIATE_TEST_SUITE_P(Operators, SharedCall, testing::Values("Conv2D", "ReduceSum"));

// Fails each allocation of a call in turn, until it gets through. The sanitized build sees leaks.
void starve(const std::function<infiniopStatus_t()>& call) {
  for (int64_t granted = 0;; ++granted) {
    fail_allocation_after(granted);
    const infiniopStatus_t status = call();
    fail_allocation_after(-1);
    if (status == STATUS_SUCCESS && granted > 0) return;
    ASSERT_TRUE(fails(status, STATUS_MEMORY_NOT_ALLOCATED, "out of memory")) << granted;
  }
}

TEST(NoMemory, IsAStatusAtEveryAllocationAndLeavesObjectsWhole) {
  TILEWORK_CPU_ONLY();
  const Handle handle;
  Convolution problem = plain_convolution(F32, {1, 16, 6, 6}, {16, 16, 3, 3}, 0);
  problem.bias.reset();
  problem.options.packed_filter = 1;
  const Array y = output_for(problem);
  infiniopConv2DDescriptor_t desc = nullptr;
  infiniopConv2DPackedFilter_t packed = nullptr;
  starve([&] { return problem.create(handle, &desc, y); });
  starve([&] {
    return infiniopCreateConv2DPackedFilter(desc, &packed, problem.filter.data(), nullptr);
  });
  infiniopDestroyConv2DPackedFilter(packed);
  infiniopDestroyConv2DDescriptor(desc);

  infiniopGraph_t graph = nullptr;
  infiniopSession_t session = nullptr;
  infiniopValue_t x = 0, filter = 0, result = 0;
  uint64_t count = 1;
  const std::array<infiniopArgument_t, 2> arguments{
      {{"x", INFINIOP_ARGUMENT_VALUES, &x, 1}, {"filter", INFINIOP_ARGUMENT_VALUES, &filter, 1}}};
  const infiniopFeed_t feed{"x", problem.x.descriptor(), problem.x.data()};
  const auto give = [](void* context, const char*, infiniopTensorDescriptor_t) { return context; };
  starve([&] { return infiniopCreateGraph(&graph); });
  starve([&] { return infiniopAddGraphInput(graph, &x, "x", F32, INFINIOP_UNKNOWN, nullptr); });
  starve([&] {
    return infiniopAddGraphConstant(graph, &filter, problem.filter.descriptor(),
                                    problem.filter.data());
  });
  starve([&] {
    return infiniopAddGraphNode(graph, &result, &count, "Conv2D", nullptr, arguments.data(), 2);
  });
  starve([&] { return infiniopAddGraphOutput(graph, "y", result); });
  starve([&] { return infiniopCreateSession(handle, &session, graph, 1 << 20); });
  starve([&] { return infiniopRunSession(session, &feed, 1, give, nullptr, y.data(), nullptr); });
  const auto [golden, scale] = problem.reference();
  EXPECT_TRUE(passes_precision(F32, y.values(), golden, scale));
  infiniopDestroySession(session);
  infiniopDestroyGraph(graph);
}

}  // namespace
}  // namespace tests
