// The direct strategy: O_DIRECT at any offset, length and buffer, through a second handle on the file.
#include <algorithm>
#include <cstring>

#include "shim/base/sys.h"
#include "shim/files/mounts.h"
#include "shim/strategies/direct_handle.h"
#include "shim/strategies/read_ahead.h"

namespace readshim::shim {
namespace {

using abi::Reason;

constexpr uint64_t kLargestAlignment = 64 << 10;
// 1 MiB at any offset takes one read. Only the pages that are used cost memory.
constexpr uint64_t kBounceSize = (1 << 20) + kLargestAlignment;

// Empty when memory runs out.
std::span<char> bounce_buffer(Lane& lane) {
  if (lane.bounce.empty()) {
    const uint64_t size = sys::is_memory_limited() ? kNeverSplit + kLargestAlignment : kBounceSize;
    const auto memory = reinterpret_cast<uint64_t>(sys::allocate(size + kLargestAlignment));
    if (memory != 0) lane.bounce = {reinterpret_cast<char*>(round_up(memory, kLargestAlignment)), size};
  }
  return lane.bounce;
}

// How much may go straight into the caller's buffer. The device writes whole blocks, so at the end of the
// file it would overwrite bytes past those that the read returns.
size_t straight_length(const OpenFile& file, const char* buffer, size_t length, uint64_t offset) {
  // Before Linux 6.5, if another thread forks and then stores to a page that the device is filling, the page
  // is copied and the read lands in the child's. So with threads, only pages that the read has to itself will
  // do.
  const uint64_t unit = is_only_thread() ? 1 : sys::page_size();
  const uint64_t alignment = file.alignment.load(kRelaxed);
  const uint64_t size = file.size.load(kRelaxed);
  if (offset % alignment != 0 ||
      reinterpret_cast<uint64_t>(buffer) % std::max<uint64_t>(file.memory_alignment.load(kRelaxed), unit) !=
          0)
    return 0;
  const size_t straight =
      round_down(std::min(length, size - std::min(size, offset)), std::max(alignment, unit));
  return straight == length || length > kBounceSize ? straight : 0;
}

// One request to the device.
Served read_piece(const Access& access, DirectHandle& handle, char* buffer, size_t length, uint64_t offset,
                  long& result) {
  Reason refusal = Reason::none;
  if (const size_t straight = straight_length(access.file, buffer, length, offset)) {
    result = handle.read(access, buffer, straight, offset, refusal);
    if (result < 0) return {0, refusal};
    return {static_cast<size_t>(result), Reason::none, static_cast<size_t>(result) < straight};
  }
  const std::span<char> bounce = bounce_buffer(access.entry.lane());
  if (bounce.empty()) return {0, Reason::no_memory};
  const uint64_t alignment = access.file.alignment.load(kRelaxed);
  const uint64_t skipped = offset % alignment;
  const size_t wanted = std::min(round_up(skipped + length, alignment), bounce.size());
  result = handle.read(access, bounce.data(), wanted, offset - skipped, refusal);
  if (result < 0) return {0, refusal};
  const auto got = static_cast<size_t>(result);
  const size_t useful = std::min(length, got - std::min(got, skipped));
  std::memcpy(buffer, bounce.data() + skipped, useful);
  return {useful, Reason::none, got < wanted};
}

// Where the kernel does not report the alignment, EINVAL is how we learn it.
bool widen_alignment(OpenFile& file) {
  const uint32_t wider = std::max(file.alignment.load(), file.memory_alignment.load()) * 2;
  if (wider > kLargestAlignment) return false;
  file.alignment = file.memory_alignment = wider;
  return true;
}

Served read_aligned(const Access& access, DirectHandle& handle, char* buffer, size_t length,
                    uint64_t offset) {
  for (size_t done = 0;;) {
    long result = 0;
    const Served piece = read_piece(access, handle, buffer + done, length - done, offset + done, result);
    if (result == -EINVAL && piece.reason == Reason::direct_failed) {
      if (widen_alignment(access.file)) continue;
      return {done, give_up(access, Reason::direct_unsupported).reason};
    }
    done += piece.bytes;
    if (piece.reason != Reason::none || piece.at_end || done == length)
      return {done, piece.reason, piece.at_end};
  }
}

class Direct final : public Binding {
 public:
  using Binding::Binding;
  static Needs needs_of(const abi::Rule& rule) {
    return {.reads = true,
            .bus_guard = rule.chunk != 0,
            .locks = true,
            .changes = rule.chunk != 0,
            .ring = rule.chunk != 0 && rule.depth > 1};
  }

  Reason attach(OpenFile& file, int /*fd*/) override {
    if (file.alignment == 0 || file.alignment > kLargestAlignment) return Reason::direct_unsupported;
    if (file.direct) return ReadAhead::is_wanted(rule, file) ? Reason::none : Reason::already_direct;
    return refusal_to_change_caching(file, rule);
  }

  Served read(const Access& access, char* buffer, size_t length, uint64_t offset) override {
    const auto fetch = [&](char* into, size_t wanted, uint64_t from) {
      return read_aligned(access, handle_, into, wanted, from);
    };
    const auto start = [&](const Lock& lock, Flight& flight) { return handle_.start(lock, access, flight); };
    if (ReadAhead::is_wanted(rule, access.file))
      return ahead_.read(access, buffer, length, offset, {fetch, start});
    Served served = fetch(buffer, length, offset);
    if (rule.chunk != 0 && served.reason == Reason::none)
      served.reason = ReadAhead::refusal(rule, access.file);
    return served;
  }

  void before_posix_lock(const Lock& lock) override { handle_.give_up_number(lock); }
  void finish(const Entry& entry, int /*fd*/) override { ahead_.finish(entry); }
  void release(const Lock& lock) override {
    ahead_.release(lock);
    handle_.release(lock);
  }
  void dispose() override { ahead_.dispose(); }

 private:
  DirectHandle handle_;
  ReadAhead ahead_;
};

}  // namespace

extern constinit const Strategy kDirectStrategy = Strategy::of<Direct>();

}  // namespace readshim::shim
