// Where a program's constants lie, and in which form.
#pragma once

#include "graph/session/program.h"

namespace tilework::graph {

// Packs the constants that plans ask for, and copies the constants that steps read to a GPU. Each
// form of a constant is made once for all the programs that are alive, and sessions share it.
class ConstantPlacer {
 public:
  // Spends each packed form once, less the plain weights that such forms replace.
  static void count(const Program& program, Budget& budget);
  void place(Program& program);

 private:
  using Data = std::shared_ptr<const void>;
  struct Entry {
    std::weak_ptr<const void> plain, placed;
  };
  using Key = std::tuple<const void*, Shape, std::string>;  // data, its layout, form

  Data find_or_make(const Buffer& buffer, const Shape& layout, const std::string& form,
                    const Target& target, const std::function<Data()>& make);
  Data on_target(const Buffer& buffer, const Target& target);
  Data pack(const Step& step, size_t index, const Buffer& buffer, const Target& target);

  std::map<Key, Entry> entries_;
};

}  // namespace tilework::graph
