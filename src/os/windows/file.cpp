#include "os/file.h"

#include <windows.h>

namespace tilework::os {
namespace {

[[noreturn]] void throw_last_error() {
  throw std::system_error(static_cast<int>(GetLastError()), std::system_category());
}

HANDLE as_handle(intptr_t handle) { return reinterpret_cast<HANDLE>(handle); }

}  // namespace

// Backup semantics let a folder be opened, and so be told from a file.
File::File(const std::filesystem::path& path)
    : handle_(reinterpret_cast<intptr_t>(
          CreateFileW(path.c_str(), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, nullptr,
                      OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr))) {
  if (as_handle(handle_) == INVALID_HANDLE_VALUE) throw_last_error();
}

File::~File() { CloseHandle(as_handle(handle_)); }

std::optional<int64_t> File::size() const {
  BY_HANDLE_FILE_INFORMATION facts;
  if (GetFileType(as_handle(handle_)) != FILE_TYPE_DISK ||
      GetFileInformationByHandle(as_handle(handle_), &facts) == 0 ||
      (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0)
    return std::nullopt;
  return int64_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow;
}

int64_t File::read_some(int64_t offset, std::span<std::byte> to) const {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  const auto most = static_cast<DWORD>(std::min(to.size(), size_t{1} << 30));
  DWORD count = 0;
  if (ReadFile(as_handle(handle_), to.data(), most, &count, &place) == 0 &&
      GetLastError() != ERROR_HANDLE_EOF)
    throw_last_error();
  return count;
}

std::shared_ptr<const char> File::map(int64_t bytes) const {
  const std::unique_ptr<void, decltype(&CloseHandle)> mapping(
      CreateFileMappingW(as_handle(handle_), nullptr, PAGE_READONLY, 0, 0, nullptr), CloseHandle);
  if (!mapping) throw_last_error();
  const void* const start = MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, bytes);
  if (start == nullptr) throw_last_error();
  return {static_cast<const char*>(start), UnmapViewOfFile};
}

}  // namespace tilework::os
