#include "cuda/flag.cuh"

#include <atomic>

#include "core/bad_values.h"

namespace tilework::cuda {

BadValue Flag::describe() const {
  const std::string_view prefix = suspect.origin;
  const std::string subject(prefix.empty() ? suspect.op : "Session");
  if (suspect.complaint != nullptr)
    return {subject, {prefix, {Status::kBadParam, suspect.complaint}}};
  uint64_t value = 0;
  for (int i = 0; i < 8; ++i) value |= (first[i] & 0xff) << 8 * i;
  Shape position(suspect.rank);
  auto rest = static_cast<int64_t>(~first[0] >> 8);
  for (int axis = suspect.rank - 1; axis >= 0; rest /= suspect.shape[axis--])
    position[axis] = rest % suspect.shape[axis];
  const std::string cause =
      bad_index(suspect.input, position, static_cast<int64_t>(value), suspect.size);
  return {subject, {prefix, {Status::kBadParam, cause, Fault::kBadIndex}}};
}

Alarm::Alarm(std::string_view op, const char* input, const Shape& shape, int64_t size)
    : suspect_{.op = op, .input = input, .size = size, .rank = static_cast<int>(shape.size())} {
  std::ranges::copy(shape, suspect_.shape);
}

void Alarm::arm(const Gpu& gpu, const Call& call) {
  static std::atomic<unsigned long long> calls;
  flag_ = gpu.flag_of(call.stream);
  call_ = ++calls;
  call.origin.copy(suspect_.origin, sizeof suspect_.origin - 1);
}

}  // namespace tilework::cuda
