// The controller's end of one process's doorbell; see shim/abi/doorbell.h.
//
// We may be root and the process not. So the file is checked before it is opened, and nothing in it is used
// as a size or a path.
#pragma once

#include <memory>

#include "analyzer/base/file.h"
#include "shim/abi/doorbell.h"
#include "shim/abi/switchboard.h"

namespace readshim {

class Doorbell {
 public:
  // Null unless the process is on standby.
  static std::unique_ptr<Doorbell> of(pid_t pid);
  Doorbell(File file, std::string link);
  ~Doorbell();
  Doorbell(const Doorbell&) = delete;
  Doorbell& operator=(const Doorbell&) = delete;

  // Whether the process still has this one.
  bool is_held() const;
  bool is(const Doorbell& other) const { return inode_ == other.inode_; }
  // False if another controller has it.
  bool claim() const;
  // Whether it has been rung with this number, or was forked in that session.
  bool has_serial(uint64_t serial) const;
  // Gives it a switchboard, which keeps any earlier counts, and the request. False, with errno, if there is
  // no room for them.
  bool ring(uint64_t serial, const abi::Doorbell::Request& request, uint64_t order);
  abi::Doorbell::Answer answer_to(uint64_t serial) const;

  // Null until it has been rung.
  abi::Switchboard* switchboard() const { return board_; }

 private:
  File file_;
  std::string link_;
  std::pair<dev_t, ino_t> inode_;
  abi::Doorbell* bell_;
  abi::Switchboard* board_ = nullptr;
};

}  // namespace readshim
