// The temporary file in which `replay` hands a trace's reads to the process that repeats them.
//
//   | ScriptHead | paths, each ending in NUL | batch | batch | ...
//   a batch is  | BatchHead | Openings | each worker's Steps |
//
// A *worker* is a thread of the replay, and a *slot* holds a descriptor. The workers run a batch side by side
// and then wait for each other, which keeps them in about the recorded order. Only one batch is in memory at
// a time.
#pragma once

#include <array>
#include <cstdint>

namespace readshim {

inline constexpr const char* kPlayScript = "--play-script";
inline constexpr const char* kZeroCopy = "zero-copy";
inline constexpr uint32_t kMostWorkers = 256;
inline constexpr uint32_t kLongestStep = 16 << 20;

struct ScriptHead {
  uint64_t path_bytes = 0;  // a multiple of 8
  uint64_t workers = 0;
};

struct BatchHead {
  uint64_t bytes = 0;  // with this head
  uint64_t openings = 0;
  std::array<uint32_t, kMostWorkers> steps{};
};

// The file is opened by the first step that needs it.
struct Opening {
  uint64_t path = 0;  // its offset among the paths
  uint32_t slot = 0;
  uint16_t is_direct = 0;
  uint16_t advice = 0;  // a POSIX_FADV_ number
};

struct Step {
  enum Action : uint32_t { read, close, advise };  // `advise` plus a POSIX_FADV_ number
  uint64_t offset;
  uint32_t length;
  uint32_t slot : 28;
  uint32_t action : 4;
};
static_assert(sizeof(Opening) == 16 && sizeof(Step) == 16);

}  // namespace readshim
