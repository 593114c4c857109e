#include "analyzer/compare/prefetch_arm.h"

#include "analyzer/prefetch/fetch_list.h"
#include "analyzer/run/memory/page_cache.h"

namespace readshim {
namespace {

// The prefetch does not know how far the program has come. If it loaded more than fits, it would push out the
// pages that are needed next.
uint64_t limit_for(const Arm& baseline, const Conditions& conditions) {
  const uint64_t room = std::min(spare_memory(), conditions.memory_bytes.value_or(UINT64_MAX));
  return share_for_prefetch(excess(room, baseline.record.memory.value_or(TreeMemory{}).private_bytes));
}

std::string why_list_is_empty(const FetchList& list, const Profile& program) {
  if (!program.why_not_by_ptrace.empty())
    return "neither the shim nor ptrace could see the program's reads: " + program.why_not_by_ptrace;
  if (list.direct_bytes > 0) return "the program reads with O_DIRECT, which makes no use of the page cache";
  if (list.bytes_past_limit > 0) return "the program leaves no memory to prefetch into";
  return "the profile shows no page of a file on a disk that could be loaded; check with `readshim run`";
}

}  // namespace

void prepare_prefetch_arm(Arm& arm, const Arm& baseline, const Summary& profile,
                          const Conditions& conditions) {
  Profile& own = arm.profile.emplace(baseline.profile.value_or(Profile{}));
  own.latency_ns = {};
  own.read_seconds.clear();
  own.findings.clear();
  own.effect = {};
  own.effect.rewritten_share = 0;
  if (conditions.cache == CacheState::warm && !conditions.memory_bytes) {
    own.effect.why_not = "on a warm cache there is nothing to prefetch; use --cache cold";
    return;
  }
  // Only the program's own files are evicted. And each run may find them changed, by the last or by
  // --prepare.
  FetchList list = list_fetches(profile, {.takes_system_files = false,
                                          .takes_changed_files = true,
                                          .limit_bytes = limit_for(baseline, conditions)});
  // A few pages of a script or of settings are no prefetch of a program whose data is out of reach.
  own.effect.applied =
      list.bytes > list.direct_bytes / 50 && (own.why_not_by_ptrace.empty() || list.bytes >= units::kMiB);
  if (own.effect.applied) {
    arm.fetches = std::make_shared<const FetchList>(std::move(list));
  } else {
    own.effect.why_not = why_list_is_empty(list, own);
  }
}

}  // namespace readshim
