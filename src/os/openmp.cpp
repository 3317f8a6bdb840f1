#include "os/openmp.h"

#include <atomic>
#include <mutex>

#include "os/process.h"

namespace tilework::os {
namespace {

std::atomic<const OpenMp*> found_openmp{nullptr};

template <class Function>
bool bind(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(find_function(name));
  return function != nullptr;
}

}  // namespace

void look_for_openmp() {
  if (openmp() != nullptr) return;
  static std::atomic<unsigned long long> searched{0};
  const unsigned long long loaded = count_loaded_libraries();
  if (searched == loaded) return;
  OpenMp entries{};
  if (bind(entries.parallel, "GOMP_parallel") &&
      bind(entries.thread_number, "omp_get_thread_num") &&
      bind(entries.max_threads, "omp_get_max_threads") &&
      bind(entries.in_parallel, "omp_in_parallel") &&
      bind(entries.proc_bind, "omp_get_proc_bind") &&
      bind(entries.place_count, "omp_get_num_places") &&
      bind(entries.place_size, "omp_get_place_num_procs") &&
      bind(entries.place_processors, "omp_get_place_proc_ids")) {
    static std::once_flag once;
    static OpenMp kept;
    std::call_once(once, [&] { found_openmp = &(kept = entries); });
  }
  searched = loaded;
}

const OpenMp* openmp() { return found_openmp.load(std::memory_order_acquire); }

}  // namespace tilework::os
