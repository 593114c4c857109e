#include "shim/files/filter.h"

#include <sys/prctl.h>

#include "shim/base/atomics.h"
#include "shim/base/settings.h"
#include "shim/base/sys.h"
#include "shim/files/kernel_text.h"

namespace readshim::shim {
namespace {

constexpr unsigned kNotAsked = 1U << 31;
// A bit for each call. Asked once: a filter that the program installs later is read, in core/seccomp.h.
READSHIM_INHERITED std::atomic<unsigned> safe_calls{kNotAsked};

bool has_filters(std::string_view count) {
  return !count.empty() && KernelText("/proc/self/status").field("\nSeccomp_filters:") == count;
}

unsigned find_safe_calls() {
  if (sys::call(SYS_prctl, PR_GET_SECCOMP) <= 0) return ~kNotAsked;
  const std::string_view list = settings.safe_calls;
  if (list.empty() || !has_filters(abi::before(list, list.find(':')))) return 0;
  unsigned calls = 0;
  for (size_t i = 0; i < abi::kOptionalCallNames.size(); ++i) {
    if (list.find(abi::kOptionalCallNames[i]) != std::string_view::npos) calls |= 1U << i;
  }
  return calls;
}

}  // namespace

bool may_call(abi::OptionalCall call) {
  if (safe_calls.load(kRelaxed) == kNotAsked) safe_calls = find_safe_calls();
  return (safe_calls.load(kRelaxed) >> static_cast<unsigned>(call) & 1) != 0;
}

}  // namespace readshim::shim
