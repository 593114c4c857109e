// One piece of the memory that a program shares with its io_uring.
//
// Before Linux 6.10, no other process can read that memory through the program's address space. So the tracer
// maps the ring too. A mapping keeps a ring and its files open, so ours must go when the program's does.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>

#include "shim/abi/trace_format.h"

namespace readshim::outside {

class RingMemory {
 public:
  RingMemory() = default;
  // Memory that the program gave to the ring.
  explicit RingMemory(uint64_t address) : address_(address) {}
  // What the process has mapped of its descriptor, which leads to `inode`.
  RingMemory(pid_t process, int fd, uint64_t inode, uint64_t offset, uint64_t address, uint64_t length);

  explicit operator bool() const { return address_ != 0; }

  bool read(pid_t thread, uint64_t offset, void* buffer, size_t length) const;

  bool starts_in(abi::Extent range) const {
    return address_ != 0 && address_ >= range.begin && address_ < range.end;
  }
  void set_stays_in_parent(bool stays) { stays_in_parent_ = stays; }
  // What a child of fork has of it. Our mapping keeps the ring alive, so it must not outlast the program's.
  RingMemory inherited() const { return stays_in_parent_ ? RingMemory() : *this; }

 private:
  uint64_t address_ = 0;
  uint64_t length_ = 0;
  bool stays_in_parent_ = false;
  std::shared_ptr<void> ours_;
};

}  // namespace readshim::outside
