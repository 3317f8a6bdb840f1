#include "core/attributes.h"

#include <charconv>

#include "core/error.h"

namespace tilework {
namespace {

template <class List>
List parse_list(std::string_view list) {
  List items;
  while (!list.empty()) {
    const char* end =
        std::from_chars(list.data(), list.data() + list.size(), items.emplace_back()).ptr;
    list.remove_prefix(std::min<size_t>(end - list.data() + 1, list.size()));
  }
  return items;
}

Attribute default_of(const AttributePort& port) {
  switch (port.kind) {
    case AttributeKind::kInteger:
      return parse_list<Shape>(port.default_value)[0];
    case AttributeKind::kIntegers:
      return parse_list<Shape>(port.default_value);
    case AttributeKind::kNumber:
      return parse_list<std::vector<double>>(port.default_value)[0];
    case AttributeKind::kNumbers:
      return parse_list<std::vector<double>>(port.default_value);
    default:
      return port.default_value;
  }
}

}  // namespace

AttributeMap::Values& AttributeMap::own() {
  if (values_.use_count() != 1) values_ = std::make_shared<Values>(values_ ? *values_ : Values());
  return *values_;
}

size_t AttributeMap::position(std::string_view name) const {
  return std::ranges::find(values_->names, name) - values_->names.begin();
}

bool AttributeMap::has(std::string_view name) const {
  return values_ && position(name) < values_->names.size();
}

void AttributeMap::add(std::string_view name, Attribute value) {
  own().attributes.push_back(std::move(value));
  values_->names.push_back(name);
}

const Attribute& AttributeMap::operator[](std::string_view name) const {
  return values_->attributes.at(position(name));
}

void AttributeMap::replace(std::string_view name, Attribute value) {
  own().attributes.at(position(name)) = std::move(value);
}

void AttributeMap::set(const AttributePort& port, Attribute value) {
  using enum AttributeKind;
  if (const auto* one = std::get_if<int64_t>(&value)) {
    if (port.kind == kIntegers)
      value = Shape{*one};
    else if (port.kind == kNumber)
      value = static_cast<double>(*one);
    else if (port.kind == kNumbers && !port.takes_text)
      value = std::vector{static_cast<double>(*one)};
  } else if (const auto* number = std::get_if<double>(&value);
             number != nullptr && port.kind == kNumbers && !port.takes_text) {
    value = std::vector{*number};
  } else if (const auto* list = std::get_if<Shape>(&value);
             list != nullptr && port.kind == kNumbers) {
    value = std::vector<double>(list->begin(), list->end());
  }
  constexpr std::array kNames{"an integer", "a list of integers", "a number", "a list of numbers",
                              "a string"};
  const auto expected = static_cast<size_t>(port.kind);
  require(
      value.index() == expected || (port.takes_text && std::holds_alternative<std::string>(value)),
      Status::kBadType, port.name, " is ", kNames[value.index()], "; expected ", kNames[expected]);
  require(!has(port.name), Status::kBadParam, port.name, " is given twice");
  add(port.name, std::move(value));
}

void AttributeMap::complete(std::span<const AttributePort> ports) {
  for (const AttributePort& port : ports) {
    if (has(port.name)) continue;
    require(port.default_value != nullptr, Status::kBadParam, "the attribute ", port.name,
            " is missing");
    add(port.name, default_of(port));
  }
}

bool AttributeMap::flag(std::string_view name) const {
  const int64_t value = integer(name);
  require(value == 0 || value == 1, Status::kBadParam, name, " is ", value, "; expected 0 or 1");
  return value == 1;
}

size_t AttributeMap::choice(std::string_view name,
                            std::span<const std::string_view> choices) const {
  const auto found = std::ranges::find(choices, string(name));
  if (found == choices.end()) {
    fail(Status::kBadParam, name, " is ", quoted(string(name)), "; expected ",
         listed(choices, std::identity()));
  }
  return found - choices.begin();
}

void AttributeMap::read_floats(std::string_view name, std::span<float> result) const {
  const std::vector<double>& given = numbers(name);
  require(given.size() == result.size(), Status::kBadParam, name, " has ", given.size(),
          " numbers; expected ", result.size());
  std::ranges::transform(given, result.begin(), [](double x) { return static_cast<float>(x); });
}

}  // namespace tilework
