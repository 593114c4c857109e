// Changing a device's read-ahead. The setting is the whole machine's, so it is put back however readshim
// ends.
//
// A guardian process waits for a pipe from readshim to close, and then writes the old value. It has a session
// and a name of its own, so that what kills readshim does not reach it. A note in /run serves as a lock
// against a second readshim, which would take our value for the old one, and lets the next readshim put the
// value back if the guardian was killed too.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <set>

#include "analyzer/base/file.h"

namespace readshim {

// The file in /sys that has the read-ahead of this path's device. Throws Error if there is none.
std::string read_ahead_setting_of(const std::string& path);
// Throws Error unless this user could change one.
void require_right_to_read_ahead();

class ReadAhead {
 public:
  // `say` is told once of each device that is changed.
  explicit ReadAhead(std::function<void(const std::string&)> say) : say_(std::move(say)) {}

  // Files take the value when they are opened. With no `bytes`, the old one is put back. Throws Error.
  void set(const std::set<std::string>& settings, std::optional<uint64_t> bytes);

 private:
  class Guarded {
   public:
    explicit Guarded(const std::string& setting);
    ~Guarded();
    Guarded(const Guarded&) = delete;
    Guarded& operator=(const Guarded&) = delete;

    bool set(uint64_t kib) const;
    uint64_t old_kib() const { return old_kib_; }

   private:
    void start_guardian();

    std::string setting_;
    File value_;
    File note_;
    uint64_t old_kib_ = 0;
    File lifeline_;
    pid_t guardian_ = 0;
  };

  std::function<void(const std::string&)> say_;
  std::map<std::string, Guarded> guarded_;
};

}  // namespace readshim
