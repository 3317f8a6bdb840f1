#include "ops/blocks/cpu/weight_plan.h"

namespace tilework::blocks {
namespace {

using cpu::gemm::BlockMatrix;

BlockMatrix::Part part_of(size_t input) { return static_cast<BlockMatrix::Part>(input - kB); }

std::shared_ptr<const std::byte> pack_part(const BlockMatrix& matrix, BlockMatrix::Part part,
                                           const void* plain) {
  const auto packed = allocate_lines(matrix.bytes(part));
  matrix.pack(part, static_cast<const std::byte*>(plain), packed.get());
  return packed;
}

}  // namespace

WeightPlan::WeightPlan(Weight weight, const cpu::Machine& machine)
    : matrix_(weight.format, machine), weight_(std::move(weight)) {
  for (int i = 0; i < matrix_.parts() && !weight_.owned; ++i) {
    const size_t input = kB + static_cast<size_t>(i);
    const int64_t bytes = matrix_.bytes(part_of(input));
    if (weight_.is_constant[i]) {
      constants_.push_back({input, matrix_.form(part_of(input)), bytes, /*unpacks=*/true});
    } else {
      staged_[i] = workspace_.reserve<std::byte>({bytes});
    }
  }
}

std::shared_ptr<const void> WeightPlan::pack_input(size_t index, const void* data,
                                                   void* /*stream*/) const {
  return pack_part(matrix_, part_of(index), data);
}

void WeightPlan::unpack_input(size_t index, const void* packed, void* data) const {
  matrix_.unpack(part_of(index), static_cast<const std::byte*>(packed),
                 static_cast<std::byte*>(data));
}

BlockMatrix::Parts WeightPlan::packed_parts(const Call& call) const {
  BlockMatrix::Parts parts{};
  for (int i = 0; i < matrix_.parts(); ++i) {
    parts[i] = weight_.owned ? (*weight_.owned)[i].get()
                             : static_cast<const std::byte*>(call.inputs[kB + i]);
    if (weight_.owned || weight_.is_constant[i]) continue;
    matrix_.pack(part_of(kB + i), parts[i], staged_[i].in(call.workspace));
    parts[i] = staged_[i].in(call.workspace);
  }
  return parts;
}

Packed pack(const BlockFormat& format, const std::array<const void*, 3>& plain,
            const cpu::Machine& machine) {
  const BlockMatrix matrix(format, machine);
  Packed packed;
  for (int i = 0; i < matrix.parts(); ++i) packed[i] = pack_part(matrix, part_of(kB + i), plain[i]);
  return packed;
}

}  // namespace tilework::blocks
