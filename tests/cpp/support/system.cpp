#include "support/system.h"

#ifdef _WIN32
#define NOMINMAX
#include <windows.h>
#else
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

#include <cstdlib>
#include <random>

namespace tests {

constexpr size_t kSmallStack = size_t{128} << 10;

#ifdef _WIN32

size_t page_size() { return 4096; }

std::byte* reserve_pages(size_t bytes) {
  void* const start = VirtualAlloc(nullptr, bytes, MEM_RESERVE, PAGE_NOACCESS);
  if (start == nullptr) throw std::bad_alloc();
  return static_cast<std::byte*>(start);
}
void open_pages(std::byte* start, size_t bytes) {
  VirtualAlloc(start, bytes, MEM_COMMIT, PAGE_READWRITE);
}
void release_pages(std::byte* start, size_t /*bytes*/) { VirtualFree(start, 0, MEM_RELEASE); }

void* allocate_aligned(size_t bytes, size_t alignment) { return _aligned_malloc(bytes, alignment); }
void free_aligned(void* memory) { _aligned_free(memory); }

void set_variable(const char* name, const char* value) { _putenv_s(name, value); }

void run_on_small_stack(std::function<void()> body) {
  const auto run = [](void* data) -> DWORD {
    (*static_cast<std::function<void()>*>(data))();
    return 0;
  };
  const HANDLE thread =
      CreateThread(nullptr, kSmallStack, run, &body, STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
  if (thread == nullptr) throw std::bad_alloc();
  WaitForSingleObject(thread, INFINITE);
  CloseHandle(thread);
}

#else

size_t page_size() { return sysconf(_SC_PAGESIZE); }

std::byte* reserve_pages(size_t bytes) {
  void* const start = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  return static_cast<std::byte*>(start);
}
void open_pages(std::byte* start, size_t bytes) { mprotect(start, bytes, PROT_READ | PROT_WRITE); }
void release_pages(std::byte* start, size_t bytes) { munmap(start, bytes); }

void* allocate_aligned(size_t bytes, size_t alignment) {
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
}
void free_aligned(void* memory) { std::free(memory); }

void set_variable(const char* name, const char* value) { setenv(name, value, 1); }

void run_on_small_stack(std::function<void()> body) {
  const auto run = [](void* data) -> void* {
    (*static_cast<std::function<void()>*>(data))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kSmallStack);
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, run, &body) != 0) throw std::bad_alloc();
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

#endif

TemporaryFolder::TemporaryFolder(const std::filesystem::path& name)
    : path(std::filesystem::temp_directory_path() / name) {
  path += std::to_string(std::random_device()());
  std::filesystem::create_directories(path);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

}  // namespace tests
