#include "shim/core/serve.h"

#include <pthread.h>

#include <algorithm>

#include "shim/base/sys.h"
#include "shim/files/position.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {
namespace {

using abi::Reason;

bool must_be_aligned(const OpenFile& file) {
  return file.direct.load(kRelaxed) && file.strategy != abi::StrategyId::buffered && file.alignment != 0;
}

bool is_misaligned(const OpenFile& file, uint64_t value) {
  return must_be_aligned(file) && value % file.alignment != 0;
}

// Whatever the kernel might refuse, it is left to refuse.
bool is_ordinary(const OpenFile& file, const ReadRequest& request) {
  if (request.has_flags || request.pieces == nullptr || request.count <= 0 || request.count > IOV_MAX)
    return false;
  uint64_t address_bits = 0;
  auto size_bits = static_cast<uint64_t>(request.offset);
  for (const iovec& piece : std::span(request.pieces, request.count)) {
    if ((piece.iov_base == nullptr && piece.iov_len != 0) || piece.iov_len > kLongestRead) return false;
    address_bits |= reinterpret_cast<uint64_t>(piece.iov_base);
    size_bits |= piece.iov_len;
  }
  if (request.length() - 1 >= kLongestRead || static_cast<uint64_t>(request.offset) >> 62 != 0) return false;
  return !must_be_aligned(file) ||
         (address_bits % file.memory_alignment == 0 && size_bits % file.alignment == 0);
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
    const Served served = strategy_of(access.file).read(access, buffer, wanted, offset + done);
    outcome.rewritten += served.bytes;
    if (served.reason != Reason::none) outcome.reason = served.reason;
    done += served.bytes;
    if (served.bytes == wanted) [[likely]] {
      continue;
    }
    if (served.at_end) break;
    const long rest = explain_read(
        sys::call(SYS_pread64, access.fd, buffer + served.bytes, wanted - served.bytes, offset + done));
    if (rest < 0 && done == 0) return {outcome.reason, true, outcome.offset, rest};
    done += static_cast<uint64_t>(std::max(rest, 0L));
    if (served.bytes + rest != wanted) break;
  }
  outcome.result = static_cast<int64_t>(done);
  return outcome;
}

[[gnu::noinline]] Outcome serve_at_kernel_position(const Access& access, const ReadRequest& request) {
  const Claim claim = claim_range(access.file, access.fd, request.length());
  if (claim.refusal != Reason::none) return {claim.refusal};
  const Outcome outcome = is_misaligned(access.file, claim.offset | claim.length)
                              ? Outcome{Reason::unusual_request}
                              : serve_at(access, request.pieces, claim.offset, claim.length);
  settle_claim(access.file, access.fd, claim, static_cast<uint64_t>(std::max<int64_t>(outcome.result, 0)));
  return outcome;
}

}  // namespace

Outcome serve(Access access, ReadRequest request) {
  OpenFile& file = access.file;
  if (!is_ordinary(file, request)) return {Reason::unusual_request};
  if (request.cancellable) pthread_testcancel();
  if (request.has_offset)
    return serve_at(access, request.pieces, static_cast<uint64_t>(request.offset), request.length());
  // Each byte goes to one reader: a copy counts only if the position did not move under it.
  while (true) {
    int64_t at = file.position.held.load(kAcquire);
    if (at < 0) at = take_position(file, access.fd);
    if (at < 0) return serve_at_kernel_position(access, request);
    if (is_misaligned(file, static_cast<uint64_t>(at)) || at >> 62 != 0) return {Reason::unusual_request};
    const Outcome outcome = serve_at(access, request.pieces, static_cast<uint64_t>(at), request.length());
    if (file.position.advance(at, std::max<int64_t>(outcome.result, 0))) return outcome;
  }
}

}  // namespace readshim::shim
