// Reads a file at any offset. Failures are thrown as std::system_error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>

namespace tilework::os {

// Paths are UTF-8 on Windows, and elsewhere the system's own bytes.
inline std::filesystem::path path_of(std::string_view name) {
  return std::u8string(name.begin(), name.end());
}
inline std::string name_of(const std::filesystem::path& path) {
  const std::u8string name = path.u8string();
  return {name.begin(), name.end()};
}

class File {
 public:
  explicit File(const std::filesystem::path& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  // Nothing unless it is a regular file.
  std::optional<int64_t> size() const;

  // Returns how much it has read, which is 0 at the end.
  int64_t read_some(int64_t offset, std::span<std::byte> to) const;

  // The first `bytes`, at least one.
  std::shared_ptr<const char> map(int64_t bytes) const;

 private:
  intptr_t handle_;
};

}  // namespace tilework::os
