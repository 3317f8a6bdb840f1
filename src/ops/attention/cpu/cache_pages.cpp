#include "ops/attention/cpu/cache_pages.h"

#include <cstring>

#include "ops/attention/gqa_plan.h"

namespace tilework::gqa {

namespace gemm = cpu::gemm;

CachePages::CachePages(const gemm::Kernel& f32, DataType type, int64_t size, bool is_paged)
    : f32_(f32),
      type_(type),
      is_paged_(is_paged),
      size_(size),
      padded_size_(padded_size(size)),
      stored_size_(is_paged ? padded_size_ : size),
      width_(f32.panel_width()) {}

void CachePages::write_key(std::byte* head, int64_t position, const float* key) const {
  if (!is_paged_) return gemm::narrow(f32_, key, size_, type_, head + position * position_bytes());
  const int64_t lane = position % width_, bytes = size_of(type_);
  std::byte* const panel = head + (position - lane) * position_bytes();
  // The later lanes are multiplied too, before their scores are masked.
  if (lane == 0) std::memset(panel, 0, width_ * position_bytes());
  f32_.store(key, 0, 1, size_,
             {.y = panel + lane * bytes, .column_stride = width_ * bytes, .type = type_});
}

void CachePages::write_value(std::byte* head, int64_t position, const float* value) const {
  if (!is_paged_)
    return gemm::narrow(f32_, value, size_, type_, head + position * position_bytes());
  const int64_t row = position % kCachePage;
  std::byte* const page = head + (position - row) * position_bytes();
  for_each_value_panel([&](int64_t first, int64_t width, int64_t offset) {
    gemm::narrow(f32_, value + first, width, type_, page + (offset + row * width) * size_of(type_));
  });
}

const float* CachePages::keys(const std::byte* head, Range positions, float* scratch) const {
  const std::byte* const page = head + positions.begin * position_bytes();
  const int64_t count = positions.size();
  if (is_paged_)
    return gemm::as_words(f32_, page, type_, round_up(count, width_) * padded_size_, scratch);
  for_each_key_panel({0, count}, [&](int64_t first, int64_t width, int64_t offset) {
    const int64_t live = std::min(width, count - first);
    if (live < width) std::fill_n(scratch + offset, size_ * width, 0.0f);
    f32_.pack({page + first * position_bytes(), type_, size_of(type_), position_bytes()}, size_,
              live, {scratch + offset, width});
  });
  return scratch;
}

const float* CachePages::values(const std::byte* head, Range positions, float* scratch) const {
  const std::byte* const page = head + positions.begin * position_bytes();
  if (is_paged_ && type_ == DataType::kF32) return reinterpret_cast<const float*>(page);
  const int64_t count = positions.size(), bytes = size_of(type_);
  for_each_value_panel([&](int64_t first, int64_t width, int64_t offset) {
    if (is_paged_)
      return gemm::widen(f32_, page + offset * bytes, type_, count * width, scratch + offset);
    const int64_t live = std::min(width, size_ - first);
    if (live < width) std::fill_n(scratch + offset, count * width, 0.0f);
    f32_.pack({page + first * bytes, type_, position_bytes(), bytes}, count, live,
              {scratch + offset, width});
  });
  return scratch;
}

}  // namespace tilework::gqa
