#include "os/process.h"

#include <dlfcn.h>
#include <pthread.h>

namespace tilework::os {

void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

const bool kMayJoinAtThreadExit = true;

void* find_function(const char* name) {
  void* const found = dlsym(RTLD_DEFAULT, name);
  if (found == nullptr) dlerror();  // the message is not the host's business
  return found;
}

}  // namespace tilework::os
