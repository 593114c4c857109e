#include "shim/core/reads.h"

#include <pthread.h>

#include <algorithm>

#include "shim/base/clock.h"
#include "shim/base/settings.h"
#include "shim/base/sys.h"
#include "shim/core/file_control.h"
#include "shim/core/tracking.h"
#include "shim/files/position.h"
#include "shim/strategies/strategy.h"
#include "shim/trace/call_log.h"
#include "shim/trace/stacks.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {
namespace {

using abi::Reason;

constexpr uint64_t kLongestRead = 0x7fff0000;  // the kernel shortens longer ones

uint64_t length_of(const ReadRequest& request) {
  uint64_t length = 0;
  for (int i = 0; i < request.count; ++i) length += request.pieces[i].iov_len;
  return length;
}

bool must_be_aligned(const OpenFile& file) {
  return file.direct.load(kRelaxed) && file.strategy != abi::StrategyId::buffered && file.alignment != 0;
}

// Whatever the kernel might refuse, it is left to refuse.
bool is_ordinary(const OpenFile& file, const ReadRequest& request) {
  if (request.has_flags || request.pieces == nullptr || request.count <= 0 || request.count > IOV_MAX)
    return false;
  uint64_t length = 0;
  uint64_t address_bits = 0;
  auto size_bits = static_cast<uint64_t>(request.offset);
  for (const iovec& piece : std::span(request.pieces, request.count)) {
    if ((piece.iov_base == nullptr && piece.iov_len != 0) || piece.iov_len > kLongestRead) return false;
    length += piece.iov_len;
    address_bits |= reinterpret_cast<uint64_t>(piece.iov_base);
    size_bits |= piece.iov_len;
  }
  if (length == 0 || length > kLongestRead || static_cast<uint64_t>(request.offset) >> 62 != 0) return false;
  return !must_be_aligned(file) ||
         (address_bits % file.memory_alignment == 0 && size_bits % file.alignment == 0);
}

// Reads what the strategy left of one piece, and returns how much, or -errno.
[[gnu::noinline]] long read_rest(const Access& access, char* buffer, size_t length, uint64_t offset) {
  return explain_read(sys::call(SYS_pread64, access.fd, buffer, length, offset));
}

// Serves up to `length` bytes from `offset`, and fills in the outcome.
[[gnu::always_inline]] inline void serve_at(const Access& access, const ReadRequest& request, uint64_t offset,
                                            uint64_t length, abi::Call& call) {
  uint64_t done = 0;
  call.offset = static_cast<int64_t>(offset);
  call.rewritten = 0;
  call.kind.reason = Reason::none;
  for (const iovec* piece = request.pieces; done < length; ++piece) {
    auto* buffer = static_cast<char*>(piece->iov_base);
    const size_t wanted = std::min<uint64_t>(piece->iov_len, length - done);
    if (wanted == 0) continue;
    const Served served = strategy_of(access.file).read(access, buffer, wanted, offset + done);
    call.rewritten += served.bytes;
    if (served.reason != Reason::none) call.kind.reason = served.reason;
    done += served.bytes;
    if (served.bytes == wanted) [[likely]] {
      continue;
    }
    const long rest =
        served.at_end ? 0 : read_rest(access, buffer + served.bytes, wanted - served.bytes, offset + done);
    if (rest < 0 && done == 0) {
      call.result = rest;
      return;
    }
    done += static_cast<uint64_t>(std::max(rest, 0L));
    if (served.bytes + rest != wanted) break;
  }
  call.result = static_cast<int64_t>(done);
}

bool is_misaligned(const OpenFile& file, uint64_t value) {
  return must_be_aligned(file) && value % file.alignment != 0;
}

// Each byte goes to one reader: the copy counts only if the position did not move under it.
bool serve_at_position(const Access& access, const ReadRequest& request, abi::Call& call) {
  OpenFile& file = access.file;
  while (true) {
    int64_t at = file.position.held.load(kAcquire);
    if (at < 0) at = take_position(file, access.fd);
    if (at < 0) break;
    call.kind.reason = Reason::unusual_request;
    if (is_misaligned(file, static_cast<uint64_t>(at)) || at >> 62 != 0) return false;
    serve_at(access, request, static_cast<uint64_t>(at), call.length, call);
    if (file.position.held.compare_exchange_strong(at, at + static_cast<int64_t>(call.bytes()))) return true;
  }
  const Claim claim = claim_range(file, access.fd, call.length);
  call.kind.reason = claim.refusal;
  call.rewritten = 0;
  if (claim.refusal != Reason::none) return false;
  const bool fit = !is_misaligned(file, claim.offset | claim.length);
  if (fit) serve_at(access, request, claim.offset, claim.length, call);
  if (!fit) call.kind.reason = Reason::unusual_request;
  settle_claim(file, access.fd, claim, fit ? call.bytes() : 0);
  return fit;
}

// Returns false, with a reason, if the real call is still to be made.
[[gnu::always_inline]] inline bool serve(const Access& access, const ReadRequest& request, abi::Call& call) {
  if (!is_ordinary(access.file, request)) {
    call.kind.reason = Reason::unusual_request;
    return false;
  }
  if (request.cancellable) pthread_testcancel();
  call.length = length_of(request);
  if (!request.has_offset) return serve_at_position(access, request, call);
  serve_at(access, request, static_cast<uint64_t>(request.offset), call.length, call);
  return true;
}

// Finds where a real read at the file position began, if anyone wants to know.
void locate(const Access& access, abi::Call& call) {
  if (settings.logging() || is_private(access.file.position)) {
    call.offset = offset_of_real_read(access.file, access.fd, call.bytes());
  } else {
    call.offset = abi::kUnknownOffset;
    access.file.position.kernel.store(Position::kUnknown, kRelaxed);
  }
}

// A read past the known end is how we learn that a file has grown.
[[gnu::always_inline]] inline void finish(const Access& access, abi::Call& call) {
  OpenFile& file = access.file;
  const uint64_t end = static_cast<uint64_t>(call.offset) + call.bytes();
  if (end > file.size.load(kRelaxed) && call.result > 0 && call.offset >= 0 &&
      file.kind == abi::FileKind::regular && file.strategy != abi::StrategyId::native) [[unlikely]] {
    refresh_size(file, access.fd);
    if (file.standing == Reason::too_small) choose_standing(file, access.fd);
  }
  if (!settings.logging()) return;
  call.kind.strategy = file.strategy;
  call.kind.argument = file.direct.load(kRelaxed) ? 1 : 0;
  call.file = file.id;
  // Not in the child of a signal handler that forked during the call: the lane is the parent's.
  if (still_active() || (active() && thread_lane != nullptr)) log_call(access.entry, call);
}

[[gnu::always_inline]] inline void begin(const Entry& entry, abi::Op op, abi::Call& call) {
  call.kind.op = op;
  if (settings.stacks) call.stack = capture_stack(entry);
  if (settings.logging()) call.start = ticks();
}

[[gnu::always_inline]] inline void stop_clock(abi::Call& call) {
  if (settings.logging()) call.duration = ticks() - call.start;
}

}  // namespace

