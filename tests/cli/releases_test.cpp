// What a release wrote opens, whole, in every later one. These fixtures were written by commit ee038cc, or
// where they say so by 0.2.0, on a host named "example", and are never made anew. Older ones are in
// report_test.cpp and results_test.cpp.
#include "tests/support/sandbox.h"

namespace {

class Released : public Sandbox {
 protected:
  static std::string fixture(const std::string& name) { return R"( "$SOURCE"/tests/fixtures/)" + name; }

  // On one line, and without the backslashes by which Markdown escapes.
  std::string shown(const std::string& format, const std::string& path) const {
    return ok("set -o pipefail; readshim report --format " + format + path +
              R"( | tr -d '\\' | tr -s ' \n' ' ')");
  }

  void expect_shown(const std::string& path, const std::vector<std::string>& phrases,
                    const std::vector<std::string>& in_csv) const {
    for (const std::string format : {"text", "markdown", "html"}) {
      const std::string page = shown(format, path);
      for (const std::string& phrase : phrases) EXPECT_CONTAINS(page, phrase) << format;
    }
    const std::string table = shown("csv", path);
    for (const std::string& cells : in_csv) EXPECT_CONTAINS(table, cells);
  }

  void expect_result(const std::string& name, const std::vector<std::string>& phrases,
                     const std::vector<std::string>& in_csv) const {
    const std::string path = fixture("results/" + name + ".json");
    EXPECT_EQ(report(path), Json::parse(ok("cat" + path)));
    expect_shown(path, phrases, in_csv);
  }

  // As many calls of that name are in each export that has them all.
  void expect_exported(const std::string& path, const std::string& call, int count) const {
    for (const auto& [format, text] : {std::pair{"csv", "," + call + ","},
                                       {"jsonl", R"("call":")" + call + '"'},
                                       {"perfetto", R"("name":")" + call + '"'}}) {
      EXPECT_EQ(std::stoi(ok(std::string("readshim export --format ") + format + path + " | grep -cF '" +
                             text + "'")),
                count)
          << format;
    }
  }
};

// readshim run walks_mapping scan, on a file of 1 MiB.
TEST_F(Released, ATraceWithFirstTouches) {
  const std::string path = fixture("v1-first-touches");
  const Json result = report(path);
  EXPECT_EQ(result["complete"], true);
  EXPECT_EQ(result["findings"], Json::array());
  const Json file = file_in(result, "data");
  EXPECT_EQ(file["touched_bytes"], 1 << 20);
  EXPECT_EQ(file["first_touches"]["source"], "faults");
  EXPECT_EQ(file["first_touches"]["count"], 17);
  EXPECT_EQ(file["first_touches"]["timed_bytes"], 1 << 20);
  EXPECT_EQ(file["mapping_pattern"]["sequential"], 17);
  expect_shown(path, {"17 faults", "at most 1 MiB", "sequential"},
               {"/opt/example/data,0,0,0,1048576,1048576,upper,", ",sequential"});
  expect_exported(path, "mmap", 1);
}

// readshim run --via ptrace sh -c 'dd if=data bs=4k count=100; touches other 1 exit'
TEST_F(Released, ATraceByPtrace) {
  const std::string path = fixture("v1-ptrace");
  const Json result = report(path);
  EXPECT_EQ(result["complete"], true);
  EXPECT_EQ(result["via"], "ptrace");
  EXPECT_EQ(result["processes"].size(), 3U);
  EXPECT_EQ(finding_ids(result["findings"]), std::set<std::string>{"timings-inflated"});
  const Json data = file_in(result, "data");
  EXPECT_EQ(data["read_calls"], 100);
  EXPECT_EQ(data["read_bytes"], 409'600);
  EXPECT_TRUE(data["latency_ns"]["p50"].is_null());
  EXPECT_EQ(file_in(result, "other")["touched_bytes"], 256 << 10);
  EXPECT_EQ(file_in(result, "other")["first_touches"]["count"], 5);
  expect_shown(path, {"400 KiB in 100 calls", "unknown under ptrace", "5 faults"},
               {"/opt/example/data,100,409600,", "/opt/example/other,0,0,0,262144,262144,upper,"});
  expect_exported(path, "read", 100);
  EXPECT_EQ(ok("readshim export --format fio" + path + " | grep -c 'data read [0-9]* 4096$'"), "100\n");
}

TEST_F(Released, AResultOfTune) {
  expect_result(
      "0.1.0-tune",
      {"mmap@hot.db wins: 2.00x (2.00 to 2.00)", "0.77x (0.77 to 0.77)", "it is 2.60x", "40,001", "0.556x",
       "mmap:populate@hot.db", "Map each file once", "READSHIM_IO=mmap@hot.db bash scored"},
      {"mmap@hot.db,faster,4,0.124498852,", "mmap,slower,4,"});
}

TEST_F(Released, AResultOfReplay) {
  expect_result("0.1.0-replay",
                {"zero-copy wins: 2.53x (1.88 to 3.41)", "188 KiB in 3,000 reads", "863 us", "1.02x",
                 "about 1.14x as fast"},
                {"zero-copy,faster,3,0.000572442,", ",0.000863146,1.14123"});
}

TEST_F(Released, AResultOfDiff) {
  expect_result("0.1.0-diff",
                {"8,193", "1024x", "/opt/example/data", "small-reads", "went from 512 KiB to 1 MiB (2x)"},
                {"total,,read_calls,8,8193,", "file,/opt/example/data,read_bytes,524288,1048576,1",
                 "finding,small-reads,raised,0,1,"});
}

TEST_F(Released, AResultOfALiveComparison) {
  expect_result("0.1.0-live",
                {"1.17x (0.88 to 1.55)", "in slices of 20 ms", "1.76 GB/s", "2.04 GB/s", "about 12 rounds",
                 "The load was ended after 1.06 s"},
                {"mmap,inconclusive,4,", ",2042226263.5"});
}

// By 0.2.0: readshim run --touch exact --device iops=500 sh -c 'pick_pages data read 50; touches other 0
// populate; exit 3'
TEST_F(Released, ATraceForADevice) {
  const std::string path = fixture("v1-device");
  const Json result = report(path);
  EXPECT_EQ(result["complete"], true);
  EXPECT_EQ(result["totals"]["device_requests"], 52);
  EXPECT_NEAR(result["totals"]["estimated_seconds"].get<double>(), 0.109, 0.001);
  expect_shown(path, {"exit status 3", "208 KiB (exact)", "1 MiB prefaulted", "500 IOPS"},
               {"/opt/example/data,50,204800,", "/opt/example/other,0,0,0,1048576,8192,exact,1048576,"});
  expect_exported(path, "pread", 50);
}

TEST_F(Released, AResultForADevice) {
  expect_result("0.2.0-device",
                {"mmap wins: 14.80x (13.66 to 16.03)", "500 IOPS", "1.22x (1.20 to 1.23)", "4.76 KiB"},
                {"prefetch,faster,3,0.002117905,", ",500,,,,estimated"});
}

TEST_F(Released, AResultOfReplayingTouches) {
  expect_result("0.2.0-replay",
                {"depth=4 wins: 8.04x (5.27 to 12.27)", "156 KiB in first touches", "hidden-touches"},
                {"pread,faster,3,0.002087158,"});
}

}  // namespace
