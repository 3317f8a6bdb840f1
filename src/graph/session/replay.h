// Runs programs on one frame of a GPU, with as few launches as the callers' pointers allow.
//
// Inputs and outputs move from run to run, and so does the stream, whose flag some steps raise.
// The steps between those that depend on them use only the arena and constants, and each such
// stretch is replayed as a CUDA graph. Nothing is copied, and nothing is recorded twice.
#pragma once

#include "graph/session/frame.h"

namespace tilework::graph {

class Replayer {
 public:
  // Ordered after the previous run, on whichever stream that was, since they share the arena.
  void run(const std::shared_ptr<const Program>& program, const Frame& frame, const Target& target,
           void* stream, const Observer* observer);

 private:
  struct Stretch {
    size_t end;         // of its steps
    cuda::Work replay;  // empty for one step that is launched as it is
  };

  struct Recording {
    std::weak_ptr<const Program> program;
    const std::byte* arena;
    std::vector<Stretch> stretches;
  };

  const Recording& recording_of(const std::shared_ptr<const Program>& program, const Frame& frame,
                                const Target& target);

  std::vector<Recording> recordings_;
  std::unique_ptr<cuda::Fence> fence_;
};

}  // namespace tilework::graph
