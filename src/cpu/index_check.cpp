#include "cpu/index_check.h"

#include "core/bad_values.h"
#include "core/error.h"
#include "core/scalar.h"

namespace tilework::cpu {

IndexCheck::IndexCheck(std::string_view name, const Tensor& indices, int64_t size,
                       const Machine& machine)
    : name_(name),
      distinct_(indices.without_repeats()),
      size_(size),
      map_({&distinct_}, 0, machine),
      kernel_(TILEWORK_FOR_ISA(machine.isa, index_check_kernel)(size_of(indices.type))) {}

void IndexCheck::run(const void* data) const {
  std::atomic<bool> violated = false;
  const IndexRange range{size_, &violated};
  map_.run({data}, kernel_, &range);
  if (violated) report(static_cast<const std::byte*>(data));
}

void IndexCheck::report(const std::byte* data) const {
  const Loop loop = Loop::over(std::array{&distinct_});
  const BitFields fields(distinct_.type);
  Odometer at(loop, 0);
  for (int64_t left = loop.elements(); left > 0; --left, at.advance()) {
    const auto value =
        static_cast<int64_t>(fields.rank(read_bits(distinct_.type, data + at.offsets()[0])));
    if (value >= -size_ && value < size_) continue;
    Shape position;
    for (size_t axis = 0; axis < loop.axes.size(); ++axis) position.push_back(at.index(axis));
    throw Error(Status::kBadParam, bad_index(name_, position, value, size_), Fault::kBadIndex);
  }
  fail(Status::kExecutionFailed, name_, " changed while it was being read");
}

}  // namespace tilework::cpu
