// What the tests need of the operating system.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>

namespace tests {

size_t page_size();

// Pages that fault when they are touched, until they are opened.
std::byte* reserve_pages(size_t bytes);
void open_pages(std::byte* start, size_t bytes);
void release_pages(std::byte* start, size_t bytes);

void* allocate_aligned(size_t bytes, size_t alignment);
void free_aligned(void* memory);

void set_variable(const char* name, const char* value);

// On a new thread with as little stack as musl gives.
void run_on_small_stack(std::function<void()> body);

// A new folder, which is removed with it.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::filesystem::path& name);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::filesystem::path path;
};

}  // namespace tests
