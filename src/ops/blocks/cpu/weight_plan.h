// What the plans that read a weight in blocks share: the ways in which it comes to be packed.
#pragma once

#include "core/workspace.h"
#include "cpu/gemm/block_matrix.h"
#include "ops/blocks/blocks_plan.h"

namespace tilework::blocks {

class WeightPlan : public Plan {
 public:
  int64_t workspace_bytes() const final { return workspace_.bytes(); }
  std::span<const PackedInput> packed_inputs() const final { return constants_; }
  std::shared_ptr<const void> pack_input(size_t index, const void* data, void* stream) const final;
  void unpack_input(size_t index, const void* packed, void* data) const final;

 protected:
  using Matrix = cpu::gemm::BlockMatrix;

  WeightPlan(Weight weight, const cpu::Machine& machine);

  // Packs into the workspace whichever parts are not packed yet.
  Matrix::Parts packed_parts(const Call& call) const;

  const Matrix matrix_;
  Reservation workspace_;

 private:
  Weight weight_;
  std::vector<PackedInput> constants_;
  std::array<Slot<std::byte>, 3> staged_;
};

}  // namespace tilework::blocks
