// The list of what a model has that is unsupported.
#pragma once

#include <map>
#include <vector>

#include "core/parts.h"
#include "onnx/errors.h"

namespace tilework::onnx {

class Problems {
 public:
  // `place` is such as "node 'a'".
  void note(const std::string& what, const std::string& place) {
    const auto [entry, is_new] = positions_.emplace(what, list_.size());
    if (is_new) list_.push_back({text(what, ": ", place)});
    ++list_[entry->second].count;
  }

  // Runs `body`, and notes why it could not finish, if that belongs in the list.
  template <class Body>
  void noting(const std::string& place, const Body& body) {  // NOLINT(misc-no-recursion)
    try {
      body();
    } catch (const Unsupported& problem) {
      note(problem.what(), place);
    } catch (const Error& error) {
      if (error.status() != Status::kBadType) throw;
      note(error.what() + error.prefix_size(), place);  // such as Conv in f64
    }
  }

  void throw_if_any() const {
    if (list_.empty()) return;
    constexpr size_t kRoom = 7000;  // within the C ABI's message
    std::string message = text("Tilework does not support these", kInThisBuild, ":");
    size_t shown = 0;
    for (; shown < list_.size() && message.size() < kRoom; ++shown) {
      const auto& [line, count] = list_[shown];
      message += text("\n  ", line, count > 1 ? text(" and ", count - 1, " more") : "");
    }
    if (shown < list_.size()) message += text("\n  and ", list_.size() - shown, " other things");
    message +=
        "\nThat is all that it lacks for this model, as far as types can be told without those.";
    throw Error(Status::kBadParam, message, Fault::kUnsupported);
  }

 private:
  struct Problem {
    std::string line;  // with the first place
    int64_t count = 0;
  };

  std::vector<Problem> list_;
  std::map<std::string, size_t> positions_;
};

}  // namespace tilework::onnx
