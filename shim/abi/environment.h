// The environment variables that configure the library, and the words that they take.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace readshim::abi {

inline constexpr const char* kEnvIo = "READSHIM_IO";
inline constexpr const char* kEnvTrace = "READSHIM_TRACE";
inline constexpr const char* kEnvLog = "READSHIM_LOG";
inline constexpr const char* kEnvMaxTrace = "READSHIM_MAX_TRACE";
inline constexpr const char* kEnvTouch = "READSHIM_TOUCH";
inline constexpr const char* kEnvStacks = "READSHIM_STACKS";
// Log and rewrite nothing until a controller asks: see doorbell.h.
inline constexpr const char* kEnvStandby = "READSHIM_STANDBY";
// Set by the launcher: put the library back when a program execs with a cleared environment.
inline constexpr const char* kEnvFollow = "READSHIM_FOLLOW";
// Set by the launcher: count touched pages less exactly rather than evict a file to count them.
inline constexpr const char* kEnvKeepCache = "READSHIM_KEEP_CACHE";
// Set by the launcher under a seccomp filter: see optional_calls.h.
inline constexpr const char* kEnvSafeCalls = "READSHIM_SAFE_CALLS";
// Set by the launcher: see switchboard.h.
inline constexpr const char* kEnvLive = "READSHIM_LIVE";
// Set by the launcher: see evicted_files.h.
inline constexpr const char* kEnvEvict = "READSHIM_EVICT";
// Set by the launcher: where a process writes its trace after a change of user has closed the folder to it.
inline constexpr const char* kEnvAnnex = "READSHIM_ANNEX";
// Set by the launcher: the real time, in microseconds, from which no more reads are rewritten.
inline constexpr const char* kEnvUntil = "READSHIM_UNTIL";

inline constexpr std::array kVariables{kEnvIo,     kEnvTrace,   kEnvLog,       kEnvMaxTrace,  kEnvTouch,
                                       kEnvStacks, kEnvFollow,  kEnvKeepCache, kEnvSafeCalls, kEnvLive,
                                       kEnvEvict,  kEnvStandby, kEnvAnnex,     kEnvUntil};

// Beside the library in the portable archive. It has what the system may lack, such as libunwind.
inline constexpr const char* kBundleFolder = "readshim";

enum class LogMode : uint8_t { calls, counts, off };
inline constexpr std::array<std::string_view, 3> kLogModeNames{"calls", "counts", "off"};

enum class TouchMode : uint8_t { bound, exact, off };
inline constexpr std::array<std::string_view, 3> kTouchModeNames{"bound", "exact", "off"};

inline constexpr uint64_t kDefaultMaxTrace = uint64_t{1} << 30;

}  // namespace readshim::abi
