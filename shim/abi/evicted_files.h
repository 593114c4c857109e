// The memory through which the processes of `run --memory` agree on who evicts a file.
//
// A cached page is charged to whoever read it first, so the cap holds only for files that start out cold. The
// launcher cannot know the files beforehand. So the first process to use each one evicts it, and the others
// leave it. This is shared as a switchboard is, and named by READSHIM_EVICT.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace readshim::abi {

struct EvictedFiles {
  static constexpr uint64_t kMagic = 0x3174636976656d69;

  // Whether the file with this well-mixed key is new. In a crowded table it never is.
  bool add(uint64_t key) {
    constexpr uint64_t kMostProbes = 64;
    for (uint64_t probe = 0; probe < kMostProbes; ++probe) {
      uint64_t found = 0;
      if (keys[(key / 2 + probe) % keys.size()].compare_exchange_strong(found, key | 1)) return true;
      if (found == (key | 1)) return false;
    }
    return false;
  }

  uint64_t magic;
  std::array<std::atomic<uint64_t>, 1 << 18> keys;
};

}  // namespace readshim::abi
