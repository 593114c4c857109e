#include "analyzer/ptrace/descriptors.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "analyzer/base/machine.h"
#include "analyzer/base/optional_calls.h"
#include "analyzer/base/storage.h"
#include "analyzer/base/text.h"
#include "analyzer/ptrace/tracee.h"
#include "analyzer/run/memory/page_cache.h"
#include "shim/abi/overlay.h"
#include "shim/abi/residency.h"
#include "shim/abi/system_paths.h"

namespace readshim::outside {
namespace {

std::string link_of(Descriptor descriptor) {
  return descriptor.fd == AT_FDCWD ? proc_path(descriptor.thread, "cwd")
                                   : fmt::format("/proc/{}/fd/{}", descriptor.thread, descriptor.fd);
}

// A process does not see all mounts, as in a chroot. Before Linux 5.8, a file does not tell its mount's id.
bool may_be_on_fuse(pid_t thread, const Inode& inode) {
  const std::string device = fmt::format("{}:{}", major(inode.device), minor(inode.device));
  for (const std::string& line :
       split(read_text(proc_path(thread, "mountinfo"), 16 << 20).value_or(""), '\n')) {
    const std::vector<std::string> fields = split(line, ' ');
    if (fields.size() > 2 && (fields[0] == std::to_string(inode.mount) || fields[2] == device))
      return line.find(" - fuse") != std::string::npos;
  }
  return true;
}

}  // namespace

// The birth time tells a new file from an old one whose number it reuses.
uint64_t Inode::key() const { return mix(mix(mix(0, device), number), birth_ns); }

std::optional<Inode> Descriptor::inode() const {
  struct statx status {};
  // Cached attributes do: a file system's server need not be asked.
  if (fd < 0 || statx(AT_FDCWD, link_of(*this).c_str(), AT_STATX_DONT_SYNC,
                      STATX_TYPE | STATX_INO | STATX_SIZE | STATX_BTIME | STATX_MNT_ID, &status) != 0)
    return std::nullopt;
  return Inode{makedev(status.stx_dev_major, status.stx_dev_minor),
               status.stx_ino,
               abi::birth_of(status),
               status.stx_size,
               status.stx_mnt_id,
               status.stx_mode};
}

std::string Descriptor::path() const {
  constexpr std::string_view kUnlinked = " (deleted)";
  std::string path(PATH_MAX, '\0');
  path.resize(static_cast<size_t>(std::max(0L, readlink(link_of(*this).c_str(), path.data(), path.size()))));
  struct statx status {};
  if (path.ends_with(kUnlinked) &&
      statx(AT_FDCWD, link_of(*this).c_str(), AT_STATX_DONT_SYNC, STATX_NLINK, &status) == 0 &&
      status.stx_nlink == 0)
    path.resize(path.size() - kUnlinked.size());
  return path;
}

Descriptor::State Descriptor::state() const {
  const File info(fmt::format("/proc/{}/fdinfo/{}", thread, fd), O_RDONLY);
  std::array<char, 1024> buffer{};
  if (read(info.fd(), buffer.data(), buffer.size() - 1) <= 0) return {};
  const std::string_view text = buffer.data();
  const size_t flags = text.find("flags:");
  if (!text.starts_with("pos:") || flags == std::string_view::npos) return {};
  const long set = std::strtol(&buffer[flags + 6], nullptr, 8);
  return {std::strtoll(&buffer[4], nullptr, 10), (set & O_DIRECT) != 0,
          (set & O_PATH) != 0 || text.find("LEASE") != std::string_view::npos, static_cast<int>(set)};
}

FileSystems::FileSystems(bool evicts) : evicted_(evicts ? std::make_unique<abi::EvictedFiles>() : nullptr) {}

FileSystems::Class FileSystems::class_of(Descriptor descriptor, const Inode& inode) {
  constexpr size_t kMostMounts = 4096;
  if (classes_.size() > kMostMounts) classes_.clear();
  const auto [found, is_new] = classes_.try_emplace({inode.device, inode.mount}, Class::real);
  if (!is_new) return found->second;
  if (const std::string path = descriptor.path(); !path.empty() && path[0] != '/')
    return found->second = Class::nameless;
  // A FUSE server may be among the traced, and could not answer us while we wait for it.
  if (may_be_on_fuse(descriptor.thread, inode)) return found->second = Class::maybe_fuse;
  if (file_system_of(File(link_of(descriptor), O_PATH)).place == abi::FileSystem::Place::nowhere)
    found->second = Class::pseudo;
  return found->second;
}

abi::FileKind FileSystems::kind_of(Descriptor descriptor, const Inode& inode) {
  using enum abi::FileKind;
  if (!S_ISREG(inode.mode))
    return S_ISBLK(inode.mode) ? block_device : S_ISDIR(inode.mode) ? directory : stream;
  const Class found = class_of(descriptor, inode);
  return found == Class::nameless ? stream : found == Class::pseudo ? pseudo : regular;
}

std::optional<uint64_t> FileSystems::first_use(Descriptor descriptor, const Inode& inode,
                                               const std::string& path) {
  const bool evicts = evicted_ && !abi::is_system_path(path) && evicted_->add(inode.key());
  if (inode.size == 0) return 0;
  // Opening a file breaks a lease on it.
  if (class_of(descriptor, inode) != Class::real || descriptor.state().may_be_leased) return std::nullopt;
  const File file(link_of(descriptor), O_RDONLY | O_NONBLOCK);
  if (file && evicts) evict(file);
  // Only by cachestat: mincore takes time for each page, and every traced thread may be waiting.
  if (!file || file_system_of(file).residency != abi::FileSystem::Residency::any_call ||
      !may_call(abi::OptionalCall::cachestat))
    return std::nullopt;
  const auto pages = abi::count_cached_pages(file.fd(), 0, 0, kSystemCall);
  return pages ? std::optional(std::min(*pages * page_size(), inode.size)) : std::nullopt;
}

}  // namespace readshim::outside
