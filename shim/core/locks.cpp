#include "shim/core/locks.h"

#include "shim/core/bindings.h"
#include "shim/core/tracking.h"
#include "shim/files/inode_notes.h"
#include "shim/files/sharing.h"

namespace readshim::shim {
namespace {

// A POSIX lock belongs to the process and the inode, so every open file of that inode must hear of the first.
void before_posix_lock(const OpenFile& file) {
  InodeNotes& notes = notes_of(file);
  if (notes.locked) return;
  const Lock lock;
  const Entry entry;
  if (!entry) return;
  Descriptors::for_each(0, INT_MAX, [&](int fd) {
    const OpenFile* other = Descriptors::pin(entry, fd).file();
    if (other != nullptr && &notes_of(*other) == &notes)
      other->for_each_binding([&](Binding& binding) { binding.before_posix_lock(lock); });
  });
  notes.locked = true;
}

// A lease is refused while the file is open a second time, and broken when it is opened again.
void before_lease(OpenFile& file) {
  const Lock lock;
  file.leased = true;
  release_file(file);
}

}  // namespace

long handle_lock(int fd, LockKind kind, RealCall real) {
  if (!active() || !policy_needs.takes_files()) return real();
  with_known_file(fd, [&](OpenFile& file) { hand_back_position(file, fd); });  // the range may start at it
  if (kind == LockKind::of_description) {
    const Entry entry;
    OpenFile* file = find_file(entry, fd);
    if (file != nullptr && !file->locked.exchange(true) && closes_may_be_unseen) release_file(*file);
  } else if (kind != LockKind::query && policy_needs.locks) {
    const Entry entry;
    if (OpenFile* file = find_file(entry, fd))
      kind == LockKind::posix ? before_posix_lock(*file) : before_lease(*file);
  }
  const long result = real();
  if (policy_needs.changes) ++general_changes;
  return result;
}

}  // namespace readshim::shim
