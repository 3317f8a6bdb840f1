#include "lower/registry.h"

#include "core/parts.h"

namespace tilework {
namespace {

struct Group {
  std::string_view name, needs;
  std::span<const Operator> (*operators)();
};

// Passes and lowerings use these freely.
constexpr bool is_in_every_build(std::string_view group) {
  constexpr std::array<std::string_view, 7> kNames{"cast",  "clip", "elementwise", "gather",
                                                   "shape", "view", "where"};
  return std::ranges::count(kNames, group) > 0;
}

std::span<const Operator> no_operators() { return {}; }

#define TILEWORK_LIST_GROUP(group, needs) \
  Group{#group, needs,                    \
        is_in_every_build(#group) || is_built(#group) ? group::operators : no_operators},
constexpr std::array kGroups{TILEWORK_GROUPS(TILEWORK_LIST_GROUP)};
#undef TILEWORK_LIST_GROUP

}  // namespace

std::string_view group_of(const Operator& op) {
  for (const Group& group : kGroups) {
    for (const Operator& member : group.operators()) {
      if (&member == &op) return group.name;
    }
  }
  return {};
}

// NOLINTNEXTLINE(misc-no-recursion): each group is added once
void add_group(std::set<std::string_view>& groups, std::string_view group) {
  const std::span<const Group> all = kGroups;
  const auto found = std::ranges::find(all, group, &Group::name);
  if (found == all.end() || is_in_every_build(group) || !groups.insert(found->name).second) return;
  for (std::string_view rest = found->needs; !rest.empty();) {
    const std::string_view needed = rest.substr(0, rest.find(' '));
    add_group(groups, needed);
    rest.remove_prefix(std::min(needed.size() + 1, rest.size()));
  }
}

std::vector<const Operator*> all_operators() {
  std::vector<const Operator*> all;
  for (const Group& group : kGroups) {
    for (const Operator& op : group.operators()) all.push_back(&op);
  }
  return all;
}

size_t count_operators() noexcept {
  size_t count = 0;
  for (const Group& group : kGroups) count += group.operators().size();
  return count;
}

const Operator& find_operator(std::string_view name) {
  for (const Group& group : kGroups) {
    const std::span<const Operator> members = group.operators();
    const auto found = std::ranges::find(members, name, &Operator::name);
    if (found != members.end()) return *found;
  }
  std::set<std::string_view> names;
  for (const Operator* op : all_operators()) names.insert(op->name());
  fail(Status::kBadParam, "there is no operator ", quoted(name), kInThisBuild, "; expected ",
       listed(names, std::identity()));
}

}  // namespace tilework
