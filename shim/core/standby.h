// A process on standby: its doorbell, and the start and end of a session. See abi/doorbell.h.
//
// Between sessions a read goes straight to libc. But the shim still follows descriptors, locks, signal
// handlers and seccomp filters, since a later policy must know of them and could not find them out then.
//
// The shim has no thread and sends no signal, so a session begins and ends inside a call of the program's,
// while other threads may be in the midst of theirs. Nothing that those could be using is unmapped: the trace
// and the switchboard are replaced by blank memory at the same addresses, and a policy is never freed.
#pragma once

#include "shim/abi/doorbell.h"
#include "shim/base/atomics.h"
#include "shim/base/fork.h"

namespace readshim::shim {

// Null unless the process is on standby.
inline READSHIM_INHERITED abi::Doorbell* doorbell = nullptr;
// Between sessions, the last serial number that was answered. During one, a number that none has.
inline READSHIM_INHERITED std::atomic<uint64_t> idle_serial{0};

// Both are for the start of the process. The second is false if there is no memory for it.
void prepare_for_any_policy();
bool start_standby();
// Begins or ends a session, if that is due. Returns whether there is none now.
bool attend_to_controller();

// Call it once active() has held, and with no Entry.
[[gnu::always_inline]] inline bool stands_by() {
  return rarely(doorbell != nullptr) &&
         (usually(doorbell->serial.load(kRelaxed) == idle_serial.load(kAcquire)) || attend_to_controller());
}

// The same for calls that are made in any case. It also replaces a doorbell that the program has crowded out.
void check_doorbell();
inline void look_after_standby() {
  if (rarely(doorbell != nullptr)) check_doorbell();
}

// A child in a session shares memory with its parent, which it must not keep once it has given up its rights.
void before_changing_user();

// For the time of a read in a session, which the controller ranks by.
uint64_t ticks_in_nanoseconds(uint64_t ticks);

}  // namespace readshim::shim
