// The memory of a copy while it is being made. See files/copies.h.
#pragma once

#include "shim/base/sys.h"
#include "shim/core/mappings.h"

namespace readshim::shim {

inline constexpr uint64_t kHugePage = 2 << 20;

// A mapping of ours, until it is handed on.
class OwnMapping {
 public:
  explicit OwnMapping(uint64_t length, char* address = nullptr) : address_(address), length_(length) {}
  ~OwnMapping() {
    if (address_ != nullptr) sys::unmap(address_, length_);
  }
  OwnMapping(const OwnMapping&) = delete;
  OwnMapping& operator=(const OwnMapping&) = delete;

  bool map(int protection, int flags, int fd, uint64_t offset) {
    address_ = sys::map_apart(length_, protection, flags, fd, offset);
    return address_ != nullptr;
  }
  char* get() const { return address_; }
  void hand_on() { address_ = nullptr; }
  bool advise(int hint) const { return sys::call(SYS_madvise, address_, length_, hint) == 0; }
  bool protect(int protection) const { return sys::call(SYS_mprotect, address_, length_, protection) == 0; }

 private:
  char* address_;
  uint64_t length_;
};

// Plain memory, which can have huge pages; or two mappings of a file in memory, the original and the copy.
class CopyMemory {
 public:
  CopyMemory(Range range, const MapRequest& request)
      : range_(range), request_(request), copy_(length()), original_(length()) {}

  // Returns why it could not, or Reason::none. A child does not inherit the memory until
  // share_with_children().
  abi::Reason allocate();
  char* to_fill() const { return original() != nullptr ? original() : copy(); }
  // Once it has been filled.
  bool make_like_a_mapping() const;
  bool share_with_children() const;

  char* copy() const { return copy_.get(); }
  char* original() const { return original_.get(); }  // may be null
  void hand_on();

 private:
  uint64_t length() const { return range_.end - range_.begin; }
  abi::Reason allocate_with_original();

  Range range_;
  const MapRequest& request_;
  OwnMapping copy_;
  OwnMapping original_;
};

}  // namespace readshim::shim
