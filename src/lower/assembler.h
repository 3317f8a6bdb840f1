// Joins recipes into a program, and lays out its arena.
#pragma once

#include "lower/program.h"
#include "lower/recipe.h"

namespace tilework {

class Assembler {
 public:
  using Home = Address::Home;

  explicit Assembler(size_t expected_steps = 0);

  // Each adds a buffer and returns its number. The numbers count up from 0.
  size_t add_input(size_t index) { return add({Home::kInput, static_cast<uint32_t>(index)}); }
  size_t add_output(size_t index) { return add({Home::kOutput, static_cast<uint32_t>(index)}); }
  size_t add_temporary(int64_t bytes);
  size_t add_constant(const void* data);
  size_t buffers() const { return buffers_.size(); }

  // Adds the recipe's steps, with `given` as its first buffers, and returns the position of their
  // first address. The recipe and the label must outlive the program.
  size_t append(const Recipe& recipe, std::span<const size_t> given, const Label* label = nullptr);

  // Gives each temporary a place in the arena that no other has while it is alive. With
  // several threads, it forks where that pays.
  Program finish(int threads = 1, bool owns_outputs = false);

 private:
  struct Buffer {
    Home home;
    uint32_t index;
  };
  struct Temporary {
    int64_t bytes;
    size_t first_step = 0, last_step = 0;
    int64_t at = 0, held = 0;  // its bytes of the arena, while it is alive
  };

  class Arena;

  // Within a branch, which begins at step `first`, only what it has made itself can be used again,
  // and goes to `own`. What the other branches may still be reading goes to `held_back`.
  struct Places {
    Arena &all, &own, &held_back;
    size_t first;
  };
  void place_operands(size_t index, const Places& places);  // of that step

  size_t add(Buffer buffer) {
    buffers_.push_back(buffer);
    return buffers_.size() - 1;
  }

  Program program_;
  std::vector<Buffer> buffers_;
  std::vector<Temporary> temporaries_;
  std::vector<uint32_t> in_place_;  // of each step
  int64_t workspace_bytes_ = 0;
};

// The program of a recipe whose given buffers are a call's inputs and then its outputs.
Program assemble(Recipe recipe, size_t inputs);

}  // namespace tilework
