// The shim's one lock. No read takes it in the steady state.
#pragma once

#include <cstdint>

namespace readshim::shim {

// Holds off asynchronous signals, so that no handler can re-enter this scope or long-jump out of it.
class SignalsHeld {
 public:
  SignalsHeld();
  ~SignalsHeld();
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;

 private:
  uint64_t previous_ = 0;
};

// Recursive. Never held across a call that can wait for the program, nor across fork: the child drops
// whatever it guards, so an allocator's fork handlers cannot deadlock with it.
class Lock {
 public:
  Lock();
  ~Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  static void reset_in_child();

 private:
  SignalsHeld signals_;
};

}  // namespace readshim::shim
