#include "analyzer/run/process/segment.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include <cstring>

#include "analyzer/base/error.h"
#include "analyzer/base/file.h"
#include "shim/abi/trace_format.h"

namespace readshim {

SharedMemory::SharedMemory(size_t size, const std::optional<User>& user, const char* option) : size_(size) {
  if (!(!user && may_change_user() && make_file()) && !make_segment(user))
    fail("{0} needs System V shared memory, and cannot have any: {1}; leave out {0}", option,
         describe_errno());
  std::memset(memory_, 0, size);  // so that its pages are charged to us
}

SharedMemory::~SharedMemory() { munmap(memory_, size_); }

bool SharedMemory::make_file() {
  if (!folder_.emplace(std::vector<std::filesystem::path>{"/dev/shm", "/tmp", "/var/tmp"})) return false;
  // With a trace's suffix, by which its mapping is known not to be the program's.
  name_ = folder_->path() / fmt::format("memory{}", abi::kTraceSuffix);
  const File file(name_, O_RDWR | O_CREAT | O_EXCL);
  if (fchmod(file.fd(), 0666) != 0 || posix_fallocate(file.fd(), 0, static_cast<off_t>(size_)) != 0)
    return false;
  memory_ = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd(), 0);
  return memory_ != MAP_FAILED;
}

bool SharedMemory::make_segment(const std::optional<User>& user) {
  const int id = shmget(IPC_PRIVATE, size_, 0600);
  if (id < 0) return false;
  name_ = std::to_string(id);
  memory_ = shmat(id, nullptr, 0);
  if (shmid_ds status{}; user && shmctl(id, IPC_STAT, &status) == 0) {
    status.shm_perm.uid = user->id;
    shmctl(id, IPC_SET, &status);
  }
  shmctl(id, IPC_RMID, nullptr);  // Linux keeps it, and lets others attach, until its last user has gone
  return memory_ != MAP_FAILED;
}

}  // namespace readshim
