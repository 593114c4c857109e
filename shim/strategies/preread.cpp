// The preread strategy: the program's mappings become memory that is filled by reads. This file
// makes the reads. core/copying.h decides, and files/copies.h keeps up the appearance of a mapping.
#include "shim/base/sys.h"
#include "shim/files/copies.h"
#include "shim/files/mounts.h"
#include "shim/strategies/direct_handle.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {
namespace {

using abi::Reason;

class Preread final : public Binding {
 public:
  using Binding::Binding;
  static Needs needs_of(const abi::Rule& rule) {
    return {.locks = rule.via_direct, .changes = true, .mappings = true};
  }

  // One request, however long: the kernel keeps all the parts of a direct one in flight together.
  Served read(const Access& access, char* buffer, size_t length, uint64_t offset) override {
    const OpenFile& file = access.file;
    if (rule.via_direct || file.direct) {
      if (file.alignment == 0 || std::max(file.alignment, file.memory_alignment) > sys::page_size())
        return {0, Reason::direct_unsupported};
    }
    if (!rule.via_direct || file.direct) return read_plainly(access.fd, buffer, length, offset, Reason::none);
    Reason refusal = refusal_to_change_caching(file, rule);
    if (refusal != Reason::none) return {0, refusal};
    const long result = handle_.read(access, buffer, length, offset, refusal);
    if (result < 0) return {0, result == -EINVAL ? Reason::direct_unsupported : refusal};
    return served_by_kernel(result, length, Reason::none);
  }

  void before_posix_lock(const Lock& lock) override { handle_.give_up_number(lock); }
  void release(const Lock& lock) override {
    handle_.release(lock);
    disown_copies(lock, *this);
  }

 private:
  DirectHandle handle_;
};

}  // namespace

extern constinit const Strategy kPrereadStrategy = Strategy::of<Preread>();

}  // namespace readshim::shim
