// `readshim prefetch`, the arm of `compare --prefetch`, and profiles through ptrace.
#include "tests/support/sandbox.h"

namespace {

class Prefetch : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    REQUIRE_FEATURE("direct I/O");  // and so a file that can be evicted
    make_data("data", 16 << 20);
  }

  void evict() const { ok("sync data; dd if=data iflag=nocache count=0 status=none"); }
  uint64_t cached() const { return std::stoull(ok("fincore --bytes --noheadings --output RES data")); }
  Json prefetched(const std::string& options = "", int status = 0) const {
    evict();
    const Result result = run("readshim prefetch --format json --path data " + options);
    EXPECT_EQ(result.status, status) << result.err;
    return Json::parse(result.out);
  }
};

TEST_F(Prefetch, LoadsTheTouchedPagesAndNoOthers) {
  ok("readshim run -q pick_pages data read 300");
  const std::string before = ok("cksum data; stat -c %y data");
  EXPECT_EQ(prefetched("--dry-run")["cached_before_bytes"], 0);
  EXPECT_EQ(cached(), 0U);
  const Json result = prefetched();
  EXPECT_EQ(result["bytes"], 300 * kPage);
  EXPECT_EQ(cached(), 300 * kPage);
  ok("readshim run -q -o after pick_pages data read 300");
  EXPECT_EQ(cached(), 300 * kPage) << "they are the ones that the program reads";
  EXPECT_EQ(ok("cksum data; stat -c %y data"), before);
}

TEST_F(Prefetch, MergesNeighbours) {
  ok("readshim run -q pick_pages data scan 1024");
  EXPECT_EQ(prefetched()["requests"], 32);
  EXPECT_EQ(cached(), 1024 * kPage);
}

TEST_F(Prefetch, LoadsTheTouchesOfAMapping) {
  REQUIRE_FEATURE("exact counting");
  ok("readshim run -q --touch exact pick_pages data map 50");
  EXPECT_EQ(prefetched()["may_include_untouched"], false);
  EXPECT_EQ(cached(), 50 * kPage);
}

TEST_F(Prefetch, KeepsWhatWasUsedFirstWithinItsLimit) {
  ok("readshim run -q pick_pages data read 300");
  const Json result = prefetched("--limit 400K");
  EXPECT_EQ(result["bytes_past_limit"], 200 * kPage);
  EXPECT_CONTAINS(message_of(result["warnings"], "left-out"), "used last");
  ok("pick_pages data read 100");
  EXPECT_EQ(cached(), 100 * kPage);
}

TEST_F(Prefetch, LeavesOutAChangedFileByName) {
  ok("readshim run -q pick_pages data read 300; echo more >> data");
  const Json result = prefetched("", 1);
  EXPECT_EQ(result["left_out"][0]["path"], folder() + "/data");
  EXPECT_EQ(result["left_out"][0]["reason"], "changed");
  EXPECT_EQ(cached(), 0U);
  EXPECT_FALSE(finding_ids(prefetched("--changed-files")["warnings"]).contains("not-cached"));
  EXPECT_EQ(cached(), 300 * kPage);
  ok("truncate -s 1M data");
  EXPECT_EQ(prefetched("--changed-files")["left_out"][0]["reason"], "shorter than its reads");
  ok("rm data; mkfifo data");
  EXPECT_CONTAINS(run("readshim prefetch --changed-files --path data | tr -s ' \\n' ' '").out,
                  "not an ordinary file");
  expect_refusal("readshim prefetch --limit lots", "--limit takes a size");
}

TEST_F(Prefetch, TheArmIsTheUntouchedProgramBesideAPrefetch) {
  const Json result = compared("--prefetch --runs 2 -- pick_pages data read 300");
  EXPECT_EQ(result["cache"], "cold");
  EXPECT_EQ(result["arms"].size(), 2U);
  const Json& arm = result["arms"][1];
  EXPECT_EQ(arm["io"], "prefetch");
  EXPECT_EQ(arm["same_output"], true);
  EXPECT_GE(arm["device_bytes"], 300 * kPage) << "what the prefetch fetches counts for the arm";
  EXPECT_CONTAINS(result["reasons"].dump(), "is no policy to apply");
  EXPECT_TRUE(result["preload_line"].is_null());
  EXPECT_EQ(compared("--prefetch --cache warm --runs 2 -- cksum data", 1)["arms"][1]["verdict"],
            "not-applied");
  expect_refusal("readshim compare --prefetch --live --load true sleep 9", "--live cannot take --prefetch");
}

// The program reads one part of its file, the next in each run. It waits first, so the prefetch has surely
// been.
TEST_F(Prefetch, TheArmLoadsTheProfilesPagesAndSaysIfARunTookOthers) {
  write_file("moves.sh",
             "echo >> runs; sleep 0.2; fincore --bytes --noheadings --output RES data >> seen\n"
             "dd if=data of=/dev/null bs=1M count=1 skip=$(wc -l < runs) status=none");
  const Json result = compared("--prefetch --runs 2 --check true -- sh moves.sh");
  EXPECT_EQ(ok("tail -n 4 seen | sort -n | xargs"), "0 0 1048576 1048576\n");
  EXPECT_TRUE(finding_ids(result["warnings"]).contains("unforeseen-reads"));
}

TEST_F(Prefetch, AStaticProgramsFilesAreFoundThroughPtrace) {
  REQUIRE_FEATURE("ptrace");
  const Json result =
      compared("--prefetch --vs 'busybox sha1sum data' --check true --runs 2 -- busybox md5sum data");
  EXPECT_EQ(result["cache_files"], 1);
  EXPECT_EQ(result["arms"].size(), 3U);
  for (const Json& arm : result["arms"]) EXPECT_GE(arm["device_bytes"], 16 << 20) << arm["io"];
}

}  // namespace
