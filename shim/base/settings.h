// What the environment asked for. Read once, before anything else runs, and constant afterwards, except that
// on standby each session brings its own policy and trace: see core/standby.h.
#pragma once

#include <array>
#include <string_view>

#include "shim/abi/environment.h"
#include "shim/abi/evicted_files.h"
#include "shim/abi/policy.h"
#include "shim/base/fork.h"

namespace readshim::shim {

struct Settings {
  const abi::Policy* policy = nullptr;
  std::string_view policy_text;
  const char* trace_folder = nullptr;  // absolute
  const char* annex = nullptr;         // see abi::kEnvAnnex
  abi::LogMode log = abi::LogMode::off;
  abi::TouchMode touch = abi::TouchMode::off;
  uint64_t max_trace = abi::kDefaultMaxTrace;
  uint64_t until_ns = 0;  // see abi::kEnvUntil; 0 for no end
  bool stacks = false;
  bool follow = false;
  bool keep_cache = false;
  bool standby = false;
  bool allows_quick_reads = false;       // see core/quick_copy.h
  abi::EvictedFiles* evicted = nullptr;  // set if each file is to start out cold
  std::string_view safe_calls;           // see abi/optional_calls.h
  // Our copies of the NAME=VALUE entries that were set, in the order of abi::kVariables.
  std::array<char*, abi::kVariables.size()> entries{};

  // What any rule of the policy does.
  bool uses_globs = false;
  bool uses_advice = false;

  bool logging() const { return log != abi::LogMode::off; }
};

inline READSHIM_INHERITED Settings settings;

// False if nothing is set, or if a value is bad, of which it complains on stderr.
bool read_settings();

// Writes one line to stderr, saying that the program runs untouched.
void complain(std::string_view variable, std::string_view problem, std::string_view word);

}  // namespace readshim::shim