long handle_read(const ReadRequest& request, RealCall real) {
  if (!active()) return real();
  Entry entry;
  OpenFile* file = find_file(entry, request.fd);
  if (file == nullptr) {
    entry.leave();
    if (OwnFds::holds(request.fd)) return sys::to_libc(-EBADF);
    const long result = real();
    return active() ? explain_read(result) : result;
  }
  const Access access{entry, *file, request.fd};
  abi::Call call;
  begin(entry, request.op, call);
  call.kind.reason = file->standing.load(kRelaxed);
  if (call.kind.reason == Reason::none && serve(access, request, call)) {
    stop_clock(call);
  } else {
    if (!request.has_offset) leave_position_to_kernel(*file, request.fd);
    call.result = sys::from_libc(real());
    stop_clock(call);
    explain_read(call.result);
    call.length = call.result >= 0 || request.op == abi::Op::read || request.op == abi::Op::pread
                      ? length_of(request)
                      : 0;
    call.offset = request.offset;
    if (!request.has_offset) locate(access, call);
    if (file->strategy == abi::StrategyId::native) call.kind.reason = Reason::none;
    call.rewritten = file->strategy != abi::StrategyId::native && call.kind.reason <= Reason::direct_removed
                         ? call.bytes()
                         : 0;
  }
  finish(access, call);
  return sys::to_libc(call.result);
}

long handle_kernel_copy(abi::Op op, int source, const int64_t* offset, int destination, size_t length,
                        RealCall real) {
  if (!active()) return real();
  Entry entry;
  OpenFile* file = find_file(entry, source);
  abi::Call call;
  if (file != nullptr) {
    if (offset == nullptr) leave_position_to_kernel(*file, source);
    begin(entry, op, call);
  }
  call.result = sys::from_libc(real());
  stop_clock(call);
  if (op != abi::Op::splice) explain_read(call.result);  // the kernel does not count splice as reading
  if (file != nullptr) {
    const Access access{entry, *file, source};
    call.kind.reason = Reason::kernel_copy;
    call.length = length;
    call.offset = offset != nullptr && call.result >= 0 ? *offset - call.result : abi::kUnknownOffset;
    if (offset == nullptr) locate(access, call);
    finish(access, call);
  }
  entry.leave();
  note_write(destination);
  return sys::to_libc(call.result);
}

}  // namespace readshim::shim
