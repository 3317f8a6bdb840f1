// The tensors that a session carries from one run to the next.
//
// A run adds to a cache only past its length, and writes any other tensor to a second block. Only
// commit() changes what the state holds, so a run that fails leaves it as it was.
#pragma once

#include <atomic>

#include "graph/session/carry.h"
#include "graph/session/feeds.h"
#include "graph/session/frame.h"

namespace tilework::graph {

class State {
 public:
  // One thread may write a state, or any number may read it. Others are refused, and do not wait.
  class Use {
   public:
    Use(const State& state, bool writes);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() { users_ -= share_; }

   private:
    std::atomic<int>& users_;
    int share_;
  };

  State(uint64_t session, std::vector<Link> links, const std::vector<Carry>& carries);
  State(const State& other);
  State& operator=(const State&) = delete;

  uint64_t session() const { return session_; }
  const std::vector<Link>& links() const { return links_; }

  // Of its longest cache.
  int64_t length() const;

  // 0 makes it as new.
  void truncate(int64_t length);

  // The stages of a run, which holds a Use. `feeds` are in the order of the graph's inputs, and
  // `outputs` in that of the links.
  void begin(int64_t batch);
  void feed(std::span<Feed> feeds) const;
  void make_room(std::span<const Tensor> outputs, std::vector<void*>& addresses);
  void commit(std::span<const Tensor> outputs);

 private:
  struct Held {
    Carry carry;
    Shape shape, strides;  // no strides mean contiguous
    Block memory, next;
    int64_t capacity = 0;  // of a cache
  };

  static void move_cache(Held& held, const Block& from, int64_t capacity);
  int64_t longest() const;

  uint64_t session_;
  std::vector<Link> links_;
  std::vector<Held> held_;
  bool has_run_ = false;
  mutable std::atomic<int> users_{0};  // readers, or -1 for a writer
};

}  // namespace tilework::graph
