// Where a model's bytes are: in the caller's memory, or in a file and the files beside it.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "os/file.h"

namespace tilework::onnx {

// A regular file, open for reading. `subject` opens its messages.
class File {
 public:
  File(const std::filesystem::path& path, std::string subject);

  int64_t size() const { return size_; }
  void read(int64_t offset, std::span<std::byte> to) const;
  std::shared_ptr<const char> map() const;

 private:
  std::string subject_;
  os::File file_;
  int64_t size_ = 0;
};

// A file is mapped for its structure alone. Each weight is read once, to where it stays, so that a
// session does not depend on the file.
class Source {
 public:
  explicit Source(std::string_view bytes);
  explicit Source(const std::filesystem::path& path);

  const std::string& subject() const { return subject_; }
  std::string_view bytes() const { return bytes_; }

  // `part` lies within bytes().
  void copy(std::string_view part, std::byte* to) const;

  // Refuses a location outside the model's folder. The file stays open until another is asked for,
  // so its tensors all come from one version of it.
  const File& open_beside(std::string_view location, const std::string& subject) const;

  // If it is set, it takes the place of those files, and tells whether it could read.
  std::function<bool(const std::string& location, int64_t offset, std::span<std::byte> to)> reader;

 private:
  std::string subject_;
  std::filesystem::path path_;
  std::optional<File> file_;
  std::shared_ptr<const char> mapping_;
  std::string_view bytes_;
  mutable std::string beside_location_;
  mutable std::optional<File> beside_;
};

}  // namespace tilework::onnx
