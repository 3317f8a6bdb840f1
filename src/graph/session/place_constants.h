// Where a program's constants lie, and in which form.
#pragma once

#include <set>
#include <unordered_map>

#include "graph/graph.h"
#include "lower/program.h"

namespace tilework::graph {

// Packs the constants that plans ask for, and copies the constants that steps read to a GPU. Each
// form of a constant is made once for all the programs that are alive, and sessions share it.
class ConstantPlacer {
 public:
  // A view's type, offset, shape and strides, and the name of the layout that it is packed in.
  using Form = std::pair<Shape, std::string>;

  // An input of a step that reads a constant.
  struct Use {
    const Value* constant;
    size_t address;  // its position in the program
    const Label* label;

    // Null if the step reads the plain values.
    const Recipe::Step* step = nullptr;
    const Recipe::Packing* packing = nullptr;
    const Form* form = nullptr;
  };

  // The memory of each of a program's uses.
  struct Placement {
    struct Entry {
      const Value* constant;
      const Form* form;
      std::shared_ptr<const void> data;
    };
    std::vector<Entry> entries;
    int64_t bytes;  // as count() gave them

    bool serves(std::span<const Use> uses) const;
    void fill_in(std::span<const Use> uses, Program& program) const;
  };

  // Equal forms have one address, for as long as the placer lives.
  const Form* form_of(const Recipe::Step& step, const Recipe::Packing& packing);

  // Spends each packed form once, less the plain weights that such forms replace. Returns the
  // balance, which may be negative.
  int64_t count(std::span<const Use> uses, Budget& budget);

  std::shared_ptr<const Placement> place(std::span<const Use> uses, const Target& target,
                                         int64_t bytes);

 private:
  using Data = std::shared_ptr<const void>;

  struct Placed {
    const Form* form;  // null for the plain values, on a GPU
    int64_t plain_bytes;
    std::weak_ptr<const void> data;
    int64_t counted = 0;  // the last count that has it
  };
  struct Constant {
    std::weak_ptr<const void> plain;
    std::vector<Placed> forms;
    int64_t counted = 0, replaced_bytes = 0;
  };

  Constant& find(const Data& plain);
  static Placed& find(Constant& constant, const Form* form, int64_t plain_bytes);
  Data find_or_make(const Value& constant, const Form* form, const Target& target,
                    const std::function<Data()>& make);
  Data on_target(const Value& constant, const Target& target);
  Data pack(const Use& use, const Target& target);

  std::set<Form> forms_;
  std::unordered_map<const void*, Constant> constants_;  // by their plain memory
  size_t sweep_at_ = 0;  // the size at which those that have gone are erased
  int64_t counts_ = 0;
};

}  // namespace tilework::graph
