// The program's new threads, each of which must be armed before it runs any of the program's code.
#pragma once

#include <pthread.h>

#include <csignal>

#include "shim/base/function_ref.h"

namespace readshim::shim {

using ThreadFunction = void* (*)(void*);

// Does nothing if it has been done, or while the process cannot have threads.
void prepare_for_threads();

// real(function, argument) starts the thread, and returns 0 if it did.
int handle_new_thread(const pthread_attr_t* attributes, ThreadFunction function, void* argument,
                      FunctionRef<int(ThreadFunction, void*)> real);

// Call before anything for which libc may start a thread by itself. `notice` is how the program asked to be
// told of an event, or null.
void before_helper_thread(const sigevent* notice);

}  // namespace readshim::shim
