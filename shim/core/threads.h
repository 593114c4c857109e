// The program's new threads, each of which must be armed before it runs any of the program's code.
#pragma once

#include <pthread.h>

#include <csignal>

#include "shim/base/function_ref.h"

namespace readshim::shim {

using ThreadFunction = void* (*)(void*);

void prepare_for_threads();

// real(function, argument) starts the thread, and returns 0 if it did.
int handle_new_thread(const pthread_attr_t* attributes, ThreadFunction function, void* argument,
                      FunctionRef<int(ThreadFunction, void*)> real);

// musl lets a thread have a stack of 2 KiB, which the shim's frames and a trap's would overflow. Returns the
// attributes, or the copy if it has put a larger size there.
const pthread_attr_t* with_room_for_the_shim(const pthread_attr_t* attributes, pthread_attr_t& copy);

// Call before anything for which libc may start a thread by itself. `notice` is how the program asked to be
// told of an event, or null.
void before_helper_thread(const sigevent* notice);

}  // namespace readshim::shim
