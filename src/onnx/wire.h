// Protocol Buffers' wire format, read in place.
#pragma once

#include <bit>
#include <cstdint>
#include <exception>
#include <string_view>

namespace tilework::onnx {

static_assert(std::endian::native == std::endian::little, "ONNX stores its numbers so");

struct Malformed : std::exception {};

// Steps through the fields of one message. Throws Malformed rather than read beyond it.
class Fields {
 public:
  explicit Fields(std::string_view message) : rest_(message) {}

  bool next() {
    if (rest_.empty()) return false;
    const uint64_t tag = take_varint(rest_);
    number_ = tag >> 3;
    kind_ = tag & 7;
    expect(number_ != 0);
    if (kind_ == kVarint) {
      integer_ = take_varint(rest_);
    } else {
      expect(kind_ == kFixed64 || kind_ == kBytes || kind_ == kFixed32);
      const uint64_t size = kind_ == kBytes ? take_varint(rest_) : kind_ == kFixed32 ? 4 : 8;
      bytes_ = take(rest_, size);
    }
    return true;
  }

  uint64_t number() const { return number_; }

  int64_t integer() const {
    expect(kind_ == kVarint);
    return static_cast<int64_t>(integer_);
  }

  // A string or a message.
  std::string_view bytes() const {
    expect(kind_ == kBytes);
    return bytes_;
  }

  // The values of a repeated field, packed or not: integers one by one, and floats as their bytes.
  template <class Visit>
  void each_integer(const Visit& visit) const {
    if (kind_ != kBytes) return visit(integer());
    for (std::string_view rest = bytes_; !rest.empty();)
      visit(static_cast<int64_t>(take_varint(rest)));
  }
  std::string_view floats(size_t width) const {
    expect(kind_ == kBytes ? bytes_.size() % width == 0
                           : kind_ != kVarint && bytes_.size() == width);
    return bytes_;
  }

 private:
  static constexpr uint64_t kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5;

  static void expect(bool holds) {
    if (!holds) throw Malformed();
  }

  static std::string_view take(std::string_view& rest, uint64_t size) {
    expect(size <= rest.size());
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(size);
    return taken;
  }

  static uint64_t take_varint(std::string_view& rest) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(take(rest, 1)[0]);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    throw Malformed();
  }

  std::string_view rest_, bytes_;
  uint64_t number_ = 0, kind_ = 0, integer_ = 0;
};

}  // namespace tilework::onnx
