#include "graph/passes/guards.h"

#include <cstring>

namespace tilework::graph {

std::optional<int64_t> Guards::answer(const Guard& guard) const {
  std::array<const Value*, 8> values{};
  for (size_t i = 0; i < guard.values.size(); ++i) {
    const Value& value = guard.values[i];
    values.at(i) = value.origin ? &example_[*value.origin] : &value;
    if (!values[i]->known()) return std::nullopt;
  }
  return guard.question(std::span(values).first(guard.values.size()));
}

std::optional<int64_t> Guards::ask(Question question, Values values) {
  Guard guard{std::move(question)};
  for (const Value* value : values)
    guard.values.push_back({.type = value->type, .shape = value->shape, .origin = value->origin});
  const std::optional<int64_t> found = answer(guard);
  if (!found) return std::nullopt;
  guard.answer = *found;
  for (const Value* value : values) {
    if (!value->origin) continue;
    seen_.push_back({static_cast<uint32_t>(guards_.size()), static_cast<uint32_t>(*value->origin),
                     example_.version(*value->origin)});
  }
  guards_.push_back(std::move(guard));
  return found;
}

void Guards::assume_rank(Value& value) {
  if (value.shape) return;
  const auto rank = [](Values values) { return std::ssize(*values[0]->shape); };
  value.shape = of_rank(ask(rank, std::array{&value}).value_or(kUnknown));
}

bool Guards::assume_constant(Value& value) {
  if (!value.from_tape) return value.data != nullptr;
  const auto is_short = [](Values values) {
    constexpr int64_t kLongest = 8;  // an image's pads
    const Shape& shape = *values[0]->shape;
    return product_of(shape) == 1 || (shape.size() == 1 && shape[0] <= kLongest);
  };
  if (ask(is_short, std::array{&value}) != 1) return false;
  const Value& now = example_[*value.origin];
  const auto is_same = [then = now](Values values) {
    return values[0]->shape == then.shape &&
           std::memcmp(values[0]->data.get(), then.data.get(), then.bytes()) == 0;
  };
  ask(is_same, std::array{&value});
  value = {now.type, now.shape, now.data};
  return true;
}

bool Guards::hold() {
  for (auto first = seen_.begin(), end = first; first != seen_.end(); first = end) {
    bool has_changed = false;
    for (; end != seen_.end() && end->guard == first->guard; ++end)
      has_changed |= end->version != example_.version(end->origin);
    if (!has_changed) continue;
    const Guard& guard = guards_[first->guard];
    if (answer(guard) != guard.answer) return false;
    for (Seen& seen : std::span(first, end)) seen.version = example_.version(seen.origin);
  }
  return true;
}

}  // namespace tilework::graph
