#include "os/fork_safe_mutex.h"

#include "os/process.h"

namespace tilework {
namespace {

// A list without a destructor, since a session may be destroyed after this file's statics.
std::mutex list_mutex;
ForkSafeMutex *first = nullptr, *last = nullptr;

}  // namespace

std::mutex innermost_mutex;

ForkSafeMutex::ForkSafeMutex() {
  const std::scoped_lock lock(list_mutex);
  earlier_ = last;
  (earlier_ != nullptr ? earlier_->later_ : first) = this;
  last = this;
}

ForkSafeMutex::~ForkSafeMutex() {
  const std::scoped_lock lock(list_mutex);
  (earlier_ != nullptr ? earlier_->later_ : first) = later_;
  (later_ != nullptr ? later_->earlier_ : last) = earlier_;
}

void ForkSafeMutex::watch_for_fork() {
  const auto lock_all = [] {
    list_mutex.lock();
    for (ForkSafeMutex* each = first; each != nullptr; each = each->later_) each->lock();
    innermost_mutex.lock();
  };
  const auto unlock_all = [] {
    innermost_mutex.unlock();
    for (ForkSafeMutex* each = first; each != nullptr; each = each->later_) each->unlock();
    list_mutex.unlock();
  };
  os::at_fork(lock_all, unlock_all, unlock_all);
}

}  // namespace tilework
