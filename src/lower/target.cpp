#include "lower/target.h"

#include <cstring>

#include "core/workspace.h"
#include "cpu/map.h"

namespace tilework {

std::unique_ptr<Plan> Target::plan_fill(const Tensor& output, uint64_t bits) const {
  return gpu ? cuda::plan_fill(output, bits, *gpu) : cpu::plan_fill(output, bits, machine);
}

std::unique_ptr<Plan> Target::plan_copy(const Tensor& to, const Tensor& from) const {
  return gpu ? cuda::plan_copy(to, from, *gpu) : cpu::plan_copy(to, from, machine);
}

std::shared_ptr<std::byte> Target::allocate(int64_t bytes) const {
  return gpu ? gpu->allocate_shared(bytes) : allocate_lines(bytes);
}

std::shared_ptr<std::byte> Target::upload(const void* data, int64_t bytes) const {
  std::shared_ptr<std::byte> copy = allocate(bytes);
  gpu->upload(copy.get(), data, bytes, gpu->own_stream());
  gpu->wait(gpu->own_stream());
  return copy;
}

void Target::read(void* to, const void* from, int64_t bytes, void* stream) const {
  if (gpu) return gpu->download(to, from, bytes, stream);
  if (bytes > 0) std::memcpy(to, from, bytes);
}

}  // namespace tilework
