#include "analyzer/base/optional_calls.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "analyzer/base/file.h"
#include "analyzer/base/text.h"
#include "shim/abi/kernel.h"

namespace readshim {
namespace {

bool is_filtered() { return prctl(PR_GET_SECCOMP) > 0; }

// The calls fail on their arguments, which a filter sees before the kernel does.
bool survives(const std::vector<long>& numbers) {
  const auto try_each = [&] {
    prctl(PR_SET_DUMPABLE, 0);
    for (const long number : numbers) syscall(number, -1, 0, 0, 0, 0, 0);
    return "";
  };
  return ask_a_child(try_each).has_value();
}

}  // namespace

bool may_be_from_filter(int error) { return (error == EPERM || error == ENOSYS) && is_filtered(); }

bool may_call(const std::vector<long>& numbers) { return !is_filtered() || survives(numbers); }

bool may_call(abi::OptionalCall call) {
  static const std::array<bool, abi::kOptionalCallNames.size()> kSafe = [] {
    const auto is_safe = [](const std::vector<long>& numbers) { return may_call(numbers); };
    return std::array{is_safe({abi::kSysCachestat}),
                      is_safe({SYS_mincore}),
                      is_safe({SYS_userfaultfd}),
                      is_safe({SYS_io_uring_setup, SYS_io_uring_register, SYS_io_uring_enter}),
                      is_safe({SYS_name_to_handle_at}),
                      is_safe({SYS_io_setup, SYS_io_submit, SYS_io_getevents}),
                      is_safe({SYS_memfd_create})};
  }();
  return kSafe.at(static_cast<size_t>(call));
}

std::string safe_calls_setting() {
  const auto filters = is_filtered() ? read_number("/proc/self/status", "Seccomp_filters:") : std::nullopt;
  if (!filters) return "";
  std::vector<std::string> names;
  for (size_t i = 0; i < abi::kOptionalCallNames.size(); ++i) {
    if (may_call(static_cast<abi::OptionalCall>(i))) names.emplace_back(abi::kOptionalCallNames[i]);
  }
  return fmt::format("{}:{}", *filters, join(names, ","));
}

}  // namespace readshim
