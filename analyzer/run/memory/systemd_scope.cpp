#include <sys/mman.h>
#include <unistd.h>

#include "analyzer/base/error.h"
#include "analyzer/base/file.h"
#include "analyzer/base/installation.h"
#include "analyzer/base/text.h"
#include "analyzer/run/memory/cgroup_place.h"

namespace readshim {
namespace {

using Way = CgroupPlace::Way;

// Names a descriptor. The arguments do not pass through systemd-run, which may expand a $ in them.
constexpr const char* kPassedArguments = "READSHIM_PASSED_ARGUMENTS";
bool was_started_again = false;

[[noreturn]] void start_again_under_systemd(const Limits& limits) {
  const File arguments(memfd_create("arguments", 0));
  arguments.write_all(read_text("/proc/self/cmdline", SIZE_MAX).value_or(""));
  setenv(kPassedArguments, std::to_string(arguments.fd()).c_str(), 1);
  const std::string program = own_program();
  execlp("systemd-run", "systemd-run", geteuid() == 0 ? "--system" : "--user", "--scope", "--quiet",
         "--collect", "--property=Delegate=yes", "--", program.c_str(), nullptr);
  limits.refuse(fmt::format("systemd-run cannot be run: {}; install it", describe_errno()));
}

}  // namespace

void require_groups(const Limits& limits) {
  if (!limits) return;
  const CgroupPlace place = find_cgroup_place(limits);
  if (place.way == Way::none) limits.refuse(place.words);
  if (place.way == Way::systemd && was_started_again)
    limits.refuse("the one that systemd-run made has no memory controller; run as root");
  if (place.way == Way::systemd) start_again_under_systemd(limits);
}

bool was_started_by_systemd_run() { return was_started_again; }

std::optional<std::vector<std::string>> take_passed_arguments() {
  const char* number = getenv(kPassedArguments);
  if (number == nullptr) return std::nullopt;
  const File file(static_cast<int>(std::strtol(number, nullptr, 10)));
  unsetenv(kPassedArguments);
  was_started_again = true;
  std::string text(file.size(), '\0');
  file.read_at(text.data(), text.size(), 0);
  return split(std::string_view(text).substr(text.find('\0') + 1), '\0');
}

}  // namespace readshim
