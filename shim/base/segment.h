// Memory that the launcher shares with all of a run's processes.
#pragma once

#include <sys/shm.h>

#include <string_view>

#include "shim/abi/words.h"
#include "shim/base/sys.h"

namespace readshim::shim {

inline char* attach_file(const char* path, size_t size) {
  const Lock lock;
  const int fd = sys::open(lock, path, O_RDWR | O_NOFOLLOW);
  if (fd < 0) return nullptr;
  char* memory = sys::seek(fd, 0, SEEK_END) == static_cast<long>(size)
                     ? sys::map_apart(size, PROT_READ | PROT_WRITE, MAP_SHARED, fd)
                     : nullptr;
  sys::close(fd);
  return memory;
}

inline char* attach_system_v(std::string_view id, size_t size) {
  const auto number = abi::parse_size(id);
  shmid_ds status{};
  if (!number || sys::call(SYS_shmctl, *number, IPC_STAT, &status) != 0 || status.shm_segsz != size)
    return nullptr;
  const long address = sys::call(SYS_shmat, *number, nullptr, 0);
  return address < 0 ? nullptr : reinterpret_cast<char*>(address);
}

// `name` is the id of a System V segment or the path of a file, and has a null after it. Null unless that
// holds a Shared: in another IPC namespace the segment may be someone else's.
template <class Shared>
Shared* attach_segment(std::string_view name) {
  auto* memory =
      reinterpret_cast<Shared*>(abi::has_prefix(name, "/") ? attach_file(name.data(), sizeof(Shared))
                                                           : attach_system_v(name, sizeof(Shared)));
  if (memory == nullptr || memory->magic == Shared::kMagic) return memory;
  sys::unmap(memory, sizeof(Shared));
  return nullptr;
}

}  // namespace readshim::shim
