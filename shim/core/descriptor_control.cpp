#include "shim/core/descriptor_control.h"

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

#include "shim/core/bindings.h"
#include "shim/core/changes.h"
#include "shim/core/closing.h"
#include "shim/core/locks.h"
#include "shim/core/logged_call.h"
#include "shim/core/numbers.h"
#include "shim/core/tracking.h"
#include "shim/files/copies.h"
#include "shim/files/sharing.h"

namespace readshim::shim {
namespace {

long set_flags(int fd, long flags, RealCall real) {
  const bool direct = (flags & O_DIRECT) != 0;
  const long result = real();
  if (result != 0 || (!direct && Descriptors::get(fd).file() == nullptr)) return result;
  const Entry entry;
  OpenFile* file = find_file(entry, fd);
  if (file == nullptr || (!direct && !file->direct)) return result;
  file->direct = direct;
  file->may_set_flags = true;
  release_file(*file);  // what the strategy set up was for the old flags
  reconsider(*file, fd);
  return result;
}

long get_flags(int fd, RealCall real) {
  long flags = real();
  with_known_file(fd, [&](const OpenFile& file) {
    if (flags >= 0 && file.direct && policy_needs.reads)
      flags |= O_DIRECT;  // a strategy may have taken it off
  });
  return flags;
}

}  // namespace

long handle_seek(int fd, int64_t offset, int whence, RealCall real) {
  if (!active()) return real();
  const Entry entry;
  OpenFile* file = find_file(entry, fd);
  if (file == nullptr || file->kind == abi::FileKind::directory) return real();
  LoggedCall call(abi::Op::lseek, 0, 0);
  call.detail = static_cast<uint32_t>(whence);
  const long result = call.run([&] {
    if (file->kind == abi::FileKind::regular)
      return sys::to_libc(file->position.seek(DescriptorPosition{*file, fd}, offset, whence));
    const long moved_to = real();
    if (moved_to != -1) file->position.moved_to(moved_to);
    return moved_to;
  });
  // The new position is the record's offset, and is not stored twice.
  call.offset = std::max<int64_t>(call.result, abi::kUnknownOffset);
  call.result = std::min<int64_t>(call.result, 0);
  call.log(entry, *file);
  return result;
}

long handle_fcntl(int fd, int command, long argument, RealCall real) {
  if (!active()) return real();
  switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
      return handle_dup_from(fd, static_cast<int>(argument), real);
    case F_SETFL:
      return set_flags(fd, argument, real);
    case F_GETFL:
      return get_flags(fd, real);
    case F_SETLEASE:
      return handle_lock(fd, LockKind::lease, real);
    case F_SETLK:
    case F_SETLKW:
      return handle_lock(fd, LockKind::posix, real);
    case F_GETLK:
    case F_OFD_GETLK:
      return handle_lock(fd, LockKind::query, real);
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
      return handle_lock(fd, LockKind::of_description, real);
    default:
      return real();
  }
}

long handle_ioctl(int fd, unsigned request, RealCall real) {
  constexpr unsigned kCloneFamily = 0x94;  // FICLONE and its relatives replace a file's content
  // The shim moves copies with the Lock held, and must not have to wait for the program's monitor.
  if (request == UFFDIO_REGISTER && active()) restore_mappings(kAllAddresses, abi::Reason::mapping_changed);
  if (request == FIONREAD) with_known_file(fd, [&](OpenFile& file) { hand_back_position(file, fd); });
  // Some requests return a new descriptor, and no list of them could be whole.
  return _IOC_TYPE(request) == kCloneFamily ? handle_write(fd, real) : handle_possible_descriptor(real);
}

}  // namespace readshim::shim
