// Memory that the launcher shares with all of a run's processes.
//
// That is a System V segment, which ends with its last user. But only its owner and one more user can be let
// into one, so for a command that may change user it is a file in a SecretFolder.
#pragma once

#include "analyzer/run/process/secret_folder.h"
#include "analyzer/run/process/user.h"

namespace readshim {

class SharedMemory {
 public:
  // Throws Error, which names the option that needs it.
  SharedMemory(size_t size, const std::optional<User>& user, const char* option);
  ~SharedMemory();
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;

  // For the library: see shim/base/segment.h.
  const std::string& name() const { return name_; }

 protected:
  void* memory_ = nullptr;

 private:
  bool make_file();
  bool make_segment(const std::optional<User>& user);

  size_t size_;
  std::optional<SecretFolder> folder_;
  std::string name_;
};

template <class Shared>
class Segment : public SharedMemory {
 public:
  Segment(const std::optional<User>& user, const char* option) : SharedMemory(sizeof(Shared), user, option) {
    (*this)->magic = Shared::kMagic;
  }

  Shared* operator->() const { return static_cast<Shared*>(memory_); }
};

}  // namespace readshim
