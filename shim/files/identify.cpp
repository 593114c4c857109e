#include "shim/files/identify.h"

#include <sys/sysmacros.h>

#include "shim/abi/kernel.h"
#include "shim/abi/overlay.h"
#include "shim/base/hash.h"
#include "shim/files/mounts.h"
#include "shim/files/naming.h"

namespace readshim::shim {
namespace {

using abi::FileKind;
using abi::FileSystem;

// Older headers lack these two fields of struct statx.
struct DirectAlignment {
  uint32_t of_memory = 0;
  uint32_t of_offsets = 0;
};

FileKind kind_of(mode_t mode, const FileSystem* system) {
  if (S_ISREG(mode))
    return system->place == FileSystem::Place::nowhere ? FileKind::pseudo : FileKind::regular;
  if (S_ISBLK(mode)) return FileKind::block_device;
  return S_ISDIR(mode) ? FileKind::directory : FileKind::stream;
}

// Zeros if there is no real direct I/O. A guess that is too small is corrected at the first read.
DirectAlignment alignment_of(const struct statx& status, FileSystem::Direct direct) {
  constexpr DirectAlignment kGuess{4096, 4096};
  if (direct == FileSystem::Direct::ignored) return {};
  const bool must_report = direct == FileSystem::Direct::if_reported;
  if ((status.stx_mask & abi::kStatxDirectAlignment) == 0) return must_report ? DirectAlignment{} : kGuess;
  DirectAlignment reported;
  std::memcpy(static_cast<void*>(&reported), reinterpret_cast<const char*>(&status) + 0x98, sizeof reported);
  // ZFS reports its record size, which only writes need.
  return must_report && reported.of_offsets != 0 ? kGuess : reported;
}

}  // namespace

Identity identify(int fd, const Opening* opening, OpenFile& file) {
  struct statx status {};
  // Cached attributes do: a network file system need not be asked.
  if (sys::call(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID | abi::kStatxDirectAlignment, &status) != 0) {
    return Identity::closed;
  }
  file.mount.device = makedev(status.stx_dev_major, status.stx_dev_minor);
  if (S_ISREG(status.stx_mode)) file.mount = mount_of(fd, file.mount.device, status.stx_mnt_id);
  file.kind = kind_of(status.stx_mode, file.mount.system);
  if (file.kind == FileKind::stream && opening == nullptr) return Identity::stream;

  const long flags = opening != nullptr ? opening->flags : sys::call(SYS_fcntl, fd, F_GETFL);
  const long mode = (flags & O_PATH) != 0 ? O_ACCMODE : flags & O_ACCMODE;
  file.readable = mode == O_RDONLY || mode == O_RDWR;
  file.writable = mode == O_WRONLY || mode == O_RDWR;
  file.direct = (flags & O_DIRECT) != 0;
  file.opened_here = opening != nullptr;
  file.may_set_flags = opening != nullptr;
  file.unlinked = status.stx_nlink == 0;
  file.has_atomic_reads = abi::has_atomic_reads(*file.mount.system, status.stx_attributes_mask);
  file.size = status.stx_size;
  file.inode = status.stx_ino;
  file.inode_key = inode_key_of(file.mount.device, file.inode);
  file.birth_ns = abi::birth_of(status);
  file.as_opened = {status.stx_size, abi::nanoseconds_of(status.stx_mtime)};
  const DirectAlignment alignment = alignment_of(status, file.mount.system->direct);
  file.memory_alignment = alignment.of_memory;
  file.alignment = alignment.of_offsets;
  return file.kind == FileKind::stream ? Identity::stream : Identity::file;
}

uint64_t inode_key_of(uint64_t device, uint64_t inode) { return mix(mix(0, device), inode); }

bool is_same_inode(const OpenFile& file, int fd) {
  struct stat status {};
  return sys::call(SYS_fstat, fd, &status) == 0 && status.st_dev == file.mount.device &&
         status.st_ino == file.inode;
}

uint64_t refresh_size(OpenFile& file, int fd) {
  struct stat status {};
  if (sys::call(SYS_fstat, fd, &status) != 0) return 0;
  file.size.store(static_cast<uint64_t>(status.st_size), kRelaxed);
  record_size(file);
  return static_cast<uint64_t>(status.st_size);
}

}  // namespace readshim::shim
