// Makes and keeps the programs of one segment.
#pragma once

#include <list>

#include "graph/session/schedule.h"
#include "os/fork_safe_mutex.h"

namespace tilework::graph {

// A program with all that it needs, and the inputs that it is for. Immutable.
struct Executable {
  std::vector<Assumption> assumptions;
  std::shared_ptr<const Schedule> schedule;
  Binding binding;
  int64_t bytes;  // that it counts against the memory limit, beside its arena
};

class Planner {
 public:
  static constexpr size_t kMostPrograms = 16, kMostSchedules = 8;

  // For a loop's body, where short programs cost little to keep, and much to make beside the time
  // that they run.
  static constexpr size_t kShortProgramSteps = 16, kMostShortPrograms = 128;

  // Both must outlive the planner.
  Planner(const Segment& segment, const Target& target, int64_t memory_limit,
          bool keeps_short_programs = false);

  // Null if no kept program is for these inputs. Any thread may call this at any time.
  std::shared_ptr<const Executable> find(std::span<const Input> inputs);

  // One thread at a time may call these two. `budget` has spent what the rest of the run needs.
  std::shared_ptr<const Executable> plan(std::span<const Input> inputs, ConstantPlacer& placer,
                                         Budget budget);

  // Refuses the inputs as plan() would, but packs no weight and keeps no program.
  void check(std::vector<Assumption> inputs, ConstantPlacer& placer, Budget budget);

 private:
  using Executables = std::list<std::shared_ptr<const Executable>>;

  Executable bind(std::vector<Assumption> inputs, ConstantPlacer& placer, Budget& budget,
                  bool places);
  std::shared_ptr<Schedule> find_schedule();
  Executables evict(int64_t most_folded_bytes);

  const Segment& segment_;
  const Target& target_;
  int64_t memory_limit_;
  bool keeps_short_programs_;
  Tape tape_;
  std::list<std::shared_ptr<Schedule>> schedules_;  // the latest first

  ForkSafeMutex mutex_;      // guards the executables
  Executables executables_;  // the latest first
};

}  // namespace tilework::graph
