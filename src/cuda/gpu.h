// One GPU as the rest of the library sees it, without CUDA's headers.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/error.h"
#include "core/plan.h"
#include "core/tensor.h"

// On a function that only a build with CUDA defines. Elsewhere it is null, and no Gpu exists to
// call it with, so the rest of the library compiles to the same objects either way.
#define TILEWORK_WITH_CUDA [[gnu::weak]]

namespace tilework::cuda {

struct Flag;

struct BadValue {
  std::string subject;
  Error error;
};

// Queues work on the stream that it is given.
using Work = std::function<void(void* stream)>;

// Orders work across streams without blocking the host.
class Fence {
 public:
  virtual ~Fence() = default;
  virtual void signal(void* stream) = 0;
  virtual void await(void* stream) = 0;  // the latest signal, if there was one
};

// Any thread may call it, whichever device is current there. Nothing here disturbs a stream
// capture, and what has to wait refuses a stream that is being captured.
class Gpu : public std::enable_shared_from_this<Gpu> {
 public:
  virtual ~Gpu() = default;

  int id = 0;
  std::string name;
  int capability = 0;  // 90 for 9.0
  int multiprocessors = 0;

  // For tests: when set, the algorithm of this name takes every problem that it can compute.
  std::string_view forced_algorithm;

  virtual std::byte* allocate(int64_t bytes) const = 0;
  virtual void free(void* data) const noexcept = 0;  // waits for the work that may use it
  virtual bool reaches(const void* data) const = 0;

  // Both are done with the host's memory when they return.
  virtual void upload(void* to, const void* from, int64_t bytes, void* stream) const = 0;
  virtual void download(void* to, const void* from, int64_t bytes, void* stream) const = 0;

  virtual void* own_stream() const = 0;  // for work that no caller's stream need order
  virtual bool is_capturing(void* stream) const = 0;
  virtual void wait(void* stream) const = 0;
  virtual std::unique_ptr<Fence> make_fence() const = 0;

  // The same work, which may only launch kernels, as one CUDA graph. Nothing runs until the result
  // is called.
  virtual Work record(const Work& work) const = 0;

  // Where kernels on `stream` note a bad value. Allocates nothing.
  virtual Flag* flag_of(void* stream) const = 0;

  // Waits for the stream, and takes the first bad value since the last such call.
  virtual std::optional<BadValue> take_bad_value(void* stream) const = 0;

  std::shared_ptr<std::byte> allocate_shared(int64_t bytes) const {
    return {allocate(bytes), [self = shared_from_this()](std::byte* data) { self->free(data); }};
  }
};

// Zero where there is no driver.
TILEWORK_WITH_CUDA int count_gpus();

// Both refuse a GPU that cannot be used. Only the second creates a context on it.
TILEWORK_WITH_CUDA std::string name_gpu(int id);
TILEWORK_WITH_CUDA std::shared_ptr<Gpu> open_gpu(int id);

// As their namesakes in cpu/map.h.
TILEWORK_WITH_CUDA std::unique_ptr<Plan> plan_fill(const Tensor& output, uint64_t bits,
                                                   const Gpu& gpu);
TILEWORK_WITH_CUDA std::unique_ptr<Plan> plan_copy(const Tensor& to, const Tensor& from,
                                                   const Gpu& gpu);

}  // namespace tilework::cuda
