// Each program of tests/programs must observe the same alone and under every strategy.
#include <unistd.h>

#include "tests/support/sandbox.h"

namespace {

struct Arm {
  std::string strategy;
  std::string options;
  std::string when_logged;  // further options of `run`
  std::string environment = {};
};

// What is true of a program, so that an arm may say it.
struct Truth {
  bool stable = true;  // its own changes apart, which the shim sees
  bool libc_only = true;
  bool reads_as_much_each_run = true;
};
const std::vector<Arm> kArms{{"native", "", "--touch exact"},
                             {"mmap", "", ""},
                             {"mmap", ":libc-only", ""},
                             {"mmap", ":min=0,window=16K,populate,advice=random", "--log counts"},
                             {"mmap", ":offset=kernel", "--stacks"},
                             {"direct", "", ""},
                             {"direct", ":chunk=1M", ""},
                             {"direct", ":chunk=4K,depth=8", "", "SYNCED_DATA=1 "},
                             {"direct", ":chunk=4K,depth=8,stable", "", "SYNCED_DATA=1 "},
                             {"buffered", ":chunk=64K,min=0,stable", ""},
                             {"buffered", ":nocache", ""}};

class Hazards : public Sandbox {
 protected:
  // Logged, and with logging off as `compare` times it. Also proves that each strategy served some of the
  // file, so that always falling back cannot pass. Last, it is switched among them all as it runs, and then
  // on standby, in sessions that begin and end at any moment.
  void expect_no_change(const std::string& command, Truth truth = {}) {
    expects_refusal_on_xfs = true;
    const std::string fresh = "rm -rf in && mkdir in && cd in && " +
                              std::string(truth.libc_only ? "LIBC_ONLY=1 " : "") +
                              (truth.stable ? "STABLE=1 " : "");
    const Result alone = run(fresh + command + "; exit $?");
    if (alone.status == 77) GTEST_SKIP() << alone.err;
    ASSERT_NE(alone.out, "") << alone.err;
    const auto expect_the_same = [&](const Arm& arm, const std::string& more) {
      const std::string options = arm.strategy + arm.options + " " + more;
      const Result shimmed =
          run(fresh + arm.environment + "readshim run -q -o ../trace --io " + options + " -- " + command);
      EXPECT_EQ(shimmed.status, alone.status) << options << "\n" << shimmed.err;
      EXPECT_EQ(shimmed.out, alone.out) << options;
    };
    const std::vector<Arm> arms = arms_for(truth);
    uint64_t read_by_calls = 0;
    uint64_t native_read_bytes = 0;
    for (const Arm& arm : arms) {
      if (arm.strategy == "direct" && !has("direct I/O")) continue;
      SCOPED_TRACE(arm.strategy + arm.options);
      expect_the_same(arm, arm.when_logged);
      const Json logged = report("trace");
      const double served = share_served(arm, logged);
      const auto read_bytes = file_in(logged, "data").at("read_bytes").get<uint64_t>();
      expect_the_same(arm, "--log off");
      // With no log, only the kernel's counts can show a rewrite. A program that races reads more in one run
      // than in the next, which would hide a small one. So would the guard's reads of /proc.
      const Json usage = kernel_counts("trace");
      if (arm.strategy == "native") {
        read_by_calls = usage.at("read_chars").get<uint64_t>();
        native_read_bytes = read_bytes;
      } else if (arm.strategy == "mmap" && served > 0.9 && truth.reads_as_much_each_run &&
                 read_bytes == native_read_bytes && (read_bytes > 100'000 || has_option(arm, "libc-only"))) {
        EXPECT_LT(usage.at("read_chars").get<uint64_t>(), read_by_calls);
      } else if (arm.strategy == "direct" && served > 0 && ok("stat -fc %T .") != "btrfs\n") {
        // btrfs answers a direct read from the cache while the data is still being written.
        EXPECT_GT(usage.at("device_bytes").get<uint64_t>(), 0U);
      }
    }
    const Result switched =
        run(fresh + "readshim run -q -o ../trace --io '" + all_of(arms) + "' -- switched " + command);
    EXPECT_EQ(switched.status, alone.status) << "switched\n" << switched.err;
    EXPECT_EQ(switched.out, alone.out) << "switched";
    EXPECT_LACKS(report("trace")["findings"].dump(), "unsafe-position");
    std::vector<Arm> switchable = arms;
    std::erase_if(switchable,
                  [](const Arm& arm) { return has_option(arm, "advice") || has_option(arm, "nocache"); });
    const Result on_standby =
        run("rm -rf of_sessions; mkdir of_sessions; " + fresh +
            R"(in_sessions "$SHIM:$BUILD"/tests/programs/stops_at_start.so ../of_sessions ')" +
            all_of(switchable) + "native' " + command);
    EXPECT_EQ(on_standby.status, alone.status) << "on standby\n" << on_standby.err;
    EXPECT_EQ(on_standby.out, alone.out) << "on standby";
    if (!has("direct I/O")) GTEST_SKIP() << "the direct arms were left out: there is no direct I/O here";
  }

  Json kernel_counts(const std::string& trace) const {
    return Json::parse(ok("cat " + trace + "/*.rsrun")).at("usage");
  }

  bool is_refused_by_scan = false;  // the program has inline calls, and this processor cannot trap them

 private:
  static bool has_option(const Arm& arm, const char* option) {
    return arm.options.find(option) != std::string::npos;
  }

  std::vector<Arm> arms_for(Truth truth) const {
    std::vector<Arm> arms;
    for (Arm arm : kArms) {
      if ((has_option(arm, "stable") && !truth.stable) || (has_option(arm, "libc-only") && !truth.libc_only))
        continue;
      if ((arm.strategy == "mmap" || has_option(arm, "nocache")) && truth.stable && is_on_xfs())
        arm.options += arm.options.empty() ? ":no-races" : ",no-races";
      arms.push_back(arm);
    }
    return arms;
  }

  // But for offset=kernel, which would keep the other arms from holding a position.
  static std::string all_of(const std::vector<Arm>& arms) {
    std::string policy;
    for (const Arm& arm : arms) policy += has_option(arm, "offset") ? "" : arm.strategy + arm.options + ";";
    return policy;
  }

  // The test fails unless the file was served, or every read fell back for a reason that this arm must have.
  double share_served(const Arm& arm, const Json& result) const {
    EXPECT_LACKS(result["findings"].dump(), "corrupt");
    EXPECT_LACKS(result["findings"].dump(), "unsafe-position");
    const Json file = file_in(result, "data");
    const bool served = file.at("rewritten_bytes").get<uint64_t>() > 0;
    const bool is_excused =
        (is_refused_by_scan && !has_option(arm, "libc-only") && fallback_calls(file, "inline-calls") > 0) ||
        (!has_option(arm, "no-races") && is_on_xfs() && fallback_calls(file, "may-race") > 0) ||
        (arm.strategy == "direct" && !has("io_uring") && fallback_calls(file, "locks-need-io-uring") > 0);
    EXPECT_TRUE(arm.strategy == "native" ? !served : served || is_excused) << file.at("fallbacks");
    return served ? file.at("rewritten_bytes").get<double>() / file.at("read_bytes").get<double>() : 0;
  }
};

class Program : public Hazards, public testing::WithParamInterface<const char*> {};

TEST_P(Program, ObservesTheSame) {
  const std::set<std::string> with_other_writers{"follows_writer",         "file_grows",
                                                 "handlers_read_cut_file", "overwritten_under_lock",
                                                 "shared_with_writer",     "truncated_between_reads",
                                                 "truncated_during_reads"};
  expect_no_change(std::string("\"$BUILD\"/tests/programs/") + GetParam(),
                   {.stable = !with_other_writers.contains(GetParam()),
                    .reads_as_much_each_run = GetParam() != std::string("dup2_under_reader")});
}

INSTANTIATE_TEST_SUITE_P(
    Hazards, Program,
    testing::Values("file_grows", "small_file_grows", "truncated_between_reads", "truncated_during_reads",
                    "changed_in_place", "written_through_mapping", "overwritten_under_lock", "odd_sizes",
                    "sparse_and_huge", "not_regular", "null_arguments", "address_limit", "many_files",
                    "shared_by_dup", "shared_by_readers", "shared_with_children", "shared_by_message",
                    "mixed_calls", "number_reused", "takes_our_numbers", "posix_locks",
                    "locks_end_with_close", "read_write", "high_descriptor", "stdio_streams",
                    "early_and_late", "fork_while_reading", "vfork_child", "ends", "changes_identity",
                    "file_size_limit", "seccomp_filter", "own_bus_handler", "bus_blocked_or_ignored",
                    "signals_interrupt", "odd_threads", "fortified_overflow", "failed_dup2",
                    "dup2_while_reading", "log_reopened", "many_sockets", "inside_libc", "mask_of_a_wait",
                    "jump_from_dead_stack", "keeps_access_time", "maps_into_own_hole", "dup2_under_reader",
                    "fork_while_mapping", "loader_lock", "read_inside_malloc", "fork_during_direct",
                    "spawn_refusal", "printed_over", "hole_in_new_thread", "numbers_left", "tries_its_limit",
                    "ours_look_closed", "closed_unseen", "bad_pointers", "handlers_read_cut_file",
                    "shared_with_writer", "shared_with_handler", "slow_close_range", "forks_in_handler",
                    "handler_reads_dup2", "cancelled_close", "cancels_itself", "handler_chain",
                    "idle_threads_wake", "follows_writer", "coroutines", "mask_of_a_context",
                    "unmap_waits_for_thread", "data_limit", "libc_corners"),
    [](const auto& program) { return program.param; });

class Inline : public Program {};

TEST_P(Inline, ObservesTheSame) {
  REQUIRE_TRAPS();
  expect_no_change(GetParam(), {.libc_only = false});
}

INSTANTIATE_TEST_SUITE_P(Hazards, Inline,
                         testing::Values("inline_mixed", "inline_and_signals", "inline_at_thread_ends",
                                         "inline_by_the_million"),
                         [](const auto& program) { return program.param; });

TEST_F(Hazards, FunctionsTakenStraightFromLibc) {
  expect_no_change(R"(bound_to_libc "$BUILD"/tests/programs/deep.so)");
}

TEST_F(Hazards, OwnDirect) {
  REQUIRE_FEATURE("direct I/O");
  expect_no_change("own_direct");
}

TEST_F(Hazards, ClosedByRing) {
  REQUIRE_FEATURE("io_uring");
  is_refused_by_scan = ok("uname -m") != "x86_64\n";
  expect_no_change("closed_by_ring");
}

TEST_F(Hazards, CopiedUpOnOverlayfs) {
  make_data("data", 1 << 20);
  const std::string on_overlay =
      "rm -rf o; mkdir -p o/{lower,upper,work,all}; cp data o/lower; cd o; unshare -rm sh -c "
      "'mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none all && cd all && \"$@\"; s=$?; "
      "chmod -R u+rwx ../work; exit $s' sh ";
  const Result alone = run(on_overlay + "copied_up");
  if (alone.status != 0) GTEST_SKIP() << "cannot mount an overlay: " << alone.err;
  EXPECT_EQ(ok(on_overlay + "readshim run -q -o ../../t --io mmap copied_up"), alone.out);
  EXPECT_EQ(fallback_calls(file_in(report("t"), "data"), "overlay-lower-layer"), 2U);
}

TEST_F(Hazards, HolesOnTmpfsStayHoles) {
  if (run("test $(stat -fc %T /dev/shm) = tmpfs -a -w /dev/shm").status != 0)
    GTEST_SKIP() << "no tmpfs at /dev/shm";
  expect_no_change("holes_in_memory");
}

TEST_F(Hazards, ReadsDuringASlowCloseOfTheSameNumberAreSeen) {
  ok("readshim run -q slow_close");
  EXPECT_EQ(report("--path 'file*'")["totals"]["read_bytes"], 8 << 20);
}

TEST_F(Hazards, WithoutIoUringDirectStillDoesNoHarm) {
  REQUIRE_FEATURE("direct I/O");
  if (run("refused io_uring true").status == 77) GTEST_SKIP() << "seccomp filters are not available";
  const std::string alone = ok("differential 5 4000");
  for (const std::string log : {"off", "calls"})
    EXPECT_EQ(
        ok("refused io_uring readshim run -q --io direct:chunk=64K --log " + log + " differential 5 4000"),
        alone);
  EXPECT_GT(fallback_calls(report()["totals"], "locks-need-io-uring"), 0U);
  EXPECT_GT(report()["totals"]["rewritten_bytes"].get<uint64_t>(), 0U);
}

TEST_F(Hazards, ChunkReadsAheadWithLoggingOff) {
  make_data("data", 4 << 20);
  ok("readshim run -q -o t --log off --io buffered:chunk=1M,stable dd if=data of=/dev/null bs=100 count=2");
  EXPECT_GE(kernel_counts("t").at("read_chars").get<uint64_t>(), 1U << 20);
}

TEST_F(Hazards, ThreadsOnOneDescriptorFetchEachByteOnce) {
  constexpr uint64_t kSize = 16 << 20;
  make_data("data", kSize);
  for (const std::string log : {"off", "calls"}) {
    EXPECT_EQ(ok("readshim run -q -o t --io direct --log " + log + " many_readers"), ok("many_readers"));
    EXPECT_NEAR(kernel_counts("t").at("read_chars").get<double>(), kSize, 100'000) << log;
  }
  EXPECT_EQ(file_in(report("t"), "data")["rewritten_bytes"].get<uint64_t>() > 0, has("direct I/O"));
}

TEST_F(Hazards, ABriefRunUpToTheLimitSwitchesNothingOff) {
  REQUIRE_FEATURE("direct I/O");
  REQUIRE_FEATURE("exact counting");
  const Json file = file_in(traced("--io direct --touch exact tries_its_limit"), "data");
  EXPECT_EQ(file["rewritten_bytes"], 101 * 8192);
  EXPECT_EQ(fallback_calls(file, "descriptor-limit"), 1U);
  EXPECT_EQ(file["mapping_touched_bytes"], sysconf(_SC_PAGESIZE));
}

TEST_F(Hazards, AJumpOutOfACopyLeavesNothingHeld) {
  const std::string alone = ok("jumps_out_of_copy");
  for (const std::string policy : {"mmap:no-races", "buffered:chunk=64K,stable"}) {
    for (const std::string log : {"off", "calls"})
      EXPECT_EQ(ok("readshim run -q --log " + log + " --io " + policy + " jumps_out_of_copy"), alone)
          << policy << log;
    const Json file = file_in(report(), "data");
    EXPECT_EQ(file["rewritten_bytes"], 104 * 100) << policy;
    EXPECT_EQ(file["fallbacks"], Json::array()) << policy;
  }
}

TEST_F(Hazards, ViewsTakeAThirdOfTheFreeMappings) {
  const int limit = std::stoi(ok("cat /proc/sys/vm/max_map_count"));
  make_data("data", 1 << 20);
  const Result alone = run("takes_turns 12000 200 100");
  if (alone.status == 77 || limit < 30'000) GTEST_SKIP() << "the limit of open files or mappings is too low";
  for (const std::string log : {"off", "calls"})
    EXPECT_EQ(ok("readshim run -q --io mmap@data --log " + log + " takes_turns 12000 200 100"), alone.out);
  const Json file = file_in(report(), "data");
  const int mapped = file["rewritten_bytes"].get<int>() / 200;
  EXPECT_NEAR(mapped, std::min(12'000, limit / 6), 50);
  EXPECT_EQ(fallback_calls(file, "mapping-limit"), 2U * (12'000 - mapped));
}

TEST_F(Hazards, RandomSequences) {
  const bool can_be_inline = ok("uname -m") != "x86_64\n" || has("inline calls");
  for (const auto& [seed, truth] : {std::pair{"1", Truth{}},
                                    {"2", {false, !can_be_inline}},
                                    {"3", {false, !can_be_inline}},
                                    {"4", {true, !can_be_inline}}}) {
    expect_no_change(std::string("differential ") + seed + " 8000", truth);
    const Json counted = Json::parse(read_file("switched"));
    EXPECT_GT(counted[1].get<uint64_t>(), 0U) << "rewritten while it was switched";
    EXPECT_GT(counted[0].get<uint64_t>(), report("trace")["totals"]["read_bytes"].get<uint64_t>())
        << "some were not logged";
    const Json in_sessions = Json::parse(read_file("sessions"));
    EXPECT_GT(in_sessions[1].get<uint64_t>(), 0U) << "rewritten on standby";
    EXPECT_GT(in_sessions[2].get<uint64_t>(), 1U) << "sessions";
  }
}

TEST_F(Hazards, ASwitchMakesNoSystemCallAndCostsNoArmItsPosition) {
  make_data("data", 1 << 20);
  const auto calls_of = [&](const std::string& call, int rounds) {
    const std::string program = " switches_itself " + call + " " + std::to_string(rounds);
    const std::string alone = ok(program);
    EXPECT_EQ(ok("strace -o calls -E LD_PRELOAD=$SHIM -E READSHIM_TRACE=t -E "
                 "READSHIM_IO='mmap@none;mmap:no-races@data'" +
                 program),
              alone.substr(0, alone.find(' ') + 1) + std::to_string(rounds * 1000) + "\n");
    return std::stoi(ok("grep -vc 'read.*, 100[,)]' calls"));
  };
  if (run("strace -o /dev/null true").status != 0) GTEST_SKIP() << "strace cannot trace here";
  EXPECT_NEAR(calls_of("pread", 110), calls_of("pread", 10), 20);
  // The position goes to the shim and back in each round: a seek each way, under the lock, and no more.
  EXPECT_LE(calls_of("read", 110) - calls_of("read", 10), 100 * 7);
}

constexpr const char* kHardStacks = R"(hard_stacks "$BUILD"/tests/programs/{first,second}_plugin.so)";

TEST_F(Hazards, HardStacks) { expect_no_change(kHardStacks); }

TEST_F(Hazards, HardStacksHaveTheirCallSites) {
  REQUIRE_FEATURE("call sites");
  const std::string sites = traced(std::string("--stacks ") + kHardStacks)["call_sites"].dump();
  EXPECT_CONTAINS(sites, "first_plugin(int)");
  EXPECT_CONTAINS(sites, "second_plugin(int)");
}

TEST_F(Hazards, MisalignedDirectReadsFailExceptUnderBuffered) {
  REQUIRE_FEATURE("direct I/O");
  const std::string alone = ok("misaligned_direct");
  EXPECT_CONTAINS(alone, "-1, errno 22");
  for (const char* policy : {"native", "mmap", "direct", "direct:chunk=1M"}) {
    EXPECT_EQ(ok(std::string("readshim run -q --io ") + policy + " misaligned_direct"), alone) << policy;
  }
  EXPECT_LACKS(ok("readshim run -q --io buffered misaligned_direct"), "errno 22");
  EXPECT_EQ(file_in(report(), "data")["o_direct"], true);
}

TEST_F(Hazards, ARefusingKernelMeansAFallbackWithItsReason) {
  REQUIRE_FEATURE("direct I/O");
  if (run("refused mmap true").status == 77) GTEST_SKIP() << "seccomp filters are not available";
  for (const auto& [what, policy, program, reason] : std::vector<std::array<std::string, 4>>{
           {"mmap", "mmap", "shared_by_dup", "mmap-refused"},
           {"direct-open", "direct", "shared_by_dup", "direct-unsupported"},
           {"direct-read", "direct", "shared_by_dup", "direct-unsupported"},
           {"io_uring", "direct", "\"$BUILD\"/tests/programs/posix_locks", "locks-need-io-uring"}}) {
    EXPECT_EQ(ok("refused " + what + " readshim run -q --io " + policy + " " + program), ok(program)) << what;
    EXPECT_GT(fallback_calls(file_in(report(), "data"), reason), 0U) << what;
  }
}

TEST_F(Hazards, ADeviceWith16KiBBlocksAndAKernelWithoutDontcache) {
  REQUIRE_FEATURE("direct I/O");
  if (run("refused mmap true").status == 77) GTEST_SKIP() << "seccomp filters are not available";
  for (const std::string start :
       {"under-16k readshim run -q --io direct", "under-16k readshim run -q --io direct:chunk=64K",
        "dontcache readshim run -q --io buffered:nocache"}) {
    EXPECT_EQ(ok("refused " + start + " shared_by_dup"), ok("shared_by_dup")) << start;
    EXPECT_EQ(file_in(report(), "data")["rewritten_bytes"], 12'000) << start;
  }
}

TEST_F(Hazards, AllocatorsInEitherOrder) {
  const std::string alone = ok("fork_while_reading");
  for (const std::string allocator : {"libjemalloc.so.2", "libtcmalloc_minimal.so.4"}) {
    for (const std::string& preload : {allocator + ":$SHIM", "$SHIM:" + allocator}) {
      const Result result = run("rm -rf t; LD_PRELOAD=" + preload +
                                " READSHIM_IO=mmap READSHIM_TRACE=t READSHIM_STACKS=1 fork_while_reading");
      EXPECT_EQ(result.out + result.err, alone) << preload;
      EXPECT_GT(file_in(report("t"), "data")["rewritten_bytes"], 0) << preload;
    }
  }
  EXPECT_CONTAINS(ok("LD_PRELOAD=libjemalloc.so.2 readshim run -q cat /proc/self/maps"), "libjemalloc");
}

TEST_F(Hazards, AnAddressSanitizerBuildWorks) {
  EXPECT_EQ(ok("readshim run -q --io mmap with_asan"), ok("file_grows"));
  EXPECT_GT(file_in(report(), "data")["rewritten_bytes"], 1'000'000);
}

// A sanitizer's own inline calls would end the guard, and leave nothing to check.
class Sanitized : public Sandbox, public testing::WithParamInterface<std::string> {};

TEST_P(Sanitized, AddressesAndUndefinedBehaviour) {
  const std::string library = R"("$BUILD"/asan/libreadshim.so)";
  const std::string preload =
      "LIBC_ONLY=1 STABLE=1 LD_PRELOAD=$(ldd " + library + " | awk '/asan/ {print $3}'):" + library;
  const std::string alone = ok("LIBC_ONLY=1 STABLE=1 differential 4 5000");
  for (const std::string trace : {"", "t"}) {
    EXPECT_EQ(ok(preload + " ASAN_OPTIONS=detect_leaks=0:disable_coredump=0 READSHIM_TRACE=" + trace +
                 " READSHIM_IO=" + GetParam() + " differential 4 5000"),
              alone)
        << trace;
  }
  EXPECT_GT(file_in(report("t"), "data")["read_calls"], 500);
  if (GetParam() != "native" && has("direct I/O")) {
    EXPECT_GT(file_in(report("t"), "data")["rewritten_bytes"], 0);
  }
}

TEST_P(Sanitized, ThreadsAndSwappedBindings) {
  const std::string policy =
      "'" + GetParam() + ";mmap:no-races,libc-only;direct:libc-only;buffered:nocache,libc-only;native'";
  for (const std::string trace : {"", "t"}) {
    const Result result =
        run("READSHIM_TRACE=" + trace + " READSHIM_IO=" + policy + R"( setarch -R "$BUILD"/tsan/threads)");
    if (result.err.find("setarch:") != std::string::npos) GTEST_SKIP() << result.err;
    ASSERT_EQ(result.status, 0) << result.err;
    EXPECT_EQ(std::stoi(result.out) > 0, trace.empty()) << "reads that took the short cut";
  }
  ok("READSHIM_TRACE=live READSHIM_IO=" + policy + R"( setarch -R "$BUILD"/tsan/threads live)");
  for (const std::string trace : {"t", "live"}) {
    EXPECT_EQ(file_in(report(trace), "data")["read_calls"], 8000);
    EXPECT_EQ(ok("readshim export --format jsonl " + trace + " | jq -r .strategy | sort -u | xargs"),
              "buffered direct mmap native\n");
  }
}

INSTANTIATE_TEST_SUITE_P(Hazards, Sanitized,
                         testing::Values("native", "mmap:no-races,libc-only",
                                         "mmap:window=8K,no-races,libc-only", "direct:chunk=64K,libc-only",
                                         "direct:chunk=4K,depth=3,stable,libc-only",
                                         "buffered:chunk=64K,stable,libc-only"));

}  // namespace
