#include "shim/core/tracking.h"

#include "shim/base/pointers.h"
#include "shim/core/bindings.h"
#include "shim/core/changes.h"
#include "shim/core/logged_call.h"
#include "shim/core/numbers.h"
#include "shim/core/standby.h"
#include "shim/files/naming.h"
#include "shim/files/sharing.h"
#include "shim/strategies/advice.h"

namespace readshim::shim {
namespace {

// False when memory runs out.
bool apply_rule(const Entry& entry, OpenFile& file, int fd, const Opening* opening) {
  if (!bind(file, fd, name_file(entry, fd, opening, file))) return false;
  file.descriptors = 1;
  if (advise_descriptor(file, fd, advice_for(file))) log_advice(entry, file.id, advice_for(file));
  return true;
}

void forget_if_replaced(Slot known, int fd) {
  if (known.file() != nullptr && !is_same_inode(*known.file(), fd) &&
      Descriptors::replace(fd, known, Slot::unknown()))
    release_descriptor(*known.file());
}

bool shows_positions(const Opening& opening) {
  const std::string_view path = policy_needs.reads && opening.path != nullptr ? opening.path : "";
  return abi::has_prefix(path, "/proc/") && path.find("/fdinfo") != std::string_view::npos;
}

void log_failed_open(LoggedCall& call, Opening opening) {
  // The kernel may refuse the flags, or a path with no end, without having read it all.
  if (errno != ENOENT && !Pointers().can_read_string(opening.path)) opening.path = nullptr;
  if (const Entry entry; entry) call.log(entry, name_missing_file(entry, opening));
}

}  // namespace

void release_descriptor(OpenFile& file) {
  if (--file.descriptors > 0) return;
  release_file(file);
  discard_file(file);
}

void install(int fd, Slot slot) {
  if (OpenFile* stale = Descriptors::exchange(fd, slot).file()) release_descriptor(*stale);
}

void forget_if_replaced(int fd) {
  if (!active() || Descriptors::get(fd).file() == nullptr) return;
  if (const Entry entry; entry) forget_if_replaced(Descriptors::pin(entry, fd), fd);
}

OpenFile* learn_file(const Entry& entry, int fd) {
  if (policy_needs.takes_files()) forget_if_replaced(Descriptors::pin(entry, fd), fd);
  const Slot before = Descriptors::get(fd);
  if (!before.is_unknown() || OwnFds::holds(fd)) return Descriptors::pin(entry, fd).file();
  OpenFile* file = make_open_file();
  if (file == nullptr) return nullptr;
  const Identity identity = identify(fd, nullptr, *file);
  const bool is_file = identity == Identity::file && apply_rule(entry, *file, fd, nullptr);
  if (identity == Identity::stream) Descriptors::replace(fd, before, Slot::stream());
  if (!is_file || !Descriptors::replace(fd, before, Slot(file))) discard_file(*file);
  return Descriptors::pin(entry, fd).file();
}

long handle_open(Opening opening, RealCall real) {
  if (!active()) return real();
  look_after_standby();
  if ((opening.flags & O_TRUNC) != 0) before_truncating(opening.folder_fd, opening.path);
  const uint64_t epoch = Sharing::epoch_for_open();
  LoggedCall call(abi::Op::open);
  call.detail = static_cast<uint32_t>(opening.flags);
  call.kind.argument = (opening.flags & O_DIRECT) != 0 ? 1 : 0;
  const auto fd = static_cast<int>(call.run([&] { return with_a_free_number(real); }));
  if (!active()) return fd;
  if (fd < 0) {
    if (settings.logging()) log_failed_open(call, opening);
    return fd;
  }
  OwnFds::note_program_fd(fd);
  if (rarely(shows_positions(opening))) Sharing::hand_back_all();
  const Entry entry;
  OpenFile* file = entry ? make_open_file() : nullptr;
  const Identity identity = file != nullptr ? identify(fd, &opening, *file) : Identity::closed;
  const bool is_bound = identity != Identity::closed && apply_rule(entry, *file, fd, &opening);
  if (is_bound) {
    // If a write that we missed went to a position that we held back, it would damage the file.
    const bool may_hold = !file->writable && !file->current_binding().rule.kernel_offset;
    file->position.start_at_zero(epoch,
                                 may_hold ? Position::Custody::may_hold : Position::Custody::kernel_keeps);
    if ((opening.flags & O_TRUNC) != 0) note_change(file->inode_key);
    call.log(entry, *file);
  }
  if (is_bound && identity == Identity::file) {
    install(fd, Slot(file));
    return fd;
  }
  if (file != nullptr) discard_file(*file);
  install(fd, identity == Identity::stream ? Slot::stream() : Slot::unknown());
  return fd;
}

}  // namespace readshim::shim
