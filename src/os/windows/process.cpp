#include "os/process.h"

#include <windows.h>

#include "os/futex.h"
#include "os/pages.h"

namespace tilework::os {

void at_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

const bool kMayJoinAtThreadExit = false;

// Each library has names of its own.
void* find_function(const char* /*name*/) { return nullptr; }
unsigned long long count_loaded_libraries() { return 0; }

// Workers outlive the library's last user, so FreeLibrary must not unmap their code.
[[gnu::constructor]] static void pin_library() {
  HMODULE self = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<LPCWSTR>(&kMayJoinAtThreadExit), &self);
}

void sleep_while(std::atomic<uint32_t>& word, uint32_t value) {
  WaitOnAddress(&word, &value, sizeof value, INFINITE);
}

void wake(std::atomic<uint32_t>& word) { WakeByAddressAll(&word); }

void populate_pages(void* /*data*/, int64_t /*bytes*/) {}
void prefer_huge_pages(void* /*data*/, int64_t /*bytes*/) {}
void discard_pages(const void* /*data*/, int64_t /*bytes*/) {}

}  // namespace tilework::os
