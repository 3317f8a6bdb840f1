// Lets Ctrl-C, or any signal whose Python handler raises, stop a run that has released the GIL.
#pragma once

namespace native {

// Call it before each run.
void watch_for_signals();

// The run's callback, without the GIL. If it returns 1, the handler's exception is set.
int signal_has_raised(void* context);

}  // namespace native
