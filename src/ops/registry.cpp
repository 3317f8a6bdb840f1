#include "ops/registry.h"

#include <set>

namespace tilework {

const Operator& find_operator(std::string_view name) {
#define TILEWORK_LIST_FAMILY(family) family::operators(),
  const std::array families{TILEWORK_FAMILIES(TILEWORK_LIST_FAMILY)};
#undef TILEWORK_LIST_FAMILY
  for (const std::span<const Operator> family : families) {
    const auto found = std::ranges::find(family, name, &Operator::name);
    if (found != family.end()) return *found;
  }
  std::set<std::string_view> names;
  for (const std::span<const Operator> family : families) {
    for (const Operator& op : family) names.insert(op.name());
  }
  fail(Status::kBadParam, "there is no operator ", quoted(name), "; expected ",
       listed(names, std::identity()));
}

}  // namespace tilework
