#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "support/fixtures.h"

// Exits with 77, which CTest counts as skipped, where the processor lacks TILEWORK_MAX_ISA.
int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const char* wanted = std::getenv("TILEWORK_MAX_ISA");
  const char* isa = "";
  infiniopGetInstructionSet(tests::Handle(), &isa);
  std::printf("instruction set: %s\n", isa);
  if (wanted != nullptr && std::strcmp(wanted, isa) != 0) return 77;
  return RUN_ALL_TESTS();
}
