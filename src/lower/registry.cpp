#include "lower/registry.h"

#include <set>

namespace tilework {
namespace {

auto groups() {
#define TILEWORK_LIST_GROUP(group) group::operators(),
  return std::array{TILEWORK_GROUPS(TILEWORK_LIST_GROUP)};
#undef TILEWORK_LIST_GROUP
}

}  // namespace

std::vector<const Operator*> all_operators() {
  std::vector<const Operator*> all;
  for (const std::span<const Operator> group : groups()) {
    for (const Operator& op : group) all.push_back(&op);
  }
  return all;
}

size_t count_operators() noexcept {
  size_t count = 0;
  for (const std::span<const Operator> group : groups()) count += group.size();
  return count;
}

const Operator& find_operator(std::string_view name) {
  for (const std::span<const Operator> group : groups()) {
    const auto found = std::ranges::find(group, name, &Operator::name);
    if (found != group.end()) return *found;
  }
  std::set<std::string_view> names;
  for (const Operator* op : all_operators()) names.insert(op->name());
  fail(Status::kBadParam, "there is no operator ", quoted(name), "; expected ",
       listed(names, std::identity()));
}

}  // namespace tilework
