// The buffered strategy: reads go through the page cache, whatever the program asked for.
#include "shim/base/switchboard.h"
#include "shim/base/sys.h"
#include "shim/files/mounts.h"
#include "shim/strategies/read_ahead.h"
#include "shim/strategies/uncached.h"

namespace readshim::shim {
namespace {

using abi::Reason;

bool set_direct_flag(int fd, bool direct) {
  const long flags = sys::call(SYS_fcntl, fd, F_GETFL);
  return flags >= 0 && sys::call(SYS_fcntl, fd, F_SETFL, direct ? flags | O_DIRECT : flags & ~O_DIRECT) == 0;
}

Reason plain_reason(const OpenFile& file) { return file.direct ? Reason::direct_removed : Reason::same_call; }

class Buffered final : public Binding {
 public:
  using Binding::Binding;
  static Needs needs_of(const abi::Rule& rule) {
    return {
        .reads = true, .bus_guard = rule.chunk != 0, .changes = rule.chunk != 0, .misaligned_reads = true};
  }

  Reason attach(OpenFile& file, int fd) override {
    if (file.direct) {
      // Another process may share the description, and not have switched yet.
      if (switchboard != nullptr) return Reason::outlasts_slice;
      if (const Reason refusal = refusal_to_change_caching(file, rule); refusal != Reason::none)
        return refusal;
      // The flags belong to the description, so changing an inherited one would change the parent's.
      if (!file.may_set_flags || !set_direct_flag(fd, false)) return Reason::inherited_direct;
    }
    if (ReadAhead::is_wanted(rule, file) || rule.nocache) return Reason::none;
    return rule.chunk != 0 && !file.direct ? ReadAhead::refusal(rule, file) : plain_reason(file);
  }

  void detach(OpenFile& file, int fd) override {
    if (file.direct && file.may_set_flags && switchboard == nullptr) set_direct_flag(fd, true);
  }

  Served read(const Access& access, char* buffer, size_t length, uint64_t offset) override {
    const auto fetch = [&](char* into, size_t wanted, uint64_t from) {
      return rule.nocache ? uncached_.read(access, into, wanted, from)
                          : read_plainly(access.fd, into, wanted, from, plain_reason(access.file));
    };
    return ReadAhead::is_wanted(rule, access.file)
               ? ahead_.read(access, buffer, length, offset, {fetch, std::nullopt})
               : fetch(buffer, length, offset);
  }

  void finish(const Entry& entry, int fd) override { uncached_.give_back(entry, fd); }
  void release(const Lock& lock) override { ahead_.release(lock); }
  void dispose() override { ahead_.dispose(); }

 private:
  ReadAhead ahead_;
  UncachedReader uncached_;
};

}  // namespace

extern constinit const Strategy kBufferedStrategy = Strategy::of<Buffered>();

}  // namespace readshim::shim
