#include "shim/core/escapes.h"

#include <cstring>

#include "shim/base/pointers.h"
#include "shim/core/numbers.h"
#include "shim/core/tracking.h"
#include "shim/files/inode_notes.h"
#include "shim/files/sharing.h"
#include "shim/strategies/view.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {
namespace {

// musl has 32 bits for each length in a message, and clears the rest before the kernel sees them.
size_t length_of(size_t field) { return static_cast<uint32_t>(field); }

// The message and its control data must be readable.
void for_each_descriptor(const msghdr& message, FunctionRef<void(int)> visit) {
  constexpr int kPidfd = 4;  // SCM_PIDFD
  const auto* control = static_cast<const char*>(message.msg_control);
  const size_t length = length_of(message.msg_controllen);
  for (size_t at = 0; control != nullptr && at + sizeof(cmsghdr) <= length;) {
    cmsghdr part{};
    std::memcpy(&part, control + at, sizeof part);
    part.cmsg_len = length_of(part.cmsg_len);
    if (part.cmsg_len < sizeof part || part.cmsg_len > length - at) return;
    const bool has_descriptors =
        part.cmsg_level == SOL_SOCKET && (part.cmsg_type == SCM_RIGHTS || part.cmsg_type == kPidfd);
    for (size_t next = CMSG_LEN(0); has_descriptors && next + sizeof(int) <= part.cmsg_len;
         next += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, control + at + next, sizeof fd);
      visit(fd);
    }
    at += CMSG_ALIGN(part.cmsg_len);
  }
}

// Returns false if the message cannot be read, which the kernel will find too.
bool before_sending(const msghdr* message, Pointers& pointers) {
  constexpr size_t kLongestControl = 1 << 20;  // the kernel refuses far less
  if (!pointers.can_read(message)) return false;
  const size_t length = length_of(message->msg_controllen);
  if (length == 0) return true;
  if (length > kLongestControl || !pointers.can_read(message->msg_control, length)) return false;
  for_each_descriptor(*message, [](int fd) {
    OwnFds::vacate(fd);
    before_descriptor_escapes(fd);
  });
  return true;
}

// A message can bring many descriptors at once, and those that find no free number are lost.
void before_receiving(int socket, const msghdr* message, size_t count) {
  constexpr size_t kMostInAMessage = 253;
  if (!OwnFds::are_within(count * kMostInAMessage) || !Pointers().can_read(message)) return;
  const size_t most = count * std::min(length_of(message->msg_controllen) / sizeof(int), kMostInAMessage);
  int domain = 0;
  socklen_t size = sizeof domain;
  if (OwnFds::are_within(most) &&
      sys::call(SYS_getsockopt, socket, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == AF_UNIX)
    OwnFds::make_way_for(most);
}

}  // namespace

void before_descriptor_escapes(int fd) {
  with_known_file(fd, [&](OpenFile& file) { share_position(file, fd); });
}

void before_asynchronous_io(abi::Gap kind) {
  if (!active()) return;
  note_gap(kind);
  any_file_written_unseen = true;
  if (kind != abi::kGapIoUring || closes_may_be_unseen.exchange(true)) return;
  Sharing::sees_all_reads = false;  // a ring can read at any file's position
  Sharing::hand_back_all();
  drop_all_views(abi::Reason::none);
}

long handle_send(const msghdr* message, RealCall real) {
  if (Pointers pointers; active()) before_sending(message, pointers);
  return real();
}

long handle_send(const mmsghdr* messages, unsigned count, RealCall real) {
  Pointers pointers;
  const auto* next = reinterpret_cast<const char*>(messages);
  for (unsigned i = 0; i < std::min<unsigned>(count, IOV_MAX) && active(); ++i, next += sizeof(mmsghdr)) {
    if (!before_sending(reinterpret_cast<const msghdr*>(next), pointers)) break;
  }
  return real();
}

long handle_receive(int socket, const msghdr* message, RealCall real) {
  if (active()) before_receiving(socket, message, 1);
  const long result = real();
  if (result >= 0) for_each_descriptor(*message, [](int fd) { note_new_descriptor(fd); });
  return result;
}

long handle_receive(int socket, const mmsghdr* messages, unsigned count, RealCall real) {
  if (active())
    before_receiving(socket, reinterpret_cast<const msghdr*>(messages), std::min<unsigned>(count, IOV_MAX));
  const long received = real();
  for (long i = 0; i < received; ++i)
    for_each_descriptor(messages[i].msg_hdr, [](int fd) { note_new_descriptor(fd); });
  return received;
}

}  // namespace readshim::shim
