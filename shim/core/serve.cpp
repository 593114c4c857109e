#include "shim/core/serve.h"

#include <algorithm>

#include "shim/base/clock.h"
#include "shim/base/pointers.h"
#include "shim/base/settings.h"
#include "shim/base/sys.h"
#include "shim/core/guard.h"
#include "shim/files/change_time.h"
#include "shim/files/sharing.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {
namespace {

using abi::Reason;

// The kernel refuses a misaligned read of a descriptor that has O_DIRECT.
bool is_misaligned(const Access& access, uint64_t size_bits, uint64_t address_bits = 0) {
  const OpenFile& file = access.file;
  return rarely(file.direct.load(kRelaxed)) && !access.binding.needs.misaligned_reads &&
         file.alignment != 0 &&
         (size_bits % file.alignment != 0 || address_bits % file.memory_alignment != 0);
}

bool is_ordinary(const Access& access, const ReadRequest& request) {
  if (request.has_flags || request.count <= 0 || request.count > IOV_MAX) return false;
  if (request.is_vector() && !Pointers().can_read(request.pieces, request.count * sizeof(iovec)))
    return false;
  uint64_t address_bits = 0;
  auto size_bits = static_cast<uint64_t>(request.offset);
  for (const iovec& piece : std::span(request.pieces, request.count)) {
    if (piece.iov_len != 0 && !is_plain_buffer(piece.iov_base, piece.iov_len)) return false;
    address_bits |= reinterpret_cast<uint64_t>(piece.iov_base);
    size_bits |= piece.iov_len;
  }
  return request.length() - 1 < kLongestRead && static_cast<uint64_t>(request.offset) >> 62 == 0 &&
         !is_misaligned(access, size_bits, address_bits);
}

// What the strategy leaves of a piece is read by pread.
[[gnu::always_inline]] inline Outcome serve_at(const Access& access, const iovec* pieces, uint64_t offset,
                                               uint64_t length) {
  Outcome outcome{Reason::none, true, static_cast<int64_t>(offset)};
  uint64_t done = 0;
  for (const iovec* piece = pieces; done < length; ++piece) {
    auto* buffer = static_cast<char*>(piece->iov_base);
    const size_t wanted = std::min<uint64_t>(piece->iov_len, length - done);
    if (wanted == 0) continue;
    const Served served = access.binding.read(access, buffer, wanted, offset + done);
    outcome.rewritten += served.bytes;
    if (served.reason != Reason::none) outcome.reason = served.reason;
    done += served.bytes;
    if (served.bytes == wanted) [[likely]] {
      continue;
    }
    if (served.at_end) break;
    const long rest = count_known_read(
        sys::call(SYS_pread64, access.fd, buffer + served.bytes, wanted - served.bytes, offset + done));
    if (rest < 0 && done == 0) return {outcome.reason, true, outcome.offset, rest};
    done += static_cast<uint64_t>(std::max(rest, 0L));
    if (served.bytes + rest != wanted) break;
  }
  outcome.result = static_cast<int64_t>(done);
  return outcome;
}

// A strategy may take several system calls for one read, and a write could come between them.
[[gnu::noinline]] Outcome serve_atomically(const Access& access, const ReadRequest& request, uint64_t offset,
                                           uint64_t length) {
  if (request.count == 1 && length <= kNeverSplit && !access.binding.rule.nocache)
    return serve_at(access, request.pieces, offset, length);
  const ChangeTime before = ChangeTime::of(access.fd);
  const Outcome outcome = before ? serve_at(access, request.pieces, offset, length) : Outcome{};
  return before && before.still_holds(access.fd) ? outcome : Outcome{Reason::may_race};
}

[[gnu::always_inline]] inline Outcome serve_range(const Access& access, const ReadRequest& request,
                                                  uint64_t offset, uint64_t length) {
  return rarely(access.file.needs_atomic_reads(access.binding.rule))
             ? serve_atomically(access, request, offset, length)
             : serve_at(access, request.pieces, offset, length);
}

// libc's coarse clock is nearly free, but another library may fake it, so the kernel has the last word.
[[gnu::noinline]] bool is_out_of_time() {
  timespec now{};
  real_clock_gettime()(CLOCK_REALTIME_COARSE, &now);
  return to_nanoseconds(now) > settings.until_ns && nanoseconds(CLOCK_REALTIME) > settings.until_ns;
}

}  // namespace

Outcome serve(Access access, ReadRequest request) {
  if (rarely(settings.until_ns != 0) && is_out_of_time()) return {Reason::out_of_time};
  if (rarely(refusal_to_keep_state(access.binding.rule) != Reason::none)) {
    if (const Reason refusal = require_guard(access.binding.rule); refusal != Reason::none) return {refusal};
  }
  if (!is_ordinary(access, request)) return {Reason::unusual_request};
  if (request.cancellable) test_cancel();
  if (request.has_offset)
    return serve_range(access, request, static_cast<uint64_t>(request.offset), request.length());
  Position& position = access.file.position;
  const DescriptorPosition kernel{access.file, access.fd};
  const Position::Turn turn = position.begin_read(kernel, request.length());
  if (turn.way == Position::Turn::Way::refused) return {turn.refusal};
  const auto offset = static_cast<uint64_t>(turn.offset);
  const Outcome outcome = is_misaligned(access, offset | turn.length)
                              ? Outcome{Reason::unusual_request}
                              : serve_range(access, request, offset, turn.length);
  return position.finish_read(kernel, turn, std::max<int64_t>(outcome.result, 0))
             ? outcome
             : Outcome{Reason::shared_position};
}

}  // namespace readshim::shim
