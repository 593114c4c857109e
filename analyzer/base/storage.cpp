#include "analyzer/base/storage.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "analyzer/base/machine.h"
#include "analyzer/base/mounts.h"
#include "analyzer/base/optional_calls.h"
#include "analyzer/base/text.h"
#include "shim/abi/kernel.h"
#include "shim/abi/overlay.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;

Mount mount_of(uint64_t id) {
  const std::vector<Mount> mounts = own_mounts();
  const auto found = std::ranges::find(mounts, id, &Mount::id);
  return found != mounts.end() ? *found : Mount{};
}

std::string numbers_of(dev_t device) { return fmt::format("{}:{}", major(device), minor(device)); }

// The device's folder in /sys, or nothing. A btrfs file has a made-up number, but its mount names a device.
fs::path block_folder(dev_t device, const Mount& mount) {
  struct stat source {};
  if (major(device) == 0 && mount.source.starts_with("/dev/") && stat(mount.source.c_str(), &source) == 0 &&
      S_ISBLK(source.st_mode))
    device = source.st_rdev;
  std::error_code missing;
  return fs::canonical("/sys/dev/block/" + numbers_of(device), missing);
}

// btrfs has a read-ahead setting of its own, and ignores its devices'.
fs::path btrfs_settings(const fs::path& block) {
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator("/sys/fs/btrfs", missing)) {
    if (fs::exists(entry.path() / "devices" / block.filename(), missing)) return entry.path() / "bdi";
  }
  return {};
}

}  // namespace

const abi::FileSystem& file_system_of(const File& file) {
  struct statfs system {};
  fstatfs(file.fd(), &system);
  return abi::file_system_for(system.f_type, system.f_files);
}

bool stays_in_its_layer(const File& file) {
  struct statx status {};
  if (statx(file.fd(), "", AT_EMPTY_PATH, STATX_BTIME | STATX_MNT_ID, &status) != 0) return false;
  const auto overlay = [&] {
    return abi::describe_overlay(status.stx_mnt_id, read_text("/proc/self/mountinfo").value_or(""),
                                 read_text(abi::kMetacopyDefault).value_or(""));
  };
  return abi::cannot_be_copied_up(file.fd(), status.stx_mnt_id, abi::birth_of(status),
                                  may_call(abi::OptionalCall::file_handle), kSystemCall, overlay);
}

std::optional<Storage> storage_of(const std::string& path) {
  // The table cannot tell one FUSE file system from another.
  static const std::set<std::string> kRemoteFuse{"virtiofs", "fuse.sshfs", "fuse.glusterfs"};
  const File file(path, O_PATH);
  struct statx status {};
  if (!file || statx(file.fd(), "", AT_EMPTY_PATH, STATX_TYPE | STATX_MNT_ID, &status) != 0)
    return std::nullopt;
  const bool is_device = S_ISBLK(status.stx_mode);
  const Mount mount = is_device ? Mount{} : mount_of(status.stx_mnt_id);
  const dev_t device = is_device ? makedev(status.stx_rdev_major, status.stx_rdev_minor)
                                 : makedev(status.stx_dev_major, status.stx_dev_minor);
  Storage storage;
  storage.file_system = is_device ? "none" : mount.type;
  if (!is_device) storage.allows = file_system_of(file);
  storage.has_atomic_reads = abi::has_atomic_reads(storage.allows, status.stx_attributes_mask);
  storage.is_network =
      storage.allows.place == abi::FileSystem::Place::network || kRemoteFuse.contains(mount.type);
  storage.in_memory = storage.allows.place == abi::FileSystem::Place::memory;
  fs::path settings = fs::path("/sys/class/bdi") / numbers_of(device);
  if (const fs::path block = block_folder(device, mount); !block.empty()) {
    std::error_code missing;
    const fs::path disk = fs::exists(block / "partition", missing) ? block.parent_path() : block;
    storage.device = disk.filename();
    storage.is_virtual = disk.string().find("/virtio") != std::string::npos ||
                         storage.device.starts_with("xvd") || storage.device.starts_with("loop");
    if (const auto rotational = read_number(disk / "queue/rotational")) storage.rotational = *rotational != 0;
    settings = mount.type == "btrfs" ? btrfs_settings(block) : disk / "queue";
  }
  if (const auto kib = read_number(settings / "read_ahead_kb")) {
    storage.read_ahead_bytes = *kib * 1024;
    storage.read_ahead_setting = settings / "read_ahead_kb";
  }
  return storage;
}

}  // namespace readshim
