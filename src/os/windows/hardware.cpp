#include "os/hardware.h"

#include <windows.h>

#include <bit>

#include "core/integer.h"
#include "os/cores.h"
#include "os/quota.h"

namespace tilework::os {
namespace {

constexpr int kGroupSize = 64;  // a processor's number here counts whole groups before its own

// Visits the system's records of one kind.
template <class Visit>
void for_each_record(LOGICAL_PROCESSOR_RELATIONSHIP kind, const Visit& visit) {
  using Record = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;
  DWORD bytes = 0;
  GetLogicalProcessorInformationEx(kind, nullptr, &bytes);
  std::vector<Record> memory(bytes / sizeof(Record) + 1);
  if (GetLogicalProcessorInformationEx(kind, memory.data(), &bytes) == 0) return;
  const char* const first = reinterpret_cast<const char*>(memory.data());
  for (DWORD at = 0; at < bytes;) {
    const auto& record = *reinterpret_cast<const Record*>(first + at);
    visit(record);
    at += record.Size;
  }
}

}  // namespace

// A new thread takes the process's mask, and not that of the thread that starts it. A process on
// several groups has none.
Processors Processors::of_this_thread() {
  Processors mask;
  DWORD_PTR own = 0, all = 0;
  GROUP_AFFINITY affinity{};
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  GetThreadGroupAffinity(GetCurrentThread(), &affinity);
  mask.words_[affinity.Group] = own != 0 ? own : affinity.Mask;
  return mask;
}

std::vector<int> read_cores() {
  std::vector<int> core_of(size_t{GetActiveProcessorGroupCount()} * kGroupSize);
  for_each_record(RelationProcessorCore, [&](const auto& record) {
    const GROUP_AFFINITY& siblings = record.Processor.GroupMask[0];
    const int first = siblings.Group * kGroupSize;
    for (uint64_t left = siblings.Mask; left != 0; left &= left - 1)
      core_of.at(first + std::countr_zero(left)) = first + std::countr_zero(siblings.Mask);
  });
  return core_of;
}

int processor_quota() { return kMostCores; }

int64_t read_memory() {
  MEMORYSTATUSEX status{.dwLength = sizeof status};
  return GlobalMemoryStatusEx(&status) != 0 ? static_cast<int64_t>(status.ullTotalPageFile)
                                            : kSizeLimit;
}

int64_t read_cache_bytes(int level) {
  int64_t bytes = 0;
  for_each_record(RelationCache, [&](const auto& record) {
    if (record.Cache.Level == level && bytes == 0) bytes = record.Cache.CacheSize;
  });
  return bytes;
}

bool has_dot_products() {
  return IsProcessorFeaturePresent(PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE) != 0;
}

}  // namespace tilework::os
