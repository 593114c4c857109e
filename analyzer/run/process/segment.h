// Memory that the launcher shares with all of a run's processes: a System V segment, which ends with its last
// user.
#pragma once

#include <sys/shm.h>

#include <cstring>

#include "analyzer/base/error.h"
#include "analyzer/run/process/user.h"

namespace readshim {

template <class Shared>
class Segment {
 public:
  // Throws Error, which names the option that needs it.
  Segment(const std::optional<User>& user, const char* option)
      : id_(shmget(IPC_PRIVATE, sizeof(Shared), 0600)) {
    void* memory = shmat(id_, nullptr, 0);
    if (reinterpret_cast<intptr_t>(memory) == -1)
      fail("{0} needs System V shared memory, and cannot have any: {1}; leave out {0}", option,
           describe_errno());
    if (shmid_ds status{}; user && shmctl(id_, IPC_STAT, &status) == 0) {
      status.shm_perm.uid = user->id;
      shmctl(id_, IPC_SET, &status);
    }
    shmctl(id_, IPC_RMID, nullptr);  // Linux keeps it, and lets others attach, until its last user has gone
    shared_ = static_cast<Shared*>(memory);
    std::memset(memory, 0, sizeof(Shared));  // so that its pages are charged to us
    shared_->magic = Shared::kMagic;
  }
  ~Segment() { shmdt(shared_); }
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;

  int id() const { return id_; }
  Shared* operator->() const { return shared_; }

 private:
  int id_;
  Shared* shared_;
};

}  // namespace readshim
