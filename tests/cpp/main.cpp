#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "support/fixtures.h"
#include "support/system.h"

// LLVM's OpenMP runtime loses a few blocks for the threads that have called it and ended.
extern "C" [[gnu::visibility("default")]] const char*
__lsan_default_suppressions() {  // NOLINT(bugprone-reserved-identifier)
  return "leak:libomp";
}

// Exits with 77, which CTest counts as skipped, where the device or TILEWORK_MAX_ISA is missing.
int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (tests::on_gpu() && infiniopGetDeviceCount(DevNvGpu) == 0) return 77;
  const tests::Handle handle;
  const char* wanted = std::getenv("TILEWORK_MAX_ISA");
  const char *device = "", *isa = "";
  infiniopGetDeviceName(handle, &device);
  infiniopGetInstructionSet(handle, &isa);
  std::printf("device: %s; instruction set: %s\n", device, isa);
  if (wanted != nullptr && std::strcmp(wanted, isa) != 0) return 77;
  // This one must be found, and not merely allowed.
  const char* expected = std::getenv("TILEWORK_TEST_QEMU_ISA");
  if (expected != nullptr && std::strcmp(expected, isa) != 0) return 1;
  if (std::getenv("TILEWORK_TEST_SMALL_STACK") == nullptr) return RUN_ALL_TESTS();
  int status = 1;
  tests::run_on_small_stack([&] { status = RUN_ALL_TESTS(); });
  return status;
}
