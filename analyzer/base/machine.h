// What this machine says of its memory, limits and storage.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace readshim {

std::string host_name();
std::string kernel_release();
uint64_t page_size();

// Physical memory, or this process's cgroup limit if that is lower.
uint64_t memory_limit();
std::optional<uint64_t> max_map_count();
// Bytes moved to and from swap since boot, by all processes.
std::optional<uint64_t> swap_traffic();

struct Storage {
  std::string file_system;
  std::string device;  // empty if there is no block device
  bool is_network = false;
  bool in_memory = false;
  bool is_virtual = false;  // such a disk often claims to spin when it does not
  std::optional<bool> rotational;
  std::optional<uint64_t> read_ahead_bytes;

  bool spins() const { return rotational.value_or(false) && !is_virtual; }
};
std::optional<Storage> storage_of(const std::string& path);

// For the templates in shim/abi/kernel.h.
long system_call(long number, long a, long b, long c, long d);
inline constexpr auto kSystemCall = [](long number, auto... arguments) {
  return system_call(number,
                     (long)arguments...);  // NOLINT(google-readability-casting): pointers and integers
};

}  // namespace readshim
