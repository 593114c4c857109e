// A test fixture with a folder of its own, in which to run shell commands as a user would.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <set>
#include <string>

#include "tests/support/json.h"

inline constexpr uint64_t kMiB = 1 << 20;
inline const auto kPage = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));

struct Result {
  int status = 0;
  std::string out;
  std::string err;
};

class Sandbox : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  // readshim and the test programs are on PATH. $BUILD, $SOURCE and $SHIM are set.
  Result run(const std::string& command) const;
  // Its stdout. The test fails unless it succeeds.
  std::string ok(const std::string& command) const;
  // The test fails unless it exits with `status` and one line on stderr that contains `words`.
  void expect_refusal(const std::string& command, const std::string& words, int status = 125) const;

  Json report(const std::string& arguments = "") const;
  // Runs `readshim run -q ARGUMENTS`, which must succeed, and reports on it.
  Json traced(const std::string& arguments) const;
  Json compared(const std::string& arguments, int status = 0) const;

  void write_file(const std::string& name, const std::string& content) const;
  std::string read_file(const std::string& name) const;
  void make_data(const std::string& name, uint64_t size) const;
  const std::string& folder() const { return folder_; }

  // Whether the machine has it, by the probe of that name in features.cpp.
  bool has(const std::string& feature) const;
  // Or on an overlay that may lie on it. A mapping needs `no-races` there.
  bool is_on_xfs() const;

  // Most tests say plain `mmap`. On XFS, one is skipped when it meets the refusal, unless it sets this.
  bool expects_refusal_on_xfs = false;

 private:
  std::string folder_;
};

// The entry of "files" whose path ends in "/name". Throws if there is none.
Json file_in(const Json& report, const std::string& name);
std::set<std::string> finding_ids(const Json& findings);
// The message of the first finding or warning with this id. Throws if there is none.
std::string message_of(const Json& findings, const std::string& id);
uint64_t fallback_calls(const Json& file, const std::string& reason);

#define EXPECT_CONTAINS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)
#define EXPECT_LACKS(text, part) EXPECT_PRED_FORMAT2(testing::IsNotSubstring, part, text)
// Elsewhere, a program that has an inline system call is not rewritten at all.
#define REQUIRE_TRAPS()                                     \
  if (ok("uname -m") != "x86_64\n" || !has("inline calls")) \
  GTEST_SKIP() << "this kernel does not trap inline calls"
#define REQUIRE_FEATURE(feature) \
  if (!has(feature)) GTEST_SKIP() << "the probe for '" << (feature) << "' fails here"
