#include "shim/files/mounts.h"

#include <sys/statfs.h>

#include <bit>

#include "shim/abi/overlay.h"
#include "shim/base/hash.h"
#include "shim/files/filter.h"
#include "shim/files/kernel_text.h"

namespace readshim::shim {
namespace {

using abi::FileSystem;
using abi::Reason;

READSHIM_INHERITED HashCache<256> file_systems;  // holds addresses of FileSystem
READSHIM_INHERITED HashCache<256> overlays;

const FileSystem* ask_kernel(int fd) {
  struct statfs system {};
  sys::call(SYS_fstatfs, fd, &system);
  return &abi::file_system_for(system.f_type, system.f_files);
}

abi::OverlayMount overlay_of(const Mount& mount) {
  const uint64_t key = mix(mix(0, mount.device), mount.id);
  if (const auto known = overlays.find(key))
    return std::bit_cast<abi::OverlayMount>(static_cast<uint16_t>(*known));
  const abi::OverlayMount found = abi::describe_overlay(
      mount.id, KernelText("/proc/thread-self/mountinfo").view(), KernelText(abi::kMetacopyDefault).view());
  overlays.insert(key, std::bit_cast<uint16_t>(found));
  return found;
}

}  // namespace

Mount mount_of(int fd, uint64_t device, uint64_t mount_id) {
  const uint64_t key = mix(mix(0, device), mount_id);
  const auto known = file_systems.find(key);
  const FileSystem* system = known ? reinterpret_cast<const FileSystem*>(*known) : ask_kernel(fd);
  if (!known) file_systems.insert(key, reinterpret_cast<uint64_t>(system));
  return {system, device, static_cast<uint32_t>(mount_id)};
}

void confirm_mount(OpenFile& file, int fd) {
  // This is already the strictest class, and statfs on a network mount may block.
  if (file.mount.system->views == FileSystem::Views::if_stable) return;
  const FileSystem* now = ask_kernel(fd);
  if (now == file.mount.system) return;
  file.mount.system = now;
  file.has_atomic_reads = abi::has_atomic_reads(*now, 0);
}

Reason refusal_of_views(const OpenFile& file, int fd, const abi::Rule& rule) {
  const FileSystem::Views views = file.mount.system->views;
  if (rule.stable) return Reason::none;
  if (views == FileSystem::Views::if_stable) return Reason::remote_file;
  if (views != FileSystem::Views::upper_layer || file.writable) return Reason::none;
  const bool stays = abi::cannot_be_copied_up(fd, file.mount.id, file.opened_here ? file.birth_ns : 0,
                                              may_call(abi::OptionalCall::file_handle), sys::kCall,
                                              [&] { return overlay_of(file.mount); });
  return stays ? Reason::none : Reason::lower_layer;
}

Reason refusal_to_change_caching(const OpenFile& file, const abi::Rule& rule) {
  return file.mount.system->direct == FileSystem::Direct::if_stable && !rule.stable ? Reason::remote_file
                                                                                    : Reason::none;
}

}  // namespace readshim::shim
