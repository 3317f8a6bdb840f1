#include "ops/registry.h"

namespace tilework {

const Operator& find_operator(std::string_view name) {
  static const auto all = [] {
    std::map<std::string_view, const Operator*> by_name;
#define TILEWORK_ADD_FAMILY(family) \
  for (const Operator& op : family::operators()) by_name[op.name()] = &op;
    TILEWORK_FAMILIES(TILEWORK_ADD_FAMILY)
#undef TILEWORK_ADD_FAMILY
    return by_name;
  }();
  const auto found = all.find(name);
  if (found != all.end()) return *found->second;
  fail(Status::kBadParam, "there is no operator ", quoted(name), "; expected ",
       listed(all, [](const auto& entry) { return entry.first; }));
}

}  // namespace tilework
