// A checked problem bound to one device's algorithm.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/integer.h"

namespace tilework {

// The addresses of a call's inputs or outputs, which it does not own. Those past the end are null,
// like any operand that is omitted. Braces make a list that lasts to the end of the statement.
template <class Pointer>
class Addresses : public std::span<const Pointer> {
 public:
  using std::span<const Pointer>::span;
  Addresses(std::initializer_list<Pointer> list) : Addresses(list.begin(), list.size()) {}

  Pointer operator[](size_t index) const {
    return index < this->size() ? this->data()[index] : nullptr;
  }
};

// The data of one run, in the order of the operator's prototype.
struct Call {
  Addresses<const void*> inputs;
  Addresses<void*> outputs;
  std::byte* workspace = nullptr;  // a plan gets it aligned to a cache line
  void* stream = nullptr;
  std::string_view origin;  // in a graph, the prefix of a message about this step
};

// An input that a plan reads in a layout of its own.
struct PackedInput {
  size_t index;      // among the call's inputs
  std::string form;  // names the layout: plans of equal form can share the packed data
  int64_t bytes;
  bool unpacks = false;  // the form holds every value, so unpack_input() can restore the input
};

// Immutable once made: any number of threads may run it, each with its own workspace.
class Plan {
 public:
  Plan() = default;
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  virtual ~Plan() = default;

  // Allocates nothing. For bad values in the inputs, a CPU plan throws before it writes any
  // output; a GPU plan only queues its work, which raises the stream's flag.
  virtual void run(const Call& call) const = 0;

  virtual int64_t workspace_bytes() const { return 0; }

  // For a profile's floor: two for each product of the operator's definition, if it has products,
  // and whether indices pick a small part of its inputs.
  virtual double operations() const { return 0; }
  virtual bool reads_selectively() const { return false; }

  // Whether its time follows the bytes that it moves, and it writes nothing but its outputs and its
  // workspace. Small steps of such plans may run beside each other, each on one thread.
  virtual bool is_light() const { return false; }

  virtual bool raises_flag() const { return false; }

  // For each of these, run() takes what pack_input() made of the tensor's data.
  virtual std::span<const PackedInput> packed_inputs() const { return {}; }

  // Both `data` and the result are in the device's memory. On a GPU this waits for `stream`.
  virtual std::shared_ptr<const void> pack_input(size_t /*index*/, const void* /*data*/,
                                                 void* /*stream*/) const {
    return nullptr;
  }

  // The inverse of pack_input(), for a form that `unpacks`. It writes each element of the input to
  // `data`, at the input's own strides, and touches nothing between them. The elements keep their
  // bits, except that a 16-bit NaN in a convolution's filter may become another NaN.
  virtual void unpack_input(size_t /*index*/, const void* /*packed*/, void* /*data*/) const {}

  // Null if that input is read as it lies.
  const PackedInput* packed_input(size_t index) const {
    for (const PackedInput& input : packed_inputs()) {
      if (input.index == index) return &input;
    }
    return nullptr;
  }

  // One line: algorithm, instruction set, tiles, split over cores.
  virtual std::string describe() const = 0;
};

}  // namespace tilework
