// A weight in blocks, cut into the panels of block_kernel.h. Its three parts are packed apart, so
// that each can take the place of its own plain values.
#pragma once

#include "core/block_format.h"
#include "cpu/gemm/block_kernel.h"

namespace tilework::cpu::gemm {

class BlockMatrix {
 public:
  enum Part : uint8_t { kCodes, kScales, kZeroPoints };
  using Parts = std::array<const std::byte*, 3>;

  BlockMatrix(const BlockFormat& format, const Machine& machine);

  const BlockFormat& format() const { return format_; }
  int parts() const { return format_.zero_points ? 3 : 2; }
  int64_t panels() const { return ceil_div(format_.columns, lanes_); }
  int64_t group_size() const { return group_size_; }
  int64_t groups() const { return ceil_div(format_.depth, group_size_); }

  int64_t bytes(Part part) const { return saturating_product({panels(), panel_bytes(part)}); }
  std::string form(Part part) const;

  // Refuses scales and zero points that are not finite.
  void pack(Part part, const std::byte* plain, std::byte* packed) const;
  void unpack(Part part, const std::byte* packed, std::byte* plain) const;

  BlockPanels from_panel(const Parts& packed, int64_t panel) const;

  // Writes the `depth` values of one column.
  void dequantise(const Parts& packed, int64_t column, float* values) const;

 private:
  // Where a code lies in the plain weight.
  struct Place {
    int64_t byte;
    int shift;
  };

  const BlockFormat::Terms& terms(Part part) const {
    return part == kScales ? format_.scales : *format_.zero_points;
  }
  int64_t panel_bytes(Part part) const;
  Range columns_of(int64_t panel) const { return piece(format_.columns, lanes_, panel); }
  Place plain_place(int64_t column, int64_t k) const;
  Place packed_place(int64_t lane, int64_t k) const;
  uint8_t sign_bits(Part part) const;
  void pack_codes(const std::byte* plain, int64_t panel, std::byte* to) const;
  void check_terms(Part part, const std::byte* packed) const;

  BlockFormat format_;
  Machine machine_;
  int64_t lanes_, group_size_;
};

}  // namespace tilework::cpu::gemm
