#include "ops/registry.h"

#include <set>

namespace tilework {
namespace {

auto families() {
#define TILEWORK_LIST_FAMILY(family) family::operators(),
  return std::array{TILEWORK_FAMILIES(TILEWORK_LIST_FAMILY)};
#undef TILEWORK_LIST_FAMILY
}

}  // namespace

std::vector<const Operator*> all_operators() {
  std::vector<const Operator*> all;
  for (const std::span<const Operator> family : families()) {
    for (const Operator& op : family) all.push_back(&op);
  }
  return all;
}

size_t count_operators() noexcept {
  size_t count = 0;
  for (const std::span<const Operator> family : families()) count += family.size();
  return count;
}

const Operator& find_operator(std::string_view name) {
  for (const std::span<const Operator> family : families()) {
    const auto found = std::ranges::find(family, name, &Operator::name);
    if (found != family.end()) return *found;
  }
  std::set<std::string_view> names;
  for (const Operator* op : all_operators()) names.insert(op->name());
  fail(Status::kBadParam, "there is no operator ", quoted(name), "; expected ",
       listed(names, std::identity()));
}

}  // namespace tilework
