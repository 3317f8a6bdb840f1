#include "onnx/source.h"

#include <algorithm>
#include <cstring>

#include "onnx/errors.h"
#include "os/pages.h"

namespace tilework::onnx {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_file(const std::string& subject, const std::system_error& error) {
  const bool is_missing = error.code() == std::errc::no_such_file_or_directory;
  fail(Status::kBadParam, subject,
       is_missing ? " is missing" : " cannot be read: " + error.code().message());
}

os::File open_file(const fs::path& path, const std::string& subject) try {
  return os::File(path);
} catch (const std::system_error& error) {
  refuse_file(subject, error);
}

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

File::File(const fs::path& path, std::string subject)
    : subject_(std::move(subject)),
      file_(open_file(path, subject_)),
      size_(file_.size().value_or(-1)) {
  require(size_ >= 0, Status::kBadParam, subject_, " is not a file");
}

void File::read(int64_t offset, std::span<std::byte> to) const try {
  os::populate_pages(to.data(), std::ssize(to));
  while (!to.empty()) {
    const int64_t count = file_.read_some(offset, to);
    require(count > 0, Status::kBadParam, subject_, " is truncated");
    to = to.subspan(count);
    offset += count;
  }
} catch (const std::system_error& error) {
  refuse_file(subject_, error);
}

std::shared_ptr<const char> File::map() const try {
  return size_ > 0 ? file_.map(size_) : nullptr;
} catch (const std::system_error& error) {
  fail(Status::kNoMemory, subject_, " cannot be mapped: ", error.code().message());
}

Source::Source(std::string_view bytes) : subject_("the model"), bytes_(bytes) {
  require_size(subject_, bytes.size());
}

Source::Source(const fs::path& path)
    : subject_(quoted(os::name_of(path), 1024, '\'')), file_(std::in_place, path, subject_) {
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
  const fs::path weights = path_.parent_path() / os::path_of(location);
  require_valid(location.find('\0') == std::string_view::npos && belongs_to(path_, weights),
                subject, ", outside the model's folder");
  beside_location_ = location;
  return beside_.emplace(weights, subject + ", which");
}

}  // namespace tilework::onnx
