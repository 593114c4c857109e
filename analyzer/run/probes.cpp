#include "analyzer/run/probes.h"

#include <dlfcn.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <memory>

#include "analyzer/base/error.h"
#include "analyzer/base/file.h"
#include "analyzer/base/machine.h"
#include "shim/abi/kernel.h"

namespace readshim {
namespace {

Probe refused(const char* what) { return {false, fmt::format("{}: {}", what, describe_errno())}; }

}  // namespace

Probe probe_exact_counting() {
  const File watcher(abi::open_fault_watcher(O_CLOEXEC, kSystemCall));
  return watcher ? Probe{true, ""} : refused("asynchronous userfaultfd");
}

Probe probe_io_uring() {
  if (read_number("/proc/self/status", "Seccomp:").value_or(0) != 0)
    return {false, "a seccomp filter is in force"};
  io_uring_params parameters{};
  const File ring(static_cast<int>(kSystemCall(SYS_io_uring_setup, 1, &parameters, 0, 0)));
  if (!ring) return refused("io_uring_setup");
  return (parameters.features & abi::kUringOpensWithoutNumbers) != 0 ? Probe{true, ""}
                                                                     : Probe{false, "it needs Linux 5.17"};
}

Probe probe_cachestat() {
  if (read_number("/proc/self/status", "Seccomp:").value_or(0) != 0)
    return {false, "a seccomp filter is in force"};
  const File file(memfd_create("probe", MFD_CLOEXEC));
  const abi::CachestatRange whole{0, 0};
  abi::Cachestat state{};
  return kSystemCall(abi::kSysCachestat, file.fd(), &whole, &state, 0) == 0 ? Probe{true, ""}
                                                                            : refused("cachestat");
}

Probe probe_libunwind() {
  if (dlsym(RTLD_DEFAULT, "_dl_find_object") == nullptr) return {false, "it needs glibc 2.35"};
  return dlopen("libunwind.so.8", RTLD_LAZY | RTLD_LOCAL) != nullptr ? Probe{true, ""}
                                                                     : Probe{false, "install libunwind8"};
}

Probe probe_direct_io(const std::string& path) {
  constexpr size_t kLargest = 64 << 10;
  if (storage_of(path).value_or(Storage{}).in_memory)
    return {false, "the files are in memory, so O_DIRECT changes nothing"};
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(path, ignored);
  const File file =
      is_folder ? File(path, O_TMPFILE | O_RDWR | O_DIRECT) : File::regular(path, O_RDONLY | O_DIRECT);
  if (!file) return refused(is_folder ? "cannot try a file in this folder" : "open with O_DIRECT");
  const std::unique_ptr<char, decltype(&std::free)> buffer(
      static_cast<char*>(std::aligned_alloc(kLargest, kLargest)), std::free);
  std::fill_n(buffer.get(), kLargest, 1);
  if (is_folder && !file.write_all({buffer.get(), kLargest})) return refused("write with O_DIRECT");
  if (file.size() == 0) return {true, "the file is empty, so its alignment is unknown"};
  for (size_t alignment = 512; alignment <= kLargest; alignment *= 2) {
    if (pread(file.fd(), buffer.get(), alignment, 0) >= 0)
      return {true, fmt::format("aligned to {} bytes", alignment)};
  }
  return refused("read with O_DIRECT");
}

}  // namespace readshim
