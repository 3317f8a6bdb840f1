#include "os/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tilework::os {
namespace {

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

}  // namespace

// Without O_NONBLOCK, opening a pipe would wait for a writer.
File::File(const std::filesystem::path& path)
    : handle_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (handle_ < 0) throw_errno();
}

File::~File() { close(static_cast<int>(handle_)); }

std::optional<int64_t> File::size() const {
  struct stat facts{};
  if (fstat(static_cast<int>(handle_), &facts) != 0 || !S_ISREG(facts.st_mode)) return std::nullopt;
  return facts.st_size;
}

int64_t File::read_some(int64_t offset, std::span<std::byte> to) const {
  const size_t most = std::min(to.size(), size_t{1} << 30);  // macOS refuses 2 GiB
  for (;;) {
    const ssize_t count = pread(static_cast<int>(handle_), to.data(), most, offset);
    if (count >= 0) return count;
    if (errno != EINTR) throw_errno();
  }
}

std::shared_ptr<const char> File::map(int64_t bytes) const {
  void* const start = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, static_cast<int>(handle_), 0);
  if (start == MAP_FAILED) throw_errno();
  return {static_cast<const char*>(start), [=](const char*) { munmap(start, bytes); }};
}

}  // namespace tilework::os
