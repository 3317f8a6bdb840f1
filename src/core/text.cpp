#include "core/text.h"

#include <array>
#include <charconv>

namespace tilework {
namespace {

void append_digits(std::string& out, auto... number_and_format) {
  std::array<char, 32> digits{};
  const char* const end = std::to_chars(digits.begin(), digits.end(), number_and_format...).ptr;
  out.append(digits.data(), end - digits.data());
}

}  // namespace

void append(std::string& out, std::string_view part) { out += part; }

void append(std::string& out, double number) {
  append_digits(out, number, std::chars_format::general, 7);
}

void append_integer(std::string& out, int64_t number) { append_digits(out, number); }
void append_integer(std::string& out, uint64_t number) { append_digits(out, number); }

void append(std::string& out, std::span<const int64_t> list) {
  out += '[';
  for (size_t i = 0; i < list.size(); ++i) {
    if (i > 0) out += ", ";
    append(out, list[i]);
  }
  out += ']';
}

void TextPart::append_characters(std::string& out, const void* characters) {
  out += static_cast<const char*>(characters);
}

std::string join_parts(std::initializer_list<TextPart> parts) {
  std::string out;
  if (parts.size() > 4) out.reserve(16 * parts.size());
  for (const TextPart& part : parts) part.append_to(out);
  return out;
}

std::string quoted(std::string_view raw, size_t longest, char mark) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string out(1, mark);
  for (const char c : raw.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= ' ' && byte <= '~' && c != mark && c != '\\') {
      out += c;
    } else {
      out += {'\\', 'x', kHex[byte / 16], kHex[byte % 16]};
    }
  }
  return out + (raw.size() > longest ? "..." : "") + mark;
}

}  // namespace tilework
