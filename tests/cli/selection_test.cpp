// Windows, phases and groups, in `report` and `export`.
#include "tests/support/sandbox.h"

namespace {

std::map<std::string, uint64_t> files_by_group(const Json& report) {
  std::map<std::string, uint64_t> counts;
  for (const Json& group : report["groups"]) counts[group["name"]] = group["files"];
  return counts;
}

class Windows : public Sandbox {
 protected:
  // Reads one file, sleeps, and reads another.
  void SetUp() override {
    Sandbox::SetUp();
    make_data("early", 4 * kMiB);
    make_data("late", 8 * kMiB);
    whole_ = traced("sh -c 'dd if=early of=/dev/null bs=4k; sleep 1; dd if=late of=/dev/null bs=4k'");
    const std::string end = ok("readshim export --format jsonl --path early | tail -n 1");
    middle_ = std::to_string(Json::parse(end)["start_ns"].get<double>() / 1e9 + 0.5);
  }

  Json whole_;
  std::string middle_;
};

TEST_F(Windows, TheTwoPartsAddUpToTheWhole) {
  const Json before = report("--to " + middle_);
  const Json after = report("--from " + middle_ + "s");
  EXPECT_EQ(file_in(before, "early")["read_bytes"], 4 * kMiB);
  EXPECT_EQ(file_in(after, "late")["touched_bytes"], 8 * kMiB);
  EXPECT_LACKS(after["files"].dump(), "/early");
  for (const char* figure : {"read_bytes", "read_calls"})
    EXPECT_EQ(before["totals"][figure].get<uint64_t>() + after["totals"][figure].get<uint64_t>(),
              whole_["totals"][figure]);
  EXPECT_NEAR(before["wall_seconds"].get<double>() + after["wall_seconds"].get<double>(),
              whole_["wall_seconds"], 1e-3);
  EXPECT_NEAR(after["window"]["from_seconds"], std::stod(middle_), 1e-6);
  EXPECT_TRUE(whole_["window"].is_null());
}

TEST_F(Windows, WhatCannotBeCutIsNull) {
  const Json totals = report("--from " + middle_)["totals"];
  for (const char* figure : {"device_bytes", "major_faults", "minor_faults", "read_amplification"})
    EXPECT_TRUE(totals[figure].is_null()) << figure;
}

TEST_F(Windows, AMappingThatIsUsedLaterAddsNoThroughput) {
  REQUIRE_FEATURE("first touches");
  write_file("late.py", R"(import mmap, time
file = open("late")
pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
time.sleep(1)
sum(pages[::4096])
)");
  ok("readshim run -q python3 late.py");
  const Json totals = report("--path late --to 0.9")["totals"];
  EXPECT_EQ(totals["throughput_bytes_per_second"], 0);
  EXPECT_GT(report("--path late --from 0.9")["totals"]["throughput_bytes_per_second"], 0);
}

TEST_F(Windows, PhasesLeaveOutTheSleep) {
  ASSERT_GE(whole_["phases"].size(), 2U);
  double busy_seconds = 0;
  for (const Json& phase : whole_["phases"]) {
    busy_seconds += phase["to_seconds"].get<double>() - phase["from_seconds"].get<double>();
    EXPECT_GT(phase["throughput_bytes_per_second"], whole_["totals"]["throughput_bytes_per_second"]);
  }
  EXPECT_LT(busy_seconds, whole_["wall_seconds"].get<double>() - 0.8);
  for (const std::string format : {"text", "markdown", "html"})
    EXPECT_CONTAINS(ok("readshim report --format " + format), "busy");
}

TEST_F(Windows, ExportTakesTheSamePart) {
  EXPECT_EQ(
      ok("readshim export --format csv --from " + middle_ + " --path early --path late | grep -c ,read,"),
      "2049\n");
  EXPECT_EQ(run("readshim export --format csv --exclude late | grep -c /late,").out, "0\n");
}

TEST_F(Windows, BadTimesAreRefused) {
  expect_refusal("readshim report --from 2s --to 1s", "is not after");
  expect_refusal("readshim report --from 500m", "--from");
  EXPECT_CONTAINS(run("readshim export --format csv --from 500m").err, "--from");
  expect_refusal("readshim report --to soon", "soon");
}

class Groups : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    make_data("hot.db", 4 * kMiB);
    ok("numbered_files make a 30 4096 && numbered_files make b 20 4096");
    traced("sh -c 'numbered_files read a 30 1 hot.db 5000; numbered_files read b 20 2'");
  }
};

TEST_F(Groups, ByUseFolderSuffixAndName) {
  using Counts = std::map<std::string, uint64_t>;
  const std::string only = "--path '*.dat' --path hot.db ";
  EXPECT_EQ(files_by_group(report(only)),
            (Counts{{folder() + "/a/*.dat", 30}, {folder() + "/b/*.dat", 20}, {folder() + "/hot.db", 1}}));
  EXPECT_EQ(files_by_group(report(only + "--by dir")),
            (Counts{{folder() + "/a", 30}, {folder() + "/b", 20}, {folder(), 1}}));
  EXPECT_EQ(files_by_group(report(only + "--by suffix")), (Counts{{".dat", 50}, {".db", 1}}));
  EXPECT_EQ(files_by_group(report(only + "--group 'small=a/*' --group ' small = b/1?.dat'")),
            (Counts{{"small", 40}, {"(other files)", 11}}));
}

TEST_F(Groups, TheirFiguresAddUpToTheTotals) {
  const Json result = report();
  for (const char* figure : {"read_calls", "read_bytes", "touched_bytes"}) {
    uint64_t sum = 0;
    for (const Json& group : result["groups"]) sum += group[figure].get<uint64_t>();
    EXPECT_EQ(sum, result["totals"][figure]) << figure;
  }
}

TEST_F(Groups, EveryFormatHasThemAndANameStaysText) {
  EXPECT_CONTAINS(ok("readshim report"), "a/*.dat");
  EXPECT_LACKS(ok("readshim report --by file"), "*.dat");
  for (const std::string format : {"text", "csv", "markdown", "html"})
    EXPECT_CONTAINS(ok("readshim report --group 'tables=*.dat' --format " + format), "tables") << format;
  EXPECT_LACKS(ok("readshim report --group '<b>x=*.dat' --format html"), "<b>x");
  ok(R"(cp hot.db $'bad\xff.db' && readshim run -q -o odd cksum bad*.db)");
  EXPECT_EQ(report(R"(--path 'bad\xff.db' odd)")["totals"]["read_bytes"], 4 * kMiB);
  expect_refusal("readshim report --group '*.dat'", "NAME=GLOB");
  expect_refusal("readshim report --group 'a=*.dat' --by dir", "leave one out");
}

TEST_F(Sandbox, SharedMemoryIsNotTheProgramsData) {
  if (run("test -w /dev/shm").status != 0) GTEST_SKIP() << "/dev/shm is not writable";
  make_data("data", kMiB);
  write_file("shares.py", R"(import mmap, tempfile
with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
    file.truncate(8 << 20)
    mmap.mmap(file.fileno(), 0)[:] = bytes(8 << 20)
)");
  const Json result = traced("sh -c 'python3 shares.py; use_file data map scan'");
  EXPECT_EQ(result["totals"]["mapped_bytes"], kMiB);
  EXPECT_LACKS(result["groups"].dump(), "/dev/shm");
  EXPECT_CONTAINS(ok("readshim report"), "shared memory");
}

}  // namespace
