// What depends on the program's C library. These run on this machine's, and scripts/systems/libc runs them on
// the others.
#include "tests/support/sandbox.h"

namespace {

class OtherLibc : public Sandbox {};

TEST_F(OtherLibc, AProgramFindsOnlyTheFunctionsThatItsLibcHas) {
  const std::string alone = run("asks_libc").out;
  EXPECT_CONTAINS(alone, "read = 1");
  EXPECT_CONTAINS(alone, "= 1280");
  EXPECT_EQ(run("LD_PRELOAD=$SHIM asks_libc").out, alone);
  EXPECT_EQ(run("readshim run -q --io mmap asks_libc").out, alone);
}

TEST_F(OtherLibc, ThreadsAndStdioAreSeenAndServed) {
  EXPECT_EQ(run("readshim run -q --io mmap asks_libc").status, 3);
  const Json result = report();
  const Json file = file_in(result, "data");
  EXPECT_GE(file["read_bytes"].get<int>(), 150'000);
  EXPECT_EQ(file["rewritten_bytes"], file["read_bytes"]);
  EXPECT_FALSE(finding_ids(result["findings"]).contains("stdio-unseen"));
}

TEST_F(OtherLibc, ASecondCopyOfTheShimCountsNothingTwice) {
  const auto bytes_under = [&](const std::string& start) {
    run("rm -rf t; " + start + " sh -c 'asks_libc; cksum small'");
    return report("--path data --path small t")["totals"]["read_bytes"];
  };
  ok("cp $SHIM . && echo too short to be mapped > small");
  const Json once = bytes_under("readshim run -q -o t");
  EXPECT_EQ(bytes_under("LD_PRELOAD=$SHIM:$PWD/libreadshim.so READSHIM_IO=mmap READSHIM_TRACE=t"), once);
  EXPECT_EQ(bytes_under("LD_PRELOAD=$PWD/libreadshim.so READSHIM_STANDBY=1 readshim run -q -o t"), once);
  EXPECT_EQ(ok("LD_PRELOAD=$PWD/libreadshim.so:libm.so.6 readshim run -q printenv LD_PRELOAD"),
            ok("echo $SHIM:libm.so.6"));
}

TEST_F(OtherLibc, TheCommandAndItsStatusAreKnownWithNoLauncher) {
  for (const auto& [arguments, status] : {std::pair{"", 3}, {" by-exit", 4}}) {
    run(std::string("rm -rf t; LD_PRELOAD=$SHIM READSHIM_TRACE=t asks_libc") + arguments);
    const Json result = report("t");
    EXPECT_EQ(result["exit_status"], status);
    EXPECT_EQ(result["command"].size(), status == 3 ? 1U : 2U);
    EXPECT_EQ(result["command"][0], "asks_libc");
  }
}

TEST_F(OtherLibc, AStoreAfterMprotectWithinAPageReachesTheFile) {
  EXPECT_EQ(ok("readshim run -q --io preread:stable libc_corners"), ok("libc_corners"));
  EXPECT_GT(file_in(report(), "stored")["loaded_bytes"], 0);
}

TEST_F(OtherLibc, CallSitesAreRecordedOrSaidToBeMissing) {
  run("readshim run -q --stacks asks_libc");
  const Json result = report();
  EXPECT_NE(result["call_sites"].dump().find("main") != std::string::npos,
            finding_ids(result["findings"]).contains("no-libunwind"));
}

class Musl : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    make_data("data", 1 << 20);
    write_file("sum.c", R"(#include <stdio.h>
      int main(void) {
        FILE* file = fopen("data", "r");
        unsigned sum = 0;
        for (int c; (c = getc(file)) != EOF;) sum = sum * 31 + c;
        return printf("%u\n", sum) < 0 || fclose(file);
      })");
    if (run("musl-gcc sum.c -o sum").status != 0) GTEST_SKIP() << "musl-gcc is not installed";
  }
};

TEST_F(Musl, AProgramIsTracedAsTheCommandAndAsAChild) {
  for (const std::string command : {"./sum", "sh -c './sum; true'"}) {
    EXPECT_EQ(ok("readshim run -q --io mmap " + command), ok("./sum"));
    EXPECT_EQ(file_in(report(), "data")["read_bytes"], 1 << 20);
    EXPECT_GT(file_in(report(), "data")["rewritten_bytes"], 900'000);
    EXPECT_EQ(report()["complete"], true);
  }
}

// musl with one name changed stands for a C library that the shim has never met.
TEST_F(Musl, OnAnUnknownLibcTheProgramRunsUntraced) {
  ok("sed s/_dl_debug_addr/_dl_debug_else/g /lib/ld-musl-*.so.1 > loader && chmod +x loader && "
     "musl-gcc sum.c -o unknown -Wl,--dynamic-linker=$PWD/loader");
  const Result result = run("readshim run -q --io mmap ./unknown");
  EXPECT_EQ(result.out + result.err, ok("./sum"));
  EXPECT_CONTAINS(message_of(report()["findings"], "untraced-program"), "a C library other than");
}

}  // namespace
