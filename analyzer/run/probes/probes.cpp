#include "analyzer/run/probes/probes.h"

#include <dlfcn.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analyzer/base/container.h"
#include "analyzer/base/error.h"
#include "analyzer/base/file.h"
#include "analyzer/base/installation.h"
#include "analyzer/base/machine.h"
#include "analyzer/run/tracing/fault_events.h"
#include "shim/abi/residency.h"

namespace readshim {
namespace {

Probe fatal() { return {false, "a seccomp filter kills whoever tries" + granted_by(kWithoutSeccomp)}; }

// The static build can load no library, so it goes by the loader that the system's programs have.
Probe probe_bundled_libunwind() {
  for (const char* loader : {"/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1"}) {
    if (read_text(loader).value_or("").find("GLIBC_2.35") != std::string::npos) return {true, ""};
  }
  return {false, "it needs glibc 2.35"};
}

}  // namespace

Probe refused(const char* what) {
  const int error = errno;
  return {false, fmt::format("{}: {}{}", what, describe_errno(error),
                             may_be_from_filter(error) ? granted_by(kWithoutSeccomp) : "")};
}

Probe probe_fault_watcher() {
  if (!may_call(abi::OptionalCall::userfaultfd)) return fatal();
  const File watcher(abi::open_fault_watcher(O_CLOEXEC, kSystemCall));
  return watcher ? Probe{true, ""} : refused("asynchronous userfaultfd");
}

Probe probe_io_uring() {
  if (!may_call(abi::OptionalCall::io_uring)) return fatal();
  io_uring_params parameters{};
  const File ring(static_cast<int>(kSystemCall(SYS_io_uring_setup, 1, &parameters, 0, 0)));
  if (!ring) return refused("io_uring_setup");
  return (parameters.features & abi::kUringOpensWithoutNumbers) != 0 ? Probe{true, ""}
                                                                     : Probe{false, "it needs Linux 5.17"};
}

Probe probe_quiet_ring() {
  if (!may_call(abi::OptionalCall::io_uring)) return fatal();
  io_uring_params layout{};
  if (File(abi::open_quiet_ring(layout, 1, kSystemCall))) return {true, ""};
  return errno == EINVAL ? Probe{false, "it needs Linux 6.1"} : refused("io_uring_setup");
}

// A real context would make this process slow to end, so we ask for one that is invalid.
Probe probe_aio() {
  if (!may_call(abi::OptionalCall::aio)) return fatal();
  unsigned long context = 0;
  kSystemCall(SYS_io_setup, 0, &context, 0, 0);
  return errno == EINVAL ? Probe{true, ""} : refused("io_setup");
}

Probe probe_cachestat() {
  if (!may_call(abi::OptionalCall::cachestat)) return fatal();
  const File file(memfd_create("probe", MFD_CLOEXEC));
  return abi::count_cached_pages(file.fd(), 0, 0, kSystemCall) ? Probe{true, ""} : refused("cachestat");
}

Probe probe_fault_events() {
  try {
    const std::array threads{getpid()};
    const FaultEvents events(threads, false, [](const FaultEvent&) {});
    return {true, ""};
  } catch (const Error& error) {
    return {false, error.what()};
  }
}

Probe probe_libunwind() {
  if (bundle_folder()) return probe_bundled_libunwind();
  if (dlsym(RTLD_DEFAULT, "_dl_find_object") == nullptr) return {false, "it needs glibc 2.35"};
  return dlopen("libunwind.so.8", RTLD_LAZY | RTLD_LOCAL) != nullptr ? Probe{true, ""}
                                                                     : Probe{false, "install libunwind8"};
}

}  // namespace readshim
