#include "shim/core/changes.h"

#include "shim/base/settings.h"
#include "shim/base/sys.h"
#include "shim/core/bindings.h"
#include "shim/core/standby.h"
#include "shim/core/tracking.h"
#include "shim/files/copies.h"
#include "shim/files/inode_notes.h"
#include "shim/files/touch.h"

namespace readshim::shim {

void note_change(uint64_t inode_key) {
  ++notes_of(inode_key).writes;
  restore_mappings_of(inode_key);
}

void note_write(int fd) {
  // A binding that keeps data starts afresh in each session, and positions are asked of the kernel.
  if (!active() || !policy_needs.takes_files() || stands_by()) return;
  const Slot slot = Descriptors::get(fd);
  if (slot.is_closing()) {  // stdio flushes a stream as it closes it
    ++general_changes;
    if (struct stat status{}; policy_needs.mappings && sys::call(SYS_fstat, fd, &status) == 0)
      note_change(inode_key_of(status.st_dev, status.st_ino));
  }
  if (slot.file() == nullptr && !(slot.is_unknown() && policy_needs.changes)) return;
  const Entry entry;
  if (OpenFile* file = find_file(entry, fd)) {
    if (file->writable) file->position.forget();
    if (policy_needs.changes && file->writable) note_change(file->inode_key);
  }
}

void before_write(int fd) {
  if (bytes_in_copies() != 0) note_write(fd);
}

void before_truncating(int folder_fd, const char* path) {
  if (struct stat status{}; settings.touch != abi::TouchMode::off && may_overlap_mapping(kAllAddresses) &&
                            sys::call(SYS_newfstatat, folder_fd, path, &status, 0) == 0)
    count_pages_of(Lock(), inode_key_of(status.st_dev, status.st_ino));
}

long handle_truncate(int fd, RealCall real) {
  if (!active()) return real();
  if (settings.touch != abi::TouchMode::off && may_overlap_mapping(kAllAddresses)) {
    const Entry entry;
    if (const OpenFile* file = find_file(entry, fd)) count_pages_of(Lock(), file->inode_key);
    if (fd < 0) count_pages(Lock(), kAllAddresses);
  }
  before_write(fd);
  const long result = real();
  if (fd < 0) ++general_changes;
  with_known_file(fd, [&](OpenFile& file) {
    if (!policy_needs.reads || file.kind != abi::FileKind::regular) return;
    refresh_size(file, fd);
    if (file.in_memory()) release_file(file);  // it may have holes now
    reconsider_size(file, fd);
  });
  note_write(fd);
  return result;
}

long handle_truncate(const char* path, RealCall real) {
  const auto note = [&] {
    if (struct stat status{};
        active() && policy_needs.mappings && sys::call(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0)
      note_change(inode_key_of(status.st_dev, status.st_ino));
  };
  note();
  const long result = handle_truncate(-1, real);
  if (result == 0) note();
  return result;
}

long handle_fallocate(int fd, int mode, RealCall real) {
  const bool only_reserves = (mode & ~FALLOC_FL_KEEP_SIZE) == 0;
  return only_reserves ? real() : handle_truncate(fd, real);
}

}  // namespace readshim::shim
