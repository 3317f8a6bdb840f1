// The named settings of a graph node.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <variant>

#include "core/tensor.h"

namespace tilework {

enum class AttributeKind : uint8_t { kInteger, kIntegers, kNumber, kNumbers, kText };

struct AttributePort {
  std::string_view name;
  AttributeKind kind;
  const char* default_value = nullptr;  // with spaces between a list's items; null if required
  bool takes_text = false;              // as well as values of its kind
};

using Attribute = std::variant<int64_t, Shape, double, std::vector<double>, std::string>;

// Copies share their values until one is changed, since graphs are copied whole.
class AttributeMap {
 public:
  // Refuses a value of the wrong kind. Integers serve as numbers, and one item as a list.
  void set(const AttributePort& port, Attribute value);

  // Gives each port that has not been set its default.
  void complete(std::span<const AttributePort> ports);

  void replace(std::string_view name, Attribute value);

  std::span<const std::string_view> names() const {
    return values_ ? values_->names : std::span<const std::string_view>();
  }
  const Attribute& operator[](std::string_view name) const;
  int64_t integer(std::string_view name) const { return std::get<int64_t>((*this)[name]); }
  double number(std::string_view name) const { return std::get<double>((*this)[name]); }
  const Shape& integers(std::string_view name) const { return std::get<Shape>((*this)[name]); }
  const std::vector<double>& numbers(std::string_view name) const {
    return std::get<std::vector<double>>((*this)[name]);
  }
  const std::string& string(std::string_view name) const {
    return std::get<std::string>((*this)[name]);
  }

  bool is_text(std::string_view name) const {
    return std::holds_alternative<std::string>((*this)[name]);
  }

  bool flag(std::string_view name) const;

  // The position of a text attribute's value among `choices`.
  size_t choice(std::string_view name, std::span<const std::string_view> choices) const;
  size_t choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
    return choice(name, std::span(choices));
  }

  // A list of exactly Count numbers.
  template <size_t Count>
  std::array<float, Count> floats(std::string_view name) const {
    std::array<float, Count> result{};
    read_floats(name, result);
    return result;
  }

 private:
  // Side by side, since planning finds them out of the cache. The ports' own names are static.
  struct Values {
    std::vector<std::string_view> names;
    std::vector<Attribute> attributes;
  };

  Values& own();
  bool has(std::string_view name) const;
  size_t position(std::string_view name) const;
  void add(std::string_view name, Attribute value);
  void read_floats(std::string_view name, std::span<float> result) const;

  std::shared_ptr<Values> values_;  // null for none
};

}  // namespace tilework
