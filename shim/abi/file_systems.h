// What each file system allows. The shim acts on this table and `readshim doctor` prints from it.
#pragma once

#include <cstdint>

namespace readshim::abi {

struct FileSystem {
  enum class Place : uint8_t {
    disk,
    memory,
    network,
    elsewhere,  // FUSE, or a file system that we do not know: the data may be anywhere
    nowhere,    // its files make up content as it is read, and mapping one can reach hardware
  };
  // Whether a copy from a mapping gives what read would give.
  enum class Views : uint8_t {
    safe,
    if_no_races,  // read waits for a write or truncation that is under way, and a copy does not
    upper_layer,  // only for a file that cannot be copied up; and see has_atomic_reads()
    if_stable,    // read asks whether the file has changed, and a mapping does not
  };
  // Whether reads with and without O_DIRECT give the same bytes, and the first really skips the cache.
  enum class Direct : uint8_t {
    real,
    if_reported,  // older versions accept the flag and ignore it; newer ones report an alignment
    if_stable,
    ignored,
  };
  // Which call tells the truth about the page cache.
  enum class Residency : uint8_t { any_call, only_mincore, unknown };

  Place place = Place::elsewhere;
  Views views = Views::if_stable;
  Direct direct = Direct::if_stable;
  Residency residency = Residency::unknown;
  // Writing over a block that the file already has takes a new one, so it can fail on a full disk.
  bool copies_on_write = true;
  bool is_read_only = false;  // by its nature, and not just as it is mounted here

  // Whether a process's count of device bytes has what is fetched for it. A FUSE server does the fetching
  // itself, and ZFS counts what comes from its own cache too.
  constexpr bool counts_fetches() const { return residency != Residency::unknown || place == Place::nowhere; }
  // If so, the device may supply fewer bytes than a cold read returns.
  constexpr bool may_compress() const { return copies_on_write || is_read_only; }
};

// Whether a read sees all of a write or none of it, as on XFS. An overlay does not say what lies below it,
// but it passes on which attributes that supports: ext4 and btrfs have one for compression, and XFS has not.
constexpr bool has_atomic_reads(const FileSystem& system, uint64_t statx_attributes_mask) {
  constexpr uint64_t kCompressed = 4;
  return system.views == FileSystem::Views::if_no_races ||
         (system.views == FileSystem::Views::upper_layer && (statx_attributes_mask & kCompressed) == 0);
}

inline constexpr FileSystem kUnknownFileSystem;

// By the f_type and f_files of statfs. A type that is not in the table gets the most cautious answers.
const FileSystem& file_system_for(uint64_t type, uint64_t inodes);

}  // namespace readshim::abi
