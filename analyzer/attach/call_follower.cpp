#include "analyzer/attach/call_follower.h"

#include <sys/syscall.h>

#include <climits>

#include "analyzer/base/lists.h"

namespace readshim::outside {
namespace {

using abi::Op;

struct Followed {
  long number;
  std::optional<Op> op = {};  // nothing for one that only ends descriptors
  size_t descriptor = 0;      // among its arguments
  size_t length = 2;
};

constexpr auto kFollowed = std::to_array<Followed>({
    {SYS_read, Op::read},
    {SYS_pread64, Op::pread},
    {SYS_readv, Op::readv},
    {SYS_preadv, Op::preadv},
    {SYS_preadv2, Op::preadv},
    {SYS_sendfile, Op::sendfile, 1, 3},
    {SYS_copy_file_range, Op::copy_file_range, 0, 4},
    {SYS_splice, Op::splice, 0, 4},
    {SYS_lseek, Op::lseek},
    {SYS_fadvise64, Op::fadvise},
    {SYS_readahead, Op::readahead},
    {SYS_openat, Op::open},
    {SYS_close, Op::close},
    {SYS_close_range},
    {SYS_dup3},
    {SYS_execve},
    {SYS_execveat},
    {SYS_exit_group},
#ifdef __x86_64__
    {SYS_open, Op::open},
    {SYS_dup2},
#endif
});

Followed followed(long number) {
  const auto* found = std::ranges::find(kFollowed, number, &Followed::number);
  return found != kFollowed.end() ? *found : Followed{number};
}

}  // namespace

CallFollower::CallFollower(WatchedFamily& family, std::span<const pid_t> threads)
    : family_(family),
      events_(listen_to_calls(threads, map_to(kFollowed, &Followed::number),
                              std::bind_front(&CallFollower::receive, this))) {}

void CallFollower::finish(Attachment& attachment) {
  events_.reset();
  attachment.lost_events = missed_.lost_events;
  attachment.unnamed_reads = missed_.unnamed_reads;
  attachment.unnamed_bytes = missed_.unnamed_bytes;
  attachment.doubtful_reads = missed_.doubtful_reads;
  attachment.doubtful_bytes = missed_.doubtful_bytes;
}

void CallFollower::receive(std::span<const CallEvent> events, uint64_t until_ns) {
  if (events.empty() && waiting_.empty()) return;
  const std::scoped_lock lock(family_.mutex);
  for (const CallEvent& event : events) {
    if (event.kind == CallEvent::Kind::entry) enter(event);
    if (event.kind == CallEvent::Kind::exit) leave(event);
    if (event.kind != CallEvent::Kind::lost) continue;
    // Any descriptor may have been closed meanwhile, and any call ended.
    missed_.lost_events += event.arguments[0];
    for (const auto& [key, opened] : std::exchange(descriptors_, {})) opened->closed_ns = event.time_ns;
    begun_.clear();
  }
  for (; !waiting_.empty() && waiting_.front().opened->looked_until_ns < until_ns; waiting_.pop_front())
    write(waiting_.front());
  for (const auto& [pid, bytes] : std::exchange(explained_, {})) family_.of(pid).trace.explain(bytes);
}

std::shared_ptr<CallFollower::Opened> CallFollower::look_up(pid_t pid, int fd) {
  std::shared_ptr<Opened>& known = descriptors_[{pid, fd}];
  if (known) return known;
  known = std::make_shared<Opened>();
  const Descriptor descriptor{pid, fd};
  if (const std::optional<Inode> inode = descriptor.inode()) {
    known->was_found = true;
    known->file = family_.of(pid).names.of_data(descriptor, *inode);
    if (known->file) known->state = descriptor.state();
  }
  known->looked_until_ns = monotonic_ns();
  return known;
}

void CallFollower::close(pid_t pid, int first, int last, uint64_t time_ns) {
  for (auto at = descriptors_.lower_bound({pid, first});
       at != descriptors_.end() && at->first <= std::pair(pid, last); at = descriptors_.erase(at))
    at->second->closed_ns = time_ns;
}

void CallFollower::enter(const CallEvent& event) {
  const Syscall call{event.thread, event.number, event.arguments, false, event.time_ns};
  const Followed kind = followed(event.number);
  const int fd = call.integer(kind.descriptor);
  std::shared_ptr<Opened> opened;
  if (kind.op == Op::close) {
    if (const auto known = descriptors_.find({event.pid, fd}); known != descriptors_.end())
      opened = known->second;
    close(event.pid, fd, fd, event.time_ns);
  } else if (kind.op) {
    if (kind.op != Op::open) opened = look_up(event.pid, fd);
  } else if (event.number == SYS_execve || event.number == SYS_execveat || event.number == SYS_exit_group ||
             event.number == SYS_close_range) {
    return close(event.pid, 0, INT_MAX, event.time_ns);  // those that stay open are looked up again
  } else {
    return close(event.pid, call.integer(1), call.integer(1), event.time_ns);
  }
  begun_[event.thread] = {call, opened};
}

// A write moves the position too, and is not followed.
void CallFollower::follow_read(const Begun& begun, const CallEvent& exit, abi::Call& call) {
  const Syscall& made = begun.call;
  Opened& opened = *begun.opened;
  const Op op = call.kind.op;
  const Followed kind = followed(made.number);
  const bool is_copy = op >= Op::copy_file_range;
  const bool has_offset = is_copy ? made.arguments[kind.descriptor + 1] != 0
                                  : (op == Op::pread || op == Op::preadv) && made.arguments[3] != UINT64_MAX;
  // The lengths of a vector and the offset of a copy are in the process's memory.
  call.length = op == Op::readv || op == Op::preadv ? call.bytes() : made.arguments[kind.length];
  call.kind.argument = opened.state.is_direct ? 1 : 0;
  if (is_copy) call.kind.reason = abi::Reason::kernel_copy;
  if (op != Op::splice) explained_[exit.pid] += call.bytes();
  if (has_offset) {
    call.offset = is_copy ? abi::kUnknownOffset : static_cast<int64_t>(made.arguments[3]);
    return;
  }
  const bool is_read_only = (opened.state.flags & O_ACCMODE) == O_RDONLY;
  // The look found the position that the first read to end after it began at.
  if (exit.time_ns > opened.looked_until_ns && !std::exchange(opened.has_used_look, true) && is_read_only)
    opened.position = opened.state.position;
  call.offset = opened.position;
  opened.position = opened.position >= 0 && is_read_only
                        ? opened.position + static_cast<int64_t>(call.bytes())
                        : abi::kUnknownOffset;
}

void CallFollower::leave(const CallEvent& event) {
  const auto node = begun_.extract(event.thread);
  const auto result = static_cast<int64_t>(event.arguments[0]);
  constexpr int64_t kFirstRestart = -512;  // such a call is made again
  if (!node || node.mapped().call.number != event.number || result <= kFirstRestart) return;
  const Syscall& made = node.mapped().call;
  std::shared_ptr<Opened> opened = node.mapped().opened;
  const Op op = followed(event.number).op.value_or(Op::close);
  abi::Call call = op == Op::fadvise || op == Op::readahead
                       ? made.as(op, made.arguments[1], made.arguments[2])
                       : made.as(op);
  call.duration = event.time_ns - made.start;
  call.result = result;
  if (op == Op::open && result >= 0) {
    const auto fd = static_cast<int>(result);
    close(event.pid, fd, fd, event.time_ns);
    opened = look_up(event.pid, fd);
    call.detail = static_cast<uint32_t>(made.arguments[event.number == SYS_openat ? 2 : 1]);
    call.kind.argument = (call.detail & O_DIRECT) != 0 ? 1 : 0;
    opened->is_by_path = true;
  }
  if ((op == Op::open || op == Op::lseek) && result >= 0) {
    opened->position = op == Op::lseek ? result : 0;
    opened->has_used_look = true;
  }
  if (op == Op::fadvise) call.kind.argument = static_cast<uint8_t>(made.arguments[3]);
  if (abi::is_read(op)) {
    follow_read(node.mapped(), event, call);
  } else if (result < 0) {
    call.kind.reason = abi::Reason::failed;
  }
  if (opened) waiting_.push_back({event.pid, call, opened});
}

void CallFollower::write(const Waiting& waiting) {
  const Opened& opened = *waiting.opened;
  abi::Call call = waiting.call;
  if (opened.is_named()) {
    if (!opened.file) return;
    Watched& process = family_.of(waiting.pid);
    call.file = process.names.of_inherited(*opened.file)->fact.id;
    return process.log.add_later(call);
  }
  if (!abi::is_read(call.kind.op) || call.result < 0 || call.start < window_from_ns_) return;
  // Any other was most likely a socket.
  if (!opened.is_by_path && call.kind.op != Op::pread && call.kind.op != Op::preadv &&
      call.kind.op != Op::sendfile) {
    ++missed_.doubtful_reads;
    missed_.doubtful_bytes += call.bytes();
    return;
  }
  ++missed_.unnamed_reads;
  missed_.unnamed_bytes += call.bytes();
  call.offset = abi::kUnknownOffset;
  family_.of(waiting.pid).log.add_later(call);
}

}  // namespace readshim::outside
