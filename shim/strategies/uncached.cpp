#include "shim/strategies/uncached.h"

#include <sys/uio.h>

#include <algorithm>
#include <utility>

#include "shim/base/sys.h"
#include "shim/files/residency.h"
#include "shim/strategies/advice.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {

using abi::Reason;

bool UncachedReader::Loan::borrow(int fd, uint64_t begin, uint64_t end) {
  const uint64_t page = sys::page_size();
  begin = round_down(begin, page);
  end = std::min(round_up(end, page), begin + kPages * page);
  was_cached_ = {};
  const bool seen = for_each_cached_run(fd, begin, end, [&](uint64_t from, uint64_t to) {
    for (uint64_t i = (from - begin) / page; i < (to - begin) / page; ++i)
      was_cached_[i / 64] |= 1ULL << i % 64;
  });
  if (!seen) return false;
  begin_ = begin;
  end_ = end;
  advise_fetched(fd, POSIX_FADV_WILLNEED, kLongestFetch);
  return true;
}

void UncachedReader::Loan::give_back(int fd) {
  advise_fetched(fd, POSIX_FADV_DONTNEED, UINT64_MAX);
  end_ = begin_;
}

void UncachedReader::Loan::advise_fetched(int fd, int advice, uint64_t longest) const {
  const uint64_t page = sys::page_size();
  const auto is_fetched = [&](uint64_t offset) {
    const uint64_t i = (offset - begin_) / page;
    return offset < end_ && (was_cached_[i / 64] >> i % 64 & 1) == 0;
  };
  for (uint64_t from = begin_, to = 0; from < end_; from = std::max(to, from + page)) {
    for (to = from; is_fetched(to) && to - from < longest;) to += page;
    if (to > from) sys::call(SYS_fadvise64, fd, from, to - from, advice);
  }
}

bool UncachedReader::Loan::take_page(uint64_t offset) {
  if (!holds(offset)) return false;
  const uint64_t i = (offset - begin_) / sys::page_size();
  const uint64_t bit = uint64_t{1} << i % 64;
  return (std::exchange(was_cached_[i / 64], was_cached_[i / 64] | bit) & bit) == 0;
}

static void drop_page_before(int fd, uint64_t end) {
  if (end != 0) sys::call(SYS_fadvise64, fd, end - sys::page_size(), sys::page_size(), POSIX_FADV_DONTNEED);
}

void UncachedReader::Loans::leave(int fd) {
  // A page that is still on its way from the device cannot be dropped. Reading the last one waits for it.
  const Loan& furthest = next.holds(next.end() - 1) ? next : current;
  if (char last = 0;
      furthest.holds(furthest.end() - 1) && furthest.end() > round_up(expected, sys::page_size()))
    count_known_read(sys::call(SYS_pread64, fd, &last, 1, furthest.end() - 1));
  if (current.take_page(expected - 1)) {
    drop_page_before(fd, left.front());
    std::shift_left(left.begin(), left.end(), 1);
    left.back() = round_up(expected, sys::page_size());
  }
  current.give_back(fd);
  next.give_back(fd);
}

void UncachedReader::Loans::give_back(int fd) {
  leave(fd);
  for (uint64_t& end : left) drop_page_before(fd, std::exchange(end, 0));
}

Served UncachedReader::Loans::read(const Access& access, char* buffer, size_t length, uint64_t offset) {
  const int fd = access.fd;
  const bool sequential = offset == expected;
  if (!sequential && !current.holds(offset) && !next.holds(offset)) leave(fd);
  expected = offset + length;
  Served served;
  while (served.bytes < length && served.reason == Reason::none && !served.at_end) {
    const uint64_t at = offset + served.bytes;
    if (next.holds(at)) {
      current.give_back(fd);
      std::swap(current, next);
    } else if (!current.holds(at)) {
      current.give_back(fd);
      next.give_back(fd);
      if (!current.borrow(fd, at, expected)) return {served.bytes, Reason::busy};
    }
    const uint64_t horizon = sequential ? std::max(expected, access.file.size.load(kRelaxed)) : expected;
    if (current.end() < horizon && !next.holds(current.end())) next.borrow(fd, current.end(), horizon);
    const size_t wanted = std::min(expected, current.end()) - at;
    const Served piece = read_plainly(fd, buffer + served.bytes, wanted, at, Reason::none);
    served = {served.bytes + piece.bytes, piece.reason, piece.at_end};
  }
  if (served.bytes < length) give_back(fd);
  return served;
}

Served UncachedReader::read(const Access& access, char* buffer, size_t length, uint64_t offset) {
  if (way_.load(kRelaxed) == Way::look_first) {
    const auto shown = shows_cached_pages(access.file, access.fd);
    if (!shown) return {0, Reason::residency_hidden};
    if (*shown) access.binding.holds_resources = true;
    way_ = *shown ? Way::borrow : Way::ask_kernel;
  }
  if (way_.load(kRelaxed) == Way::ask_kernel) {
    constexpr int kDontCache = 0x80;  // RWF_DONTCACHE
    constexpr size_t kLongRead = 128 << 10;
    // Under `chunk`, the first pieces are short and the later ones long.
    if (std::max<uint64_t>(length, access.binding.rule.chunk) < kLongRead)
      return {0, Reason::residency_hidden};
    const iovec piece{buffer, length};
    const long result = count_known_read(sys::call(SYS_preadv2, access.fd, &piece, 1, offset, 0, kDontCache));
    return result != -EOPNOTSUPP ? served_by_kernel(result, length, Reason::none)
                                 : give_up(access, Reason::residency_hidden);
  }
  if (const Turnstile::Turn turn(turnstile_, access.entry); turn)
    return loans_.read(access, buffer, length, offset);
  Loans own;
  const Served served = own.read(access, buffer, length, offset);
  own.give_back(access.fd);
  return served;
}

void UncachedReader::give_back(const Entry& entry, int fd) {
  if (way_.load(kRelaxed) != Way::borrow) return;
  if (const Turnstile::Turn turn(turnstile_, entry); turn) loans_.give_back(fd);
}

}  // namespace readshim::shim
