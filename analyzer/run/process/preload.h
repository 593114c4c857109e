// Getting the library into a program.
#pragma once

#include <string>
#include <vector>

#include "analyzer/run/process/user.h"
#include "analyzer/trace/policy.h"
#include "shim/abi/environment.h"

namespace readshim {

// How the launcher learns when mapped pages are first touched. Samples stand in where faults cannot be had.
enum class TouchTimes : uint8_t { faults, samples, off };
inline constexpr std::array<std::string_view, 3> kTouchTimesNames{"faults", "samples", "off"};

// How calls are seen: by the library, or by a tracer outside the program.
enum class Via : uint8_t { preload, ptrace };
inline constexpr std::array<std::string_view, 2> kViaNames{"preload", "ptrace"};

struct ShimOptions {
  Policy policy;             // from checked_policy()
  std::string trace_folder;  // absolute
  abi::LogMode log = abi::LogMode::calls;
  abi::TouchMode touch = abi::TouchMode::bound;
  uint64_t max_trace = abi::kDefaultMaxTrace;
  bool stacks = false;
  TouchTimes touch_times = TouchTimes::off;
  bool may_evict = true;    // to count exactly on a kernel that has no other way
  bool standby = false;     // then a controller gives the policy and the trace
  std::string switchboard;  // these two name a SharedMemory, or are empty
  std::string evicted_files;
  std::string annex;      // see run/tracing/annex.h
  uint64_t until_ns = 0;  // see abi::kEnvUntil
  Via via = Via::preload;
};

// The policy with its relative globs anchored at the current folder. Throws Error if it is not valid.
Policy checked_policy(const std::string& text);
std::string anchored_glob(const std::string& glob);

// A path of the library that LD_PRELOAD can take. These two throw Error if there is none.
std::string library_path();
// The same for a command that runs as that user, or as any that it may change to.
std::string library_path_for(const std::optional<User>& user);

// What LD_PRELOAD names, less any copy of the shim, as a container whose server is on standby has.
std::string other_preloads();
// Our own environment, less the shim and its settings.
std::vector<std::string> plain_environment();
std::vector<std::string> shim_environment(const ShimOptions& options, const std::string& program,
                                          const std::optional<User>& user);

}  // namespace readshim
