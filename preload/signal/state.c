#include "signal/state.h"

struct process shim;
_Thread_local struct thread *this_thread;
