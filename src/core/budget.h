// Counts memory against a limit, before it is allocated.
#pragma once

#include "core/error.h"
#include "core/integer.h"

namespace tilework {

class Budget {
 public:
  explicit Budget(int64_t limit = INT64_MAX) : limit_(limit) {}

  int64_t spent() const { return spent_; }
  void check(int64_t bytes) const {
    if (bytes > limit_ - spent_) [[unlikely]] {
      fail(Status::kNoMemory, "the tensors need at least ", spent_ + bytes,
           " bytes; expected at most the session's memory limit of ", limit_);
    }
  }
  void spend(int64_t bytes) {
    check(bytes);
    spent_ += bytes;
  }
  void release(int64_t bytes) { spent_ -= std::min(bytes, spent_); }

 private:
  int64_t limit_, spent_ = 0;
};

}  // namespace tilework
