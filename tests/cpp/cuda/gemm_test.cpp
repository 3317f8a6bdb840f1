// The GPU's matrix product, without any operator around it.
#include "cuda/gemm/matrices.h"
#include "support/fixtures.h"
#include "support/product.h"

namespace tests {
namespace {

TEST(GpuGemm, EachTileIsExactWithCopiesGathersAndSplits) {
  TILEWORK_GPU_ONLY();
  Random random(1);
  std::string plans;
  for (const char* tile : {"gemm 64x64", "gemm 128x128"}) {
    for (const DT type : {F32, F16, BF16}) {
      for (const int64_t depth : {48, 51, 2400}) {
        const Handle handle;
        handle.force(tile);
        handle.resize(512, 20);
        const ExactProduct p(random, type, depth > 100 ? 5 : 131, 72, depth);
        const auto plan =
            tilework::cuda::gemm::plan_matrices(p.shape, {}, {}, "", *handle.target().gpu);
        const Buffer workspace(plan->workspace_bytes());
        plan->run({{p.a.data(), p.b.data()}, {p.y.data()}, workspace.data()});
        EXPECT_EQ(p.y.values(), p.expected) << plan->describe();
        plans += plan->describe();
      }
    }
  }
  for (const char* path :
       {"64x64", "128x128", "a copied", "a gathered", "b copied", "b gathered", "split in"})
    EXPECT_NE(plans.find(path), std::string::npos) << path;
}

}  // namespace
}  // namespace tests
