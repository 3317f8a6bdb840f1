// Handles, tensor descriptors, messages and the binary facts of the ABI.
#include <bit>
#include <cstdlib>
#include <thread>

#include "support/array.h"
#include "support/fixtures.h"
#include "support/system.h"

namespace tests {
namespace {

TEST(Abi, TypeConstantsHaveTheirBits) {
  EXPECT_EQ(std::bit_cast<uint32_t>(F16), 0x050a0501U);
  EXPECT_EQ(std::bit_cast<uint32_t>(BF16), 0x08070501U);
  EXPECT_EQ(std::bit_cast<uint32_t>(F32), 0x08170901U);
  EXPECT_EQ(std::bit_cast<uint32_t>(I64), 0x003f1101U);
  EXPECT_EQ(std::bit_cast<uint32_t>(U8), 0x00080201U);
  EXPECT_EQ(std::bit_cast<uint32_t>(INFINIOP_BOOL), 0x00010201U);
  EXPECT_EQ(offsetof(infiniopTensorDescriptor, ndim), 8U);
  EXPECT_EQ(offsetof(infiniopTensorDescriptor, strides), 24U);
}

TEST(Handle, RefusesOtherDevices) {
  infiniopHandle_t handle = nullptr;
  EXPECT_TRUE(fails(infiniopCreateHandle(&handle, DevAscendNpu, 0), STATUS_BAD_DEVICE,
                    "device is DevAscendNpu"));
  const int gpus = infiniopGetDeviceCount(DevNvGpu);
  EXPECT_TRUE(fails(infiniopCreateHandle(&handle, DevNvGpu, gpus), STATUS_BAD_DEVICE,
                    gpus > 0 ? "device_id is" : "device is DevNvGpu, but"));
  EXPECT_TRUE(fails(infiniopCreateHandle(nullptr, DevCpu, 0), STATUS_MEMORY_NOT_ALLOCATED,
                    "handle is null"));
  EXPECT_EQ(handle, nullptr);
  EXPECT_TRUE(succeeds(infiniopSynchronize(Handle(), nullptr)));
}

TEST(Handle, AllocatesAndCopies) {
  const Handle handle;
  void* data = nullptr;
  std::string back(5, ' ');
  ASSERT_TRUE(succeeds(infiniopAllocate(handle, &data, 5)));
  EXPECT_TRUE(succeeds(infiniopCopyToDevice(handle, data, "tiles", 5, nullptr)));
  EXPECT_TRUE(succeeds(infiniopCopyFromDevice(handle, back.data(), data, 5, nullptr)));
  EXPECT_EQ(back, "tiles");
  EXPECT_TRUE(fails(infiniopCopyToDevice(handle, data, nullptr, 5, nullptr), STATUS_BAD_PARAM,
                    "from is null"));
  EXPECT_TRUE(succeeds(infiniopFree(handle, data)));
}

TEST(Handle, RefusesAnUnknownInstructionSet) {
  const char* setting = std::getenv("TILEWORK_MAX_ISA");
  const std::string before = setting != nullptr ? setting : "";
  set_variable("TILEWORK_MAX_ISA", "sse\n9");
  infiniopHandle_t handle = nullptr;
  EXPECT_TRUE(fails(infiniopCreateHandle(&handle, DevCpu, 0), STATUS_BAD_PARAM,
                    "TILEWORK_MAX_ISA is \"sse\\x0a9\"; expected generic, avx2"));
  set_variable("TILEWORK_MAX_ISA", before.c_str());
}

TEST(TensorDescriptor, NullStridesMeanContiguous) {
  const std::array<uint64_t, 3> shape{2, 3, 4};
  infiniopTensorDescriptor_t desc = nullptr;
  ASSERT_TRUE(succeeds(infiniopCreateTensorDescriptor(&desc, 3, shape.data(), nullptr, F16)));
  EXPECT_EQ(Shape(desc->strides, desc->strides + desc->ndim), (Shape{12, 4, 1}));
  EXPECT_TRUE(desc->dt == F16);
  EXPECT_TRUE(succeeds(infiniopDestroyTensorDescriptor(desc)));
}

TEST(TensorDescriptor, RefusesWhatIsPastItsLimits) {
  infiniopTensorDescriptor_t desc = nullptr;
  const auto create = [&](const std::vector<uint64_t>& shape, const int64_t* strides = nullptr,
                          DT type = F32) {
    return infiniopCreateTensorDescriptor(&desc, shape.size(), shape.data(), strides, type);
  };
  EXPECT_TRUE(fails(create(std::vector<uint64_t>(17, 1)), STATUS_BAD_TENSOR_SHAPE,
                    "rank 17; expected at most 16"));
  EXPECT_TRUE(
      fails(create({UINT64_MAX}), STATUS_BAD_TENSOR_SHAPE, "size 18446744073709551615 on axis 0"));
  EXPECT_TRUE(
      fails(create({1ULL << 32, 1ULL << 32}), STATUS_BAD_TENSOR_SHAPE, "at most 2^56 bytes"));
  const int64_t stride = INT64_MIN;
  EXPECT_TRUE(fails(create({2}, &stride), STATUS_BAD_TENSOR_STRIDES, "span at most 2^56 bytes"));
  EXPECT_TRUE(
      fails(create({2}, nullptr, {1, 1, 3, 9, 9}), STATUS_BAD_TENSOR_DTYPE, "[1, 1, 3, 9, 9]"));
  EXPECT_TRUE(fails(infiniopCreateTensorDescriptor(&desc, 2, nullptr, nullptr, F32),
                    STATUS_BAD_PARAM, "null shape"));
  EXPECT_EQ(desc, nullptr);
}

TEST(Threads, CountIsSetAndChecked) {
  const Threads threads(5);
  EXPECT_TRUE(
      fails(infiniopSetNumThreads(-1), STATUS_BAD_PARAM, "threads is -1; expected 1 to 1024"));
  EXPECT_TRUE(fails(infiniopSetNumThreads(1025), STATUS_BAD_PARAM, "threads is 1025"));
  EXPECT_EQ(infiniopGetNumThreads(), 5);
}

TEST(LastError, BelongsToTheCallingThread) {
  infiniopSetNumThreads(-7);
  std::thread([] {
    EXPECT_STREQ(infiniopGetLastError(), "");
    infiniopSetNumThreads(-8);
  }).join();
  EXPECT_NE(std::string(infiniopGetLastError()).find("-7"), std::string::npos);
}

}  // namespace
}  // namespace tests
