// The temporary file in which `replay` hands a trace's reads to the process that repeats them.
//
//   | ScriptHead | paths, each ending in NUL | batch | batch | ...
//   a batch is  | BatchHead | Openings | untimed Steps | each worker's Steps |
//
// A *worker* is a thread of the replay, and a *slot* holds a descriptor. The workers run a batch side by side
// and then wait for each other, which keeps them in about the recorded order. Only one batch is in memory at
// a time. One script serves all the arms, each of which plays it in its own Manner.
#pragma once

#include <array>
#include <cstdint>

namespace readshim {

inline constexpr uint32_t kMostWorkers = 256;
inline constexpr uint32_t kLongestStep = 16 << 20;
inline constexpr uint32_t kMostDepth = 1024;
inline constexpr uint64_t kScriptPage = 4096;
inline constexpr uint64_t kLastOffset = (uint64_t{1} << 52) - 1;

struct ScriptHead {
  uint64_t path_bytes = 0;  // a multiple of 8
  uint32_t workers = 0;
  uint32_t depth = 0;  // the greatest of any step
};

struct BatchHead {
  uint64_t bytes = 0;  // with this head
  uint32_t openings = 0;
  uint32_t untimed_steps = 0;
  std::array<uint32_t, kMostWorkers> steps{};
};

// How the program got at a file's bytes.
enum class Access : uint16_t { cached, direct, mapped };

// The file is opened by the first step that needs it.
struct Opening {
  uint64_t path = 0;  // its offset among the paths
  uint32_t slot = 0;
  Access access = Access::cached;
  uint16_t advice = 0;  // a POSIX_FADV_ number
};

struct Step {
  enum Action : uint32_t {
    read,          // `argument` is the depth: 0 to wait for it, or else how many may be in flight with it
    read_along,    // the same, but submitted by one system call with the read before it
    touch,         // of the program's mapping
    read_touched,  // takes the place of one or more of those, in an arm that does not map
    fadvise,       // `argument` is the advice
    madvise,       // the same, with a length in pages. An untimed one is given as soon as the file is mapped.
    warm,          // untimed: faults in a page that the program had used before the window
    close,
  };
  uint64_t offset : 52;
  uint64_t argument : 12;
  uint32_t length;
  uint32_t slot : 28;
  uint32_t action : 4;
};
static_assert(sizeof(Opening) == 16 && sizeof(Step) == 16);

}  // namespace readshim
