// What this machine says of its memory and limits.
#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>

namespace readshim {

std::string host_name();
std::string kernel_release();
uint64_t page_size();
inline uint64_t in_ns(timespec time) { return time.tv_sec * 1'000'000'000ULL + time.tv_nsec; }
uint64_t realtime_ns();
uint64_t monotonic_ns();
// As far as this process may.
void raise_descriptor_limit();

// Physical memory, or this process's cgroup limit if that is lower.
uint64_t memory_limit();
std::optional<uint64_t> max_map_count();
// Bytes moved to and from swap since boot, by all processes.
std::optional<uint64_t> swap_traffic();

// Whether the shim can guard against inline system calls here: see shim/core/guard.h.
bool can_guard_inline_calls();

// For the templates in shim/abi.
long system_call(long number, long a, long b, long c, long d, long e = 0);
inline constexpr auto kSystemCall = [](long number, auto... arguments) {
  return system_call(number,
                     (long)arguments...);  // NOLINT(google-readability-casting): pointers and integers
};

}  // namespace readshim
