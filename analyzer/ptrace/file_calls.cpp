// Calls on descriptors. As under the library, those of the dynamic loader are not the program's.
//
// What a call points to is read once it has returned, when the kernel has brought those pages in. Earlier, we
// might wait for a page that only a traced thread can supply, through userfaultfd or FUSE, while it waits for
// us.
#include <sys/syscall.h>

#include "analyzer/ptrace/calls.h"

namespace readshim::outside {
namespace {

using abi::Op;

// The kernel's own errors for a call that a signal has interrupted. If it is made again, it stops again.
bool may_restart(int64_t result) { return result <= -512 && result >= -516; }

// `offset` is nothing for a read at the descriptor's position. `complete` fills in what the call points to.
Handling follow_read(Process& process, const Syscall& call, Op op, int fd, std::optional<uint64_t> offset,
                     uint64_t length, const std::function<void(abi::Call&, int64_t result)>& complete) {
  const Descriptor source{call.thread, fd};
  const std::optional<Inode> inode = process.inode_of(source);
  if (!inode) return {};  // if it succeeds all the same, its bytes show as unseen
  const bool kernel_counts_it = op != Op::splice;
  const FileNames::Name file = call.is_loaders ? nullptr : process.names.of_data(source, *inode);
  if (!file) {
    if (!kernel_counts_it) return {};
    return {
        [&process](int64_t result) { process.trace.explain(static_cast<uint64_t>(std::max(result, 0L))); }};
  }
  const Descriptor::State before = source.state();
  abi::Call read = call.as(op, offset.value_or(before.position), length);
  read.file = file->fact.id;
  read.kind.argument = before.is_direct ? 1 : 0;
  if (op >= Op::copy_file_range) read.kind.reason = abi::Reason::kernel_copy;
  const auto at_return = [=, &process](int64_t result) mutable {
    if (may_restart(result)) return;
    if (complete) complete(read, result);
    // A seek or a write in another thread may have come between our look and the read.
    if (!offset && result > 0 && source.state().position != read.offset + result)
      read.offset = abi::kUnknownOffset;
    process.log.add(read, result);
    if (kernel_counts_it && result > 0) process.trace.explain(static_cast<uint64_t>(result));
  };
  return {at_return, reads_at_position(call) && file->fact.kind == abi::FileKind::regular};
}

AtReturn log_at_return(Process& process, abi::Call call, const FileNames::Name& file) {
  if (!file) return {};
  call.file = file->fact.id;
  return [&process, call](int64_t result) { process.log.add(call, result); };
}

}  // namespace

Handling on_read(Process& process, const Syscall& call, Op op) {
  const auto& arguments = call.arguments;
  const auto add_up_vector = [call](abi::Call& read, int64_t result) {
    read.length = std::max<uint64_t>(vector_length(call.thread, call.arguments[1], call.arguments[2]),
                                     std::max(result, 0L));
  };
  return follow_read(process, call, op, call.integer(0),
                     reads_at_position(call) ? std::nullopt : std::optional(arguments[3]), arguments[2],
                     op == Op::readv || op == Op::preadv ? std::function(add_up_vector) : nullptr);
}

AtReturn on_kernel_copy(Process& process, const Syscall& call, Op op) {
  const size_t source = op == Op::sendfile ? 1 : 0;  // a pointer to its offset follows it
  const uint64_t pointer = call.arguments[source + 1];
  const auto find_offset = [pointer, thread = call.thread](abi::Call& read, int64_t result) {
    if (const auto end = pointer != 0 && result >= 0 ? read_value<int64_t>(thread, pointer) : std::nullopt)
      read.offset = *end - result;
  };
  return follow_read(process, call, op, call.integer(source),
                     pointer != 0 ? std::optional<uint64_t>(abi::kUnknownOffset) : std::nullopt,
                     call.arguments[op == Op::sendfile ? 3 : 4], find_offset)
      .at_return;
}

AtReturn on_open(Process& process, const Syscall& call) {
  if (call.is_loaders) return {};
  const size_t path = call.number == SYS_openat || call.number == SYS_openat2 ? 1 : 0;  // the flags follow it
  const Descriptor folder{call.thread, path == 1 ? call.integer(0) : AT_FDCWD};
  return [=, &process](int64_t result) {
    if (may_restart(result)) return;
    uint64_t flags = call.arguments[path + 1];
    if (call.number == SYS_openat2) flags = read_value<uint64_t>(call.thread, flags).value_or(0);
    abi::Call open = call.as(Op::open);
    open.detail = static_cast<uint32_t>(flags);
    open.kind.argument = (flags & O_DIRECT) != 0 ? 1 : 0;
    const std::string spelled = read_path(call.thread, call.arguments[path]);
    if (result < 0) {
      open.file = process.names.of_missing(folder, spelled)->fact.id;
    } else {
      const Descriptor opened{folder.thread, static_cast<int>(result)};
      const std::optional<Inode> inode = process.inode_of(opened);
      if (!inode) return;
      process.note_descriptor(opened.fd);
      // Which file it is cannot be asked beforehand: looking the path up may wait for a traced FUSE server.
      if ((flags & O_TRUNC) != 0) process.mappings.note_lost_pages(inode->device, inode->number);
      open.file =
          process.names.of_opened(opened, *inode, (flags & O_TMPFILE) != O_TMPFILE ? spelled : "")->fact.id;
    }
    process.log.add(open, result);
  };
}

AtReturn on_close(Process& process, const Syscall& call) {
  const auto inode = call.is_loaders ? std::nullopt : Descriptor{call.thread, call.integer(0)}.inode();
  if (!inode) return {};
  process.note_descriptor(call.integer(0));
  process.rings.close({call.thread, call.integer(0)});
  const FileNames::Name file = process.names.find(*inode);
  return file && file->fact.kind != abi::FileKind::stream ? log_at_return(process, call.as(Op::close), file)
                                                          : nullptr;
}

AtReturn on_file_hint(Process& process, const Syscall& call, Op op) {
  const Descriptor descriptor{call.thread, call.integer(0)};
  const std::optional<Inode> inode = process.inode_of(descriptor);
  if (!inode) return {};
  abi::Call hint = call.as(op, call.arguments[1], call.arguments[2]);
  if (op == Op::fadvise) hint.kind.argument = static_cast<uint8_t>(call.arguments[3]);
  return log_at_return(process, hint, process.names.of_data(descriptor, *inode));
}

}  // namespace readshim::outside
