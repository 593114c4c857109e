// The file system and the device that hold a path.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "analyzer/base/file.h"
#include "shim/abi/file_systems.h"

namespace readshim {

struct Storage {
  std::string file_system;  // "none" for a block device itself
  abi::FileSystem allows;
  std::string device;             // empty if there is no block device
  bool has_atomic_reads = false;  // see abi::has_atomic_reads()
  bool is_network = false;
  bool in_memory = false;
  bool is_virtual = false;  // such a disk often claims to spin when it does not
  std::optional<bool> rotational;
  std::optional<uint64_t> read_ahead_bytes;
  std::string read_ahead_setting;  // the file in /sys that has it, if there is one

  bool spins() const { return rotational.value_or(false) && !is_virtual; }
};
std::optional<Storage> storage_of(const std::string& path);

const abi::FileSystem& file_system_of(const File& file);

// Whether this file of an overlay can never be copied up. The shim asks the same before it maps one.
bool stays_in_its_layer(const File& file);

}  // namespace readshim
