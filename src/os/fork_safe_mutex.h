// A mutex that no child process finds locked: fork() first waits to hold every one of them.
#pragma once

#include <mutex>

namespace tilework {

// A thread that holds several must have locked them in the order of their construction, and must
// neither make nor destroy one meanwhile.
class ForkSafeMutex {
 public:
  ForkSafeMutex();
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;
  ~ForkSafeMutex();

  void lock() { mutex_.lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  [[gnu::constructor]] static void watch_for_fork();

  std::mutex mutex_;
  ForkSafeMutex *earlier_ = nullptr, *later_ = nullptr;
};

// For the process's few tables. A thread may take it while it holds any of the above, and takes no
// other while it holds this.
extern std::mutex innermost_mutex;

}  // namespace tilework
