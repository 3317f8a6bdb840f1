#include "cpu/gemm/block_matrix.h"

#include <cstring>

#include "core/scalar.h"
#include "cpu/copy.h"
#include "cpu/threads.h"

namespace tilework::cpu::gemm {
namespace {

template <class Bits>
bool has_all_bits_anywhere(const std::byte* data, int64_t bytes, Bits bits) {
  Bits found = 0;
  for (const Bits value : std::span(reinterpret_cast<const Bits*>(data), bytes / sizeof(Bits)))
    found |= (value & bits) == bits ? 1 : 0;
  return found != 0;
}

}  // namespace

BlockMatrix::BlockMatrix(const BlockFormat& format, const Machine& machine)
    : format_(format),
      machine_(machine),
      lanes_(f32_kernel(machine.isa).lanes),
      group_size_(format.block_size % kLargestGroup == 0 ? kLargestGroup : kLargestGroup / 2) {}

int64_t BlockMatrix::panel_bytes(Part part) const {
  const int64_t per_column = part == kCodes
                                 ? round_up(format_.stored_depth, group_size_) * format_.bits / 8
                                 : format_.blocks() * size_of(terms(part).type);
  return saturating_product({per_column, lanes_});
}

std::string BlockMatrix::form(Part part) const {
  const std::string panels =
      text("order ", static_cast<int>(format_.order), ", panels of ", lanes_);
  if (part != kCodes) return text("block terms, ", panels);
  return text(format_.is_signed ? "i" : "u", format_.bits, " codes, groups of ", group_size_, ", ",
              panels);
}

// Flipping a signed value's top bit makes it unsigned, and larger by half its range.
uint8_t BlockMatrix::sign_bits(Part part) const {
  if (part != kCodes) return terms(part).type == DataType::kI8 ? 0x80 : 0;
  return !format_.is_signed ? 0 : format_.bits == 4 ? 0x88 : 0x80;
}

BlockMatrix::Place BlockMatrix::plain_place(int64_t column, int64_t k) const {
  const auto place = [&](int64_t start, int64_t index) {
    return Place{start + index * format_.bits / 8, static_cast<int>(index * format_.bits % 8)};
  };
  if (format_.order == CodeOrder::kAlongColumns) return place(k * format_.pitch, column);
  const int64_t gaps = format_.gap != 0 ? k / format_.block_size * format_.gap : 0;
  const int64_t index =
      format_.order == CodeOrder::kHalves ? k / 32 * 32 + k % 16 * 2 + k % 32 / 16 : k;
  return place(column * format_.pitch + gaps, index);
}

BlockMatrix::Place BlockMatrix::packed_place(int64_t lane, int64_t k) const {
  const int64_t bit = k * format_.bits;
  return {(bit / 32 * lanes_ + lane) * 4 + bit % 32 / 8, static_cast<int>(bit % 8)};
}

// `to` is zeroed.
void BlockMatrix::pack_codes(const std::byte* plain, int64_t panel, std::byte* to) const {
  const Range columns = columns_of(panel);
  const int64_t per_word = 32 / format_.bits;
  int64_t k = 0;
  if (format_.order == CodeOrder::kAlongDepth && format_.gap == 0) {
    const int64_t words = format_.stored_depth / per_word;
    copy_kernel(machine_.isa, 4)({to, lanes_ * 4, 4},
                                 {plain + columns.begin * format_.pitch, 4, format_.pitch}, words,
                                 columns.size());
    k = words * per_word;
  }
  const auto mask = static_cast<std::byte>((1 << format_.bits) - 1);
  for (; k < format_.stored_depth; ++k) {
    for (int64_t lane = 0; lane < columns.size(); ++lane) {
      const Place from = plain_place(columns.begin + lane, k), at = packed_place(lane, k);
      to[at.byte] |= (plain[from.byte] >> from.shift & mask) << at.shift;
    }
  }
}

void BlockMatrix::check_terms(Part part, const std::byte* packed) const {
  const DataType type = terms(part).type;
  if (!kFloats.contains(type)) return;
  const uint64_t exponent = BitFields(type).infinity;
  const bool is_bad =
      type == DataType::kF32
          ? has_all_bits_anywhere(packed, bytes(part), static_cast<uint32_t>(exponent))
          : has_all_bits_anywhere(packed, bytes(part), static_cast<uint16_t>(exponent));
  require(!is_bad, Status::kBadParam, part == kScales ? "scales" : "zero_points",
          " has an infinity or a NaN; expected finite values");
}

void BlockMatrix::pack(Part part, const std::byte* plain, std::byte* packed) const {
  constexpr int64_t kItemBytes = 65536;
  const int64_t size = panel_bytes(part);
  if (size == 0) return;
  const int64_t per_item = ceil_div(kItemBytes, size);
  const auto flip = static_cast<std::byte>(sign_bits(part));
  parallel_for(machine_.threads, ceil_div(panels(), per_item), [&](int64_t item, int /*thread*/) {
    const Range some = piece(panels(), per_item, item);
    for (int64_t panel = some.begin; panel < some.end; ++panel) {
      const std::span to(packed + panel * size, size);
      std::memset(to.data(), 0, size);
      if (part == kCodes) {
        pack_codes(plain, panel, to.data());
      } else {
        const auto [type, strides] = terms(part);
        const Range columns = columns_of(panel);
        copy_kernel(machine_.isa, size_of(type))(
            {to.data(), lanes_ * size_of(type), size_of(type)},
            {plain + columns.begin * strides.row, strides.column, strides.row}, format_.blocks(),
            columns.size());
      }
      if (flip == std::byte{0}) continue;
      for (std::byte& each : to) each ^= flip;
    }
  });
  if (part != kCodes) check_terms(part, packed);
}

void BlockMatrix::unpack(Part part, const std::byte* packed, std::byte* plain) const {
  const auto flip = static_cast<std::byte>(sign_bits(part));
  const auto mask = static_cast<std::byte>((1 << format_.bits) - 1);
  for (int64_t column = 0; column < format_.columns; ++column) {
    const std::byte* const panel = packed + column / lanes_ * panel_bytes(part);
    const int64_t lane = column % lanes_;
    for (int64_t k = 0; part == kCodes && k < format_.stored_depth; ++k) {
      const Place from = packed_place(lane, k), at = plain_place(column, k);
      const std::byte code = (panel[from.byte] ^ flip) >> from.shift & mask;
      // In every order, a byte's low bits come first.
      plain[at.byte] = at.shift == 0 ? code : plain[at.byte] | code << at.shift;
    }
    for (int64_t block = 0; part != kCodes && block < format_.blocks(); ++block) {
      const int64_t width = size_of(terms(part).type);
      std::byte* const to = plain + terms(part).strides.offset(column, block);
      std::memcpy(to, panel + (block * lanes_ + lane) * width, width);
      *to ^= flip;
    }
  }
}

BlockPanels BlockMatrix::from_panel(const Parts& packed, int64_t panel) const {
  const auto start = [&](Part part) { return packed[part] + panel * panel_bytes(part); };
  const bool has_zeros = format_.zero_points.has_value();
  const int64_t zero_offset = (format_.is_signed || !has_zeros ? format_.centre() : 0) -
                              (has_zeros ? sign_bits(kZeroPoints) : 0);
  return {.codes = start(kCodes),
          .scales = start(kScales),
          .zero_points = has_zeros ? start(kZeroPoints) : nullptr,
          .panel_bytes = panel_bytes(kCodes),
          .blocks = format_.blocks(),
          .groups = groups(),
          .groups_per_block = format_.block_size / group_size_,
          .group_size = group_size_,
          .scale_type = format_.scales.type,
          .has_float_zeros = has_zeros && format_.zero_points->type == DataType::kF32,
          .zero_offset = static_cast<float>(zero_offset)};
}

void BlockMatrix::dequantise(const Parts& packed, int64_t column, float* values) const {
  const BlockPanels b = from_panel(packed, column / lanes_);
  const int64_t lane = column % lanes_;
  const auto mask = static_cast<std::byte>((1 << format_.bits) - 1);
  for (int64_t block = 0; block < b.blocks; ++block) {
    const int64_t term = block * lanes_ + lane;
    const auto scale =
        static_cast<float>(read_float(b.scale_type, b.scales + term * size_of(b.scale_type)));
    float zero = b.zero_offset;
    if (b.zero_points != nullptr) {
      zero += b.has_float_zeros ? reinterpret_cast<const float*>(b.zero_points)[term]
                                : static_cast<float>(b.zero_points[term]);
    }
    const Range own = piece(format_.depth, format_.block_size, block);
    for (int64_t k = own.begin; k < own.end; ++k) {
      const Place at = packed_place(lane, k);
      values[k] = (static_cast<float>(b.codes[at.byte] >> at.shift & mask) - zero) * scale;
    }
  }
}

}  // namespace tilework::cpu::gemm
