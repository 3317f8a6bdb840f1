// The keys or the values of one head, as attention multiplies by them: a page of positions at a
// time, in the GEMM's panels.
//
// A page of keys is [panel of positions][size][position], and one of values is [panel of size]
// [position][size]. A state's cache is kept so. A plain one is packed as it is read.
#pragma once

#include "core/cache.h"
#include "cpu/gemm/panel.h"

namespace tilework::gqa {

class CachePages {
 public:
  CachePages(const cpu::gemm::Kernel& f32, DataType type, int64_t size, bool is_paged);

  int64_t position_bytes() const { return stored_size_ * size_of(type_); }
  int64_t page_floats() const { return kCachePage * padded_size_; }

  // Each takes padded_size() values.
  void write_key(std::byte* head, int64_t position, const float* key) const;
  void write_value(std::byte* head, int64_t position, const float* value) const;

  // The page that `positions` begin, as far as they reach: where it lies, or else in `scratch`.
  const float* keys(const std::byte* head, Range positions, float* scratch) const;
  const float* values(const std::byte* head, Range positions, float* scratch) const;

  // Calls body(first, width, offset in the page) for each panel.
  template <class Body>
  void for_each_key_panel(Range positions, const Body& body) const {
    for (int64_t first = positions.begin / width_ * width_; first < positions.end; first += width_)
      body(first, width_, first * padded_size_);
  }
  template <class Body>
  void for_each_value_panel(const Body& body) const {
    for (int64_t first = 0; first < padded_size_; first += width_)
      body(first, std::min(width_, padded_size_ - first), first * kCachePage);
  }

 private:
  const cpu::gemm::Kernel& f32_;
  DataType type_;
  bool is_paged_;
  int64_t size_, padded_size_, stored_size_, width_;
};

}  // namespace tilework::gqa
