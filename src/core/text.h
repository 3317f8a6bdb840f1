// Builds messages and plan descriptions without iostreams.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace tilework {

void append(std::string& out, std::string_view part);
void append(std::string& out, double number);
void append(std::string& out, std::span<const int64_t> list);
void append_integer(std::string& out, int64_t number);
void append_integer(std::string& out, uint64_t number);

template <std::integral T>
void append(std::string& out, T number) {
  append_integer(out, std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>{number});
}

// A reference to anything that append() takes. With the types erased, a thousand messages share one
// copy of the code that builds them.
class TextPart {
 public:
  template <class T>
  explicit TextPart(const T& value) : value_(&value), append_(append_as<T>) {}
  explicit TextPart(const char* characters) : value_(characters), append_(append_characters) {}

  void append_to(std::string& out) const { append_(out, value_); }

 private:
  template <class T>
  static void append_as(std::string& out, const void* value) {
    append(out, *static_cast<const T*>(value));
  }
  static void append_characters(std::string& out, const void* characters);

  const void* value_;
  void (*append_)(std::string&, const void*);
};

std::string join_parts(std::initializer_list<TextPart> parts);

template <class... Parts>
std::string text(const Parts&... parts) {
  return join_parts({TextPart(parts)...});
}

// "a, b or c", from name(item) for each item.
template <class Items, class Name>
std::string listed(const Items& items, const Name& name) {
  std::string out;
  size_t left = items.size();
  for (const auto& item : items) {
    append(out, name(item));
    if (--left > 0) out += left > 1 ? ", " : " or ";
  }
  return out;
}

// A caller's string, quoted, cut short and escaped to printable ASCII.
std::string quoted(std::string_view raw, size_t longest = 40, char mark = '"');

}  // namespace tilework
