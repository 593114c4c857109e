#include "shim/abi/file_systems.h"

#include <linux/magic.h>

namespace readshim::abi {
namespace {

using Place = FileSystem::Place;
using Views = FileSystem::Views;
using Direct = FileSystem::Direct;
using Residency = FileSystem::Residency;

constexpr FileSystem kInPlace{Place::disk, Views::safe, Direct::real, Residency::any_call, false};
constexpr FileSystem kReadOnly{Place::disk, Views::safe, Direct::real, Residency::any_call, false, true};
constexpr FileSystem kBtrfs{Place::disk, Views::safe, Direct::real, Residency::any_call, true};
constexpr FileSystem kXfs{Place::disk, Views::if_no_races, Direct::real, Residency::any_call, false};
// ZFS caches data in a place of its own, which the page cache's calls neither show nor empty.
constexpr FileSystem kZfs{Place::disk, Views::if_stable, Direct::if_reported, Residency::unknown, true};
// An overlay's pages belong to the file below it. cachestat looks at the overlay's own inode and finds none.
constexpr FileSystem kOverlay{Place::disk, Views::upper_layer, Direct::real, Residency::only_mincore, false};
constexpr FileSystem kOverlayOnBtrfs{Place::disk, Views::upper_layer, Direct::real, Residency::only_mincore,
                                     true};
constexpr FileSystem kInMemory{Place::memory, Views::safe, Direct::ignored, Residency::any_call, false};
// A direct read goes to the server, and so misses stores made here through a shared mapping.
constexpr FileSystem kNetwork{Place::network, Views::if_stable, Direct::if_stable, Residency::any_call,
                              false};
constexpr FileSystem kPseudo{Place::nowhere, Views::if_stable, Direct::ignored, Residency::unknown, false};

// Those that <linux/magic.h> lacks, or gained lately.
constexpr uint32_t kZfsType = 0x2fc12fc1, kCifs = 0xff534d42, kSmb2 = 0xfe534d42, kCeph = 0x00c36400,
                   kLustre = 0x0bd00bd0, kGpfs = 0x47504653, kConfigfs = 0x62656570, kMqueue = 0x19800202,
                   kFuseControl = 0x65735543, kSecretMemory = 0x5345434d;

}  // namespace

const FileSystem& file_system_for(uint64_t type, uint64_t inodes) {
  switch (static_cast<uint32_t>(type)) {
    case EXT4_SUPER_MAGIC:  // also ext2 and ext3
      return kInPlace;
    case SQUASHFS_MAGIC:
    case EROFS_SUPER_MAGIC_V1:
    case ISOFS_SUPER_MAGIC:
      return kReadOnly;
    case BTRFS_SUPER_MAGIC:
      return kBtrfs;
    case XFS_SUPER_MAGIC:
      return kXfs;
    case kZfsType:
      return kZfs;
    case OVERLAYFS_SUPER_MAGIC:  // it reports its upper layer's counts, and btrfs keeps no count of inodes
      return inodes == 0 ? kOverlayOnBtrfs : kOverlay;
    case TMPFS_MAGIC:
    case RAMFS_MAGIC:
      return kInMemory;
    case NFS_SUPER_MAGIC:
    case V9FS_MAGIC:
    case AFS_FS_MAGIC:
    case kCifs:
    case kSmb2:
    case kCeph:
    case kLustre:
    case kGpfs:
      return kNetwork;
    case PROC_SUPER_MAGIC:
    case SYSFS_MAGIC:
    case CGROUP_SUPER_MAGIC:
    case CGROUP2_SUPER_MAGIC:
    case DEBUGFS_MAGIC:
    case TRACEFS_MAGIC:
    case SECURITYFS_MAGIC:
    case SELINUX_MAGIC:
    case EFIVARFS_MAGIC:
    case BPF_FS_MAGIC:
    case NSFS_MAGIC:
    case PSTOREFS_MAGIC:
    case BINFMTFS_MAGIC:
    case HUGETLBFS_MAGIC:
    case ANON_INODE_FS_MAGIC:
    case kConfigfs:
    case kMqueue:
    case kFuseControl:
    case kSecretMemory:
      return kPseudo;
    default:
      return kUnknownFileSystem;
  }
}

}  // namespace readshim::abi
