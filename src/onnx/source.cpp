#include "onnx/source.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "onnx/errors.h"
#include "os/pages.h"

namespace tilework::onnx {
namespace {

namespace fs = std::filesystem;

std::string last_system_error() { return std::generic_category().message(errno); }

void require_size(const std::string& subject, uint64_t size) {
  require_valid(size <= kLargestModel, subject, " has ", size,
                " bytes; expected at most 2 GiB, with any more weights in external files");
}

// With links followed; empty if that fails.
fs::path resolved(const fs::path& path) {
  std::error_code failure;
  return fs::weakly_canonical(path, failure);
}

bool lies_within(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

bool belongs_to(const fs::path& model, const fs::path& weights) {
  const fs::path folder = resolved(model.parent_path()), target = resolved(weights);
  if (lies_within(target, folder)) return true;
  // In Hugging Face's cache, every file of a model's folder is a link into one folder of blobs.
  return lies_within(resolved(weights.parent_path()), folder) &&
         target.parent_path().filename() == "blobs" &&
         target.parent_path() == resolved(model).parent_path();
}

}  // namespace

// Without O_NONBLOCK, opening a pipe would wait for a writer.
File::File(const fs::path& path, std::string subject)
    : subject_(std::move(subject)),
      descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0)
    fail(Status::kBadParam, subject_,
         errno == ENOENT ? " is missing" : " cannot be read: " + last_system_error());
  struct stat facts{};
  if (fstat(descriptor_, &facts) != 0 || !S_ISREG(facts.st_mode)) {
    close(descriptor_);
    fail(Status::kBadParam, subject_, " is not a file");
  }
  size_ = facts.st_size;
}

File::~File() { close(descriptor_); }

void File::read(int64_t offset, std::span<std::byte> to) const {
  os::populate_pages(to.data(), std::ssize(to));
  while (!to.empty()) {
    const ssize_t count = pread(descriptor_, to.data(), to.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0)
      fail(Status::kBadParam, subject_,
           count == 0 ? " is truncated" : " cannot be read: " + last_system_error());
    to = to.subspan(count);
    offset += count;
  }
}

std::shared_ptr<const char> File::map() const {
  if (size_ == 0) return nullptr;
  void* const start = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor_, 0);
  if (start == MAP_FAILED)
    fail(Status::kNoMemory, subject_, " cannot be mapped: ", last_system_error());
  return {static_cast<const char*>(start),
          [start, size = size_](const char*) { munmap(start, size); }};
}

Source::Source(std::string_view bytes) : subject_("the model"), bytes_(bytes) {
  require_size(subject_, bytes.size());
}

Source::Source(const fs::path& path)
    : subject_(quoted(path.native(), 1024, '\'')), file_(std::in_place, path, subject_) {
  require_size(subject_, file_->size());
  path_ = fs::absolute(path);
  mapping_ = file_->map();
  bytes_ = {mapping_.get(), static_cast<size_t>(file_->size())};
}

void Source::copy(std::string_view part, std::byte* to) const {
  constexpr size_t kPage = 4096;  // anything smaller has been mapped in with its header
  if (file_ && part.size() > kPage)
    return file_->read(part.data() - bytes_.data(), {to, part.size()});
  if (!part.empty()) std::memcpy(to, part.data(), part.size());
}

const File& Source::open_beside(std::string_view location, const std::string& subject) const {
  if (beside_ && location == beside_location_) return *beside_;
  require_valid(file_.has_value(), subject,
                "; load the model by its path, so that it has a folder");
  const fs::path weights = path_.parent_path() / location;
  require_valid(location.find('\0') == std::string_view::npos && belongs_to(path_, weights),
                subject, ", outside the model's folder");
  beside_location_ = location;
  return beside_.emplace(weights, subject + ", which");
}

}  // namespace tilework::onnx
