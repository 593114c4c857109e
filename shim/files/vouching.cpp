#include "shim/files/vouching.h"

#include "shim/abi/overlay.h"
#include "shim/base/hash.h"
#include "shim/base/text.h"
#include "shim/trace/facts.h"
#include "shim/trace/trace_guard.h"

namespace readshim::shim {
namespace {

// A file that is opened again unchanged keeps its fact.
READSHIM_PER_PROCESS(HashCache<32768>, facts);

bool has_changed(const abi::VouchedFact& fact, const struct statx& now) {
  return now.stx_size != fact.size || abi::nanoseconds_of(now.stx_mtime) != fact.modified_ns;
}

}  // namespace

void rely_on_stability(OpenFile& file) {
  const uint64_t key = mix(mix(file.id, file.as_opened.size), file.as_opened.modified_ns);
  const auto known = facts.find(key);
  auto* fact = known ? reinterpret_cast<abi::VouchedFact*>(*known)
                     : writer.append_fact(abi::VouchedFact{
                           {}, file.id, file.as_opened.size, file.as_opened.modified_ns, 0, 0});
  if (fact == nullptr) return;
  if (!known) facts.insert(key, reinterpret_cast<uint64_t>(fact));
  const TraceWrite write;
  if (file.vouched.exchange(fact) == nullptr) ++shared(fact->unchecked);
}

void check_stability(OpenFile& file, int fd) {
  abi::VouchedFact* fact = file.vouched.load(kRelaxed) != nullptr ? file.vouched.exchange(nullptr) : nullptr;
  if (fact == nullptr) return;
  struct statx now {};
  const long result =
      sys::call(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &now);
  if (result != 0 || now.stx_ino != file.inode) return;  // the launcher looks at it by name
  end_reliance(*fact, has_changed(*fact, now));
}

void rely_once_more(abi::VouchedFact& fact) {
  const TraceWrite write;
  ++shared(fact.unchecked);
}

void end_reliance(abi::VouchedFact& fact, bool changed) {
  const TraceWrite write;
  if (changed) shared(fact.changed) = 1;
  --shared(fact.unchecked);
}

void check_by_name(const Lock& /*lock*/, abi::VouchedFact& fact, const abi::FileFact& file, uint64_t inode) {
  static READSHIM_INHERITED std::array<char, PATH_MAX> buffer{};
  Text path(buffer);
  path << std::string_view(reinterpret_cast<const char*>(&file + 1), file.length);
  struct statx now {};
  if (sys::call(SYS_statx, AT_FDCWD, path.c_str(), AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &now) != 0)
    return;  // after a chroot, say; the launcher tries again
  // A new file that has taken the name does not change the old one.
  end_reliance(fact, now.stx_ino == inode && has_changed(fact, now));
}

}  // namespace readshim::shim
