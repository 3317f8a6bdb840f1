// Errors, and the threads and memory that a program lends to the library.
#ifndef TILEWORK_CPP_HOST_HPP
#define TILEWORK_CPP_HOST_HPP

#include <atomic>
#include <cstddef>
#include <memory>
#include <memory_resource>
#include <stdexcept>
#include <string>

#include "tilework/core.h"

namespace tw {

class Error : public std::runtime_error {
 public:
  Error(infiniopStatus_t status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  infiniopStatus_t status() const noexcept { return status_; }

 private:
  infiniopStatus_t status_;
};

// For calls of the C interface.
inline void check(infiniopStatus_t status) {
  if (status != INFINIOP_STATUS_SUCCESS) throw Error(status, infiniopGetLastError());
}

// The program's own threads.
class ThreadPool {
 public:
  struct Task {
    void (*function)(void* data, uint64_t index);
    void* data;

    void operator()(std::size_t index) const { function(data, index); }
  };

  virtual ~ThreadPool() = default;

  // Calls task(i) once for each i below `count`, in any order and on any threads, and returns when
  // all have ended. Tasks never wait for each other. Several threads may call this at once.
  virtual void parallel_for(std::size_t count, Task task) noexcept = 0;
};

namespace detail {

inline infiniopParallelFor_t parallel_for_of(const ThreadPool* pool) {
  if (pool == nullptr) return nullptr;
  return [](void* context, uint64_t count, void (*function)(void*, uint64_t), void* data) {
    static_cast<ThreadPool*>(context)->parallel_for(count, {function, data});
  };
}

inline constexpr std::size_t kAlignment = 64;
inline std::atomic<std::pmr::memory_resource*> memory{nullptr};

template <auto Destroy>
struct Destroyer {
  void operator()(auto* object) const { Destroy(object); }
};
template <class Pointer, auto Destroy>
using Owner = std::unique_ptr<std::remove_pointer_t<Pointer>, Destroyer<Destroy>>;

inline Owner<infiniopHandle_t, infiniopDestroyHandle> open_cpu() {
  infiniopHandle_t handle = nullptr;
  check(infiniopCreateHandle(&handle, INFINIOP_DEVICE_CPU, 0));
  return Owner<infiniopHandle_t, infiniopDestroyHandle>(handle);
}

}  // namespace detail

// 0 goes back to the default.
inline void set_num_threads(int threads) { check(infiniopSetNumThreads(threads)); }
inline int get_num_threads() { return infiniopGetNumThreads(); }

// For every later call but those of a session with its own. Null undoes it.
inline void set_thread_pool(ThreadPool* pool) {
  check(infiniopSetParallelFor(detail::parallel_for_of(pool), pool));
}

// Later weights, intermediate tensors, states and results take their memory from it, on any thread.
// It must outlive them all. Null undoes it.
inline void set_memory_resource(std::pmr::memory_resource* resource) {
  const infiniopAllocator_t allocator{
      [](void* context, uint64_t size, uint64_t /*alignment*/) -> void* {
        try {
          return static_cast<std::pmr::memory_resource*>(context)->allocate(size,
                                                                            detail::kAlignment);
        } catch (const std::bad_alloc&) {
          return nullptr;
        }
      },
      [](void* context, void* data, uint64_t size) {
        static_cast<std::pmr::memory_resource*>(context)->deallocate(data, size,
                                                                     detail::kAlignment);
      },
      resource};
  check(infiniopSetAllocator(resource != nullptr ? &allocator : nullptr));
  detail::memory = resource;
}

}  // namespace tw

#endif
