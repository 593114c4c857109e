// Reads in flight through io_uring, for the only thread of a process.
//
// An ordinary ring finishes a read by interrupting the thread that started it, and the program would see
// EINTR from epoll_wait or sigtimedwait with no signal. A ring that defers that work (Linux 6.1) does it only
// when asked, and only its own thread may ask. Starting a kernel worker interrupts the thread too, so a read
// that would need one is refused. So does tearing the ring down: it is therefore registered with the thread,
// has no descriptor that could be closed, and lasts until exit or exec.
#pragma once

#include "shim/base/lock.h"
#include "shim/strategies/flight.h"

namespace readshim::shim::flight_ring {

// Call as the process starts, if the policy may need the ring.
void reserve_place();

// Reads the O_DIRECT descriptor `fd`.
Start start(const Lock& lock, Flight& flight, int fd);
// Reads the file behind the program's `fd` through a handle with no number, which `tag` names from then on.
Start start_unnumbered(const Lock& lock, Flight& flight, int fd, uint64_t tag);
void close_unnumbered(const Lock& lock, uint64_t tag);

// False if this thread cannot wait for it.
bool await(const SignalsHeld& held, const Flight& flight);

// No other thread could collect the reads or close the files, so this does, before a second one starts.
void empty();

}  // namespace readshim::shim::flight_ring
