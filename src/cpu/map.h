// Runs an elementwise kernel over tensors of one shape and any strides.
//
// Kernels see only adjacent elements. An operand that is not laid out so passes, a tile at a time,
// through a buffer on the stack.
#pragma once

#include <memory>

#include "core/plan.h"
#include "core/prototype.h"
#include "core/text.h"
#include "cpu/copy.h"
#include "cpu/map_kernel.h"
#include "cpu/tiles.h"

namespace tilework::cpu {

class Map {
 public:
  // `operands` begins with the `outputs`. With `whole_last_axis`, a kernel's span is whole runs of
  // the last axis, in order; its size must then divide 16.
  Map(const std::vector<const Tensor*>& operands, size_t outputs, const Machine& machine,
      bool whole_last_axis = false);

  void run(std::array<const void*, kMaxOperands> data, MapKernel kernel,
           const void* parameters) const;

  std::string describe() const;

 private:
  struct Operand {
    int64_t width;
    bool buffered;
    CopyKernel copy;
  };

  struct Buffers;

  void run_tile(const Tile& tile, Buffers& buffers, const Span& whole, MapKernel kernel,
                const void* parameters) const;

  std::vector<Operand> operands_;
  size_t outputs_;
  int64_t unit_;  // spans are multiples of this many elements
  bool by_row_;   // a span is one row of a tile, or else all of it
  bool buffers_ = false;
  Tiles tiles_;
};

// The plan of an operator with one output that is one Map over its first inputs.
template <class Parameters>
class MapPlan : public Plan {
 public:
  MapPlan(std::string_view name, Map map, MapKernel kernel, const Parameters& parameters)
      : name_(name), map_(std::move(map)), kernel_(kernel), parameters_(parameters) {}

  void run(const Call& call) const override {
    map_.run({call.outputs[0], call.inputs[0], call.inputs[1], call.inputs[2]}, kernel_,
             &parameters_);
  }

  bool is_light() const override { return true; }
  std::string describe() const override { return text(name_, ", ", map_.describe()); }

 private:
  std::string_view name_;
  Map map_;
  MapKernel kernel_;
  Parameters parameters_;
};

// Fills the output with one value, given as its bits.
std::unique_ptr<Plan> plan_fill(const Tensor& output, uint64_t bits, const Machine& machine);

// Copies between two tensors of one shape and type that do not overlap.
std::unique_ptr<Plan> plan_copy(const Tensor& to, const Tensor& from, const Machine& machine);

TILEWORK_DECLARE_PER_ISA(MapKernel fill_kernel(int64_t width);)

// Its parameters begin with the value's bits.
inline MapKernel fill_kernel(Isa isa, int64_t width) {
  return TILEWORK_FOR_ISA(isa, fill_kernel)(width);
}

}  // namespace tilework::cpu
