// The reverse rewrite: a program's mappings served by reads.
#include <unistd.h>

#include "tests/support/sandbox.h"

namespace {

class Preread : public Sandbox {
 protected:
  std::vector<std::string> ways() const {
    std::vector<std::string> all{"preread:stable,via=read"};
    if (has("direct I/O")) all.emplace_back("preread:stable,via=direct");
    return all;
  }

  // With no log, only the kernel's counts can show a load.
  uint64_t bytes_fetched(const std::string& trace) const {
    const Json usage = Json::parse(ok("cat " + trace + "/*.rsrun")).at("usage");
    return usage.at("read_chars").get<uint64_t>();
  }

  // Logged, and with logging off as `compare` times it. Returns the report of the logged run.
  Json expect_no_change(const std::string& policy, const std::string& command,
                        const std::string& options = "", bool is_shared = false) {
    SCOPED_TRACE(policy + " " + options + " " + command);
    const std::string start = std::string("rm -rf in && mkdir in && cd in && ") +
                              (is_shared ? "SHARE=1 " : "") + "readshim run -q -o ../";
    const Result alone = run(start + "alone --log off -- " + command);
    EXPECT_NE(alone.out, "") << alone.err;
    for (const std::string& how : {std::string("unlogged --log off"), "logged " + options}) {
      const Result shimmed = run(start + how + " --io " + policy + " -- " + command);
      EXPECT_EQ(shimmed.status, alone.status) << how << "\n" << shimmed.err;
      EXPECT_EQ(shimmed.out, alone.out) << how;
    }
    Json logged = report("logged");
    EXPECT_LACKS(logged["findings"].dump(), "corrupt");
    EXPECT_GT(logged["totals"]["loaded_bytes"], 0) << logged["totals"]["fallbacks"];
    EXPECT_GT(bytes_fetched("unlogged"), bytes_fetched("alone") + 100'000);
    return logged;
  }

  // The reasons in a report's totals.
  static std::set<std::string> reasons(const Json& result) {
    std::set<std::string> all;
    for (const Json& fallback : result["totals"]["fallbacks"])
      all.insert(fallback["reason"].get<std::string>());
    return all;
  }
  using Reasons = std::set<std::string>;
};

struct Hazard {
  const char* program;
  std::set<std::string> must_give = {};  // reasons
  std::set<std::string> may_give = {};
};
void PrintTo(const Hazard& hazard, std::ostream* out) { *out << hazard.program; }

class Mappings : public Preread, public testing::WithParamInterface<Hazard> {};

TEST_P(Mappings, ObserveTheSameUnderPreread) {
  const std::string program = std::string("\"$BUILD\"/tests/programs/") + GetParam().program;
  std::vector<std::tuple<std::string, std::string, bool>> arms{{"preread:stable", "", false},
                                                               {"preread:stable", "--touch exact", true}};
  if (has("direct I/O"))
    arms.insert(arms.end(), {{ways()[1], "--log counts", false}, {ways()[1], "--stacks", true}});
  // Where the guard is a scan of the code, it refuses a program that has inline calls, or makes memory
  // executable.
  const bool is_scanned = ok("uname -m") != "x86_64\n";
  if (is_scanned && program.ends_with("in_corners")) GTEST_SKIP() << "this kernel does not trap inline calls";
  const bool makes_code = program.ends_with("changed") || program.ends_with("races");
  for (auto& [policy, options, is_shared] : arms) {
    if (is_scanned && makes_code) policy += ",libc-only";
    Reasons given = reasons(expect_no_change(policy, program, options, is_shared));
    for (const std::string& reason : GetParam().must_give)
      EXPECT_EQ(given.erase(reason), 1U) << policy << reason;
    for (const std::string& reason : GetParam().may_give) given.erase(reason);
    EXPECT_EQ(given, Reasons{}) << policy;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Hazards, Mappings,
    testing::Values(Hazard{"mapping_kept"},
                    Hazard{"mapping_changed", {"mapping-changed", "memory-locked", "address-limit"}},
                    Hazard{"mapping_stored_to"}, Hazard{"mapping_past_end", {"end-of-file"}},
                    Hazard{"mapping_written", {"file-written", "writable-mapping"}},
                    Hazard{"mapping_and_locks", {}, {"locks-need-io-uring"}},
                    Hazard{"mapping_in_corners",
                           {"file-written"},
                           {"busy", "unusual-request", "direct-failed", "many-inline-calls"}},
                    Hazard{"mapping_races", {"mapping-changed"}, {"busy"}},
                    Hazard{"mapping_under_filter", {}, {"mapping-changed"}},
                    Hazard{"mapping_crowd", {"mapping-limit"}, {"mapping-changed"}}),
    [](const auto& hazard) { return hazard.param.program; });

TEST_F(Preread, RandomSequences) {
  int seed = 0;
  for (const std::string& way : ways()) {
    for (const bool is_shared : {false, true})
      expect_no_change(way, "differential_mappings " + std::to_string(++seed) + " 3000", "", is_shared);
  }
}

TEST_F(Preread, RandomSequencesUnderSanitizers) {
  const std::string library = R"("$BUILD"/asan/libreadshim.so)";
  const std::string preload = "LD_PRELOAD=$(ldd " + library + " | awk '/asan/ {print $3}'):" + library;
  const std::string alone = ok("differential_mappings 9 1500");
  for (const std::string trace : {"", "t"}) {
    EXPECT_EQ(ok(preload + " ASAN_OPTIONS=detect_leaks=0:disable_coredump=0 READSHIM_TRACE=" + trace +
                 " READSHIM_IO=preread:stable,libc-only differential_mappings 9 1500"),
              alone);
  }
  EXPECT_GT(report("t")["totals"]["loaded_bytes"], 0);
}

TEST_F(Preread, LeavesReadCallsAlone) {
  const std::string alone = ok("differential 6 3000");
  for (const std::string log : {"off", "calls"})
    EXPECT_EQ(ok("readshim run -q --io preread:via=direct,stable --log " + log + " differential 6 3000"),
              alone);
  const Json result = report();
  EXPECT_EQ(result["totals"]["rewritten_bytes"], 0);
  EXPECT_FALSE(finding_ids(result["findings"]).contains("fallbacks"));
}

TEST_F(Preread, ALockedFileIsLoadedThroughARingOrNotAtAll) {
  REQUIRE_FEATURE("direct I/O");
  REQUIRE_FEATURE("io_uring");
  const std::string program = "\"$BUILD\"/tests/programs/mapping_and_locks";
  EXPECT_EQ(reasons(traced("--io preread:via=direct,stable " + program)), Reasons{});
  if (run("refused io_uring true").status == 77) GTEST_SKIP() << "seccomp filters are not available";
  EXPECT_EQ(ok("refused io_uring readshim run -q --io preread:via=direct,stable " + program), ok(program));
  EXPECT_EQ(reasons(report()), Reasons{"locks-need-io-uring"});
}

TEST_F(Preread, LoadedIsApartFromTouched) {
  make_data("data", 32 * kMiB + 5);
  const Json hidden = traced("--io preread:stable touches data 0 private");
  EXPECT_EQ(file_in(hidden, "data")["loaded_bytes"], 32 * kMiB + 5);
  EXPECT_EQ(file_in(hidden, "data")["touched_bytes"], nullptr);
  EXPECT_EQ(hidden["totals"]["load_memory_bytes"], 32 * kMiB + sysconf(_SC_PAGESIZE));
  EXPECT_LT(hidden["totals"]["unseen_bytes"], 100'000);
  EXPECT_GT(hidden["totals"]["rewritten_share"], 0.99);
  EXPECT_TRUE(finding_ids(hidden["findings"]).contains("loaded-use-unknown"));
  EXPECT_CONTAINS(ok("readshim report"), "32.0 MiB of memory");

  REQUIRE_FEATURE("asynchronous userfaultfd");  // a copy cannot be counted by evicting it
  for (const std::string ending : {"private", "munmap", "dontneed", "mremap", "fork", "populate"}) {
    const Json counted = traced("--io preread:stable --touch exact touches data 0 " + ending);
    EXPECT_EQ(file_in(counted, "data")["touched_bytes"], sysconf(_SC_PAGESIZE) + 5) << ending;
    EXPECT_EQ(file_in(counted, "data")["touched_accuracy"], "exact") << ending;
    EXPECT_TRUE(finding_ids(counted["findings"]).contains("loaded-not-touched")) << ending;
  }
}

TEST_F(Preread, LoadsAFilesBytesOnce) {
  make_data("data", 8 * kMiB + 5);
  write_file("twice.py", R"(
import mmap, sys, zlib
f = open('data')
header = mmap.mmap(f.fileno(), 0, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ)
if sys.argv[1] == 'in-turn':
    header.close()
    mmap.mmap(f.fileno(), 4096, prot=mmap.PROT_READ).close()
tensors = mmap.mmap(f.fileno(), 0, access=mmap.ACCESS_COPY)
tensors[5] = 1
print(zlib.crc32(tensors))
)");
  for (const std::string order : {"together", "in-turn"}) {
    const Json logged =
        expect_no_change("preread:stable@data", "sh -c 'cd ..; python3 twice.py " + order + "'");
    EXPECT_EQ(file_in(logged, "data")["loaded_bytes"], 8 * kMiB + 5) << order;
    EXPECT_LT(bytes_fetched("unlogged"), bytes_fetched("alone") + 9 * kMiB) << order;
  }
}

// The program prints the kernel's own account of its mapping.
constexpr const char* kSmaps = R"(
import ctypes, mmap, sys
with open('data', 'rb') as f:
    m = mmap.mmap(f.fileno(), 0, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ)
fields = dict(line.split()[:2] for line in open('/proc/self/smaps_rollup'))
print(fields[sys.argv[1] + ':'])
)";

TEST_F(Preread, TheCopyIsInHugePagesWhereTheyAreAllowed) {
  make_data("data", 64 * kMiB);
  write_file("smaps.py", kSmaps);
  const auto kib = [&](const std::string& policy, const std::string& field) {
    return std::stol(ok("readshim run -q --log off --io " + policy + " python3 smaps.py " + field));
  };
  EXPECT_NEAR(kib("preread:stable", "Anonymous") - kib("native", "Anonymous"), 64 << 10, 8 << 10);
  // Whether the kernel has a free huge page is chance, but not whether it was asked for one.
  if (run("grep -v '\\[never' /sys/kernel/mm/transparent_hugepage/enabled").status != 0)
    GTEST_SKIP() << "transparent huge pages are off";
  write_file("flags.py", std::string(kSmaps) + "print(open('/proc/self/smaps').read())");
  EXPECT_CONTAINS(ok("readshim run -q --io preread:stable python3 flags.py Rss | awk '/^Size:/ {size = $2} "
                     "/^VmFlags:/ && size == 65536'"),
                  " hg");
}

TEST_F(Preread, ALongLoadTakesSeveralReads) {
  make_data("data", 70 * kMiB + 4097);
  for (const std::string& way : ways()) {
    EXPECT_EQ(ok("readshim run -q --io " + way + " use_file data map scan"), ok("use_file data map scan"));
    EXPECT_EQ(report()["totals"]["loaded_bytes"], 70 * kMiB + 4097) << way;
  }
}

TEST_F(Preread, DeclinesWithAReason) {
  make_data("data", kMiB);
  ok("truncate -s 1T vast");
  write_file("code.py",
             "import mmap; f = open('data'); print(1)\n"
             "try: mmap.mmap(f.fileno(), 0, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ | mmap.PROT_EXEC)\n"
             "except PermissionError: exit(77)");
  for (const auto& [arguments, reason] : std::vector<std::pair<std::string, std::string>>{
           {"preread touches data 1 munmap", "may-be-written"},
           {"preread:stable touches data 1 store", "writable-mapping"},
           {"preread:stable,min=2M touches data 1 private", "below-min"},
           {"preread touches data 1 private", "may-be-written"},
           {"preread:stable touches vast 0 private", "exceeds-memory"},
           {"preread:stable sh -c 'ulimit -v 4000000; touches data 1 private'", "address-limit"},
           {"preread:stable python3 code.py", "executable-mapping"}}) {
    if (reason == "executable-mapping" && run("python3 code.py").status == 77) continue;  // mounted noexec
    const Json result = traced("--io " + arguments);
    EXPECT_EQ(result["totals"]["loaded_bytes"], 0) << arguments;
    EXPECT_EQ(reasons(result), Reasons{reason}) << arguments;
    EXPECT_TRUE(finding_ids(result["findings"]).contains("fallbacks")) << arguments;
  }
}

TEST_F(Preread, ADeclinedMappingIsStillPopulated) {
  make_data("data", kMiB);
  if (run("refused direct-open true").status == 77) GTEST_SKIP() << "seccomp filters are not available";
  write_file("present.py",
             "import mmap; f = open('data')\n"
             "m = mmap.mmap(f.fileno(), 0, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE, prot=mmap.PROT_READ)\n"
             "print(open('/proc/self/smaps').read().split('/data\\n')[1].split('Rss:')[1].split()[0])");
  EXPECT_EQ(ok("refused direct-open readshim run -q --io preread:via=direct,stable python3 present.py"),
            "1024\n");
  EXPECT_EQ(reasons(report()), Reasons{"direct-unsupported"});
}

TEST_F(Preread, KeepsWithinAControlGroupsLimit) {
  make_data("data", 16 * kMiB);
  // Files that say what a limit of 100 MiB would, with 90 MiB in use of which `cached` is page cache.
  const auto under_limit = [&](uint64_t cached) {
    ok("unshare -rm sh -c 'mount -t tmpfs none /sys/fs/cgroup && (cd /sys/fs/cgroup && mkdir memory && "
       "echo 104857600 | tee memory.max > memory/memory.limit_in_bytes && "
       "echo 94371840 | tee memory.current > memory/memory.usage_in_bytes && "
       "printf \"%sinactive_file " +
       std::to_string(cached) +
       "\\n\" \"\" total_ | tee memory.stat > memory/memory.stat) && "
       "readshim run -q --io preread:stable touches data 1 private'");
  };
  if (run("unshare -rm mount -t tmpfs none /sys/fs/cgroup").status != 0)
    GTEST_SKIP() << "no mount namespace in which to hide the control groups";
  under_limit(0);
  EXPECT_EQ(reasons(report()), Reasons{"exceeds-memory"});
  under_limit(80 * kMiB);
  EXPECT_EQ(report()["totals"]["loaded_bytes"], 16 * kMiB);
}

TEST_F(Preread, AChangeByAnotherProcessIsAnError) {
  write_file("change.py", R"(
import ctypes, os, sys
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
fd = os.open('data', os.O_RDONLY)
address = libc.mmap(None, ctypes.c_size_t(1 << 20), 1, 2, fd, ctypes.c_long(0))
os.close(fd)
for step in sys.argv[1:]:
    if step == 'append': os.system('echo more >> data')
    if step == 'replace': os.system('echo other > new; mv new data')
    if step == 'write': open('data', 'ab', 0).write(b'own')
    if step == 'unmap': libc.munmap(ctypes.c_void_p(address), ctypes.c_size_t(1 << 20))
    if step == 'fork' and os.fork() != 0: libc.munmap(ctypes.c_void_p(address), ctypes.c_size_t(1 << 20)); os.wait(); break
    if step == 'die': os.kill(os.getpid(), 9)
)");
  const auto is_error = [&](const std::string& policy, const std::string& steps) {
    make_data("data", kMiB);
    run("readshim run -q --io " + policy + " python3 change.py " + steps);
    const Json result = report();
    EXPECT_EQ(result["totals"]["loaded_bytes"], kMiB) << steps;
    return finding_ids(result["findings"]).contains("file-changed");
  };
  for (const char* steps : {"append", "append unmap", "append die", "fork append", "write"})
    EXPECT_TRUE(is_error("preread:stable", steps)) << steps;
  for (const char* steps : {"", "unmap append", "replace"})
    EXPECT_FALSE(is_error("preread:stable", steps)) << steps;
}

TEST_F(Preread, CompareKnowsWhenItApplied) {
  make_data("data", 32 * kMiB);
  const Json result = compared("--runs 2 --io preread --io preread:stable -- touches data 1 munmap");
  const Json& refused = result["arms"][1];
  EXPECT_EQ(refused["verdict"], "not-applied");
  EXPECT_CONTAINS(refused["reason"].get<std::string>(), "add stable");
  EXPECT_CONTAINS(result["warnings"].dump(), "--io preread:stable");
  const Json& applied = result["arms"][2];
  EXPECT_EQ(applied["runs"], 2);
  EXPECT_GT(applied["rewritten_share"], 0.99);
  EXPECT_EQ(applied["loaded_bytes"], 32 * kMiB);
  EXPECT_EQ(applied["load_memory_bytes"], 32 * kMiB);
  EXPECT_CONTAINS(result["reasons"].dump(), "holds 32 MiB of memory");

  const auto why_not = [&](const std::string& command) {
    return Json::parse(run("readshim compare --format json --runs 2 --io preread:stable -- " + command)
                           .out)["arms"][1]["reason"]
        .dump();
  };
  EXPECT_CONTAINS(why_not("cksum data"), "preread replaces mappings");
  EXPECT_CONTAINS(why_not("touches data 1 mremap"), "moved or changed the mapping");
}

TEST_F(Preread, IsSuggestedWhenMostOfAMappingIsTouched) {
  REQUIRE_FEATURE("direct I/O");
  make_data("data", 32 * kMiB);
  const auto suggestion = [&](const std::string& arguments) {
    for (const Json& finding : traced("--cache cold touches data " + arguments)["findings"]) {
      if (finding.dump().find("preread") != std::string::npos) return finding["command"].get<std::string>();
    }
    return std::string("none");
  };
  EXPECT_CONTAINS(suggestion("1 private"), "--io preread:via=direct,stable ");
  EXPECT_CONTAINS(suggestion("1 munmap"), "--io preread:via=direct,stable ");
  EXPECT_EQ(suggestion("0 private"), "none");
  EXPECT_EQ(suggestion("1 store"), "none");
  EXPECT_EQ(compared("--runs 2 --stable -- touches data 1 private")["arms"].back()["io"], "preread:stable");
}

class RealMappers : public Preread {
 protected:
  // Each is refused without `stable` and served with it.
  void expect_same_output(const std::string& command, const std::string& file) {
    const std::string alone = ok(command);
    ASSERT_NE(alone, "");
    ok("readshim run -q -o alone --log off -- " + command);
    EXPECT_EQ(ok("readshim run -q --io preread -- " + command), alone);
    EXPECT_GT(fallback_calls(file_in(report(), file), "may-be-written"), 0U);
    for (const std::string& way : ways()) {
      const std::string start = "readshim run -q -o t --io " + way + "@" + file;
      EXPECT_EQ(ok(start + " --log off -- " + command), alone) << way;
      if (way == ways()[0]) {
        EXPECT_GT(bytes_fetched("t"), bytes_fetched("alone") + kMiB);
      }
      EXPECT_EQ(ok(start + " -- " + command), alone) << way;
      const Json served = file_in(report("t"), file);
      EXPECT_GT(served["loaded_bytes"], 0.99 * served["size"].get<double>()) << way;
      EXPECT_EQ(served["fallbacks"], Json::array()) << way;
    }
  }

  // The system's own, since that is the one that its packages are for.
  bool has_module(const std::string& name) const {
    return run("/usr/bin/python3 -c 'import " + name + "'").status == 0;
  }
};

TEST_F(RealMappers, Ripgrep) {
  ok("seq -f 'line %.0f of the input' 300000 > input");
  expect_same_output("rg --mmap -n '777[0-9] ' input", "input");
}

TEST_F(RealMappers, NumpyMemmap) {
  if (!has_module("numpy")) GTEST_SKIP() << "python3 has no numpy";
  make_data("array", 8 * kMiB);
  write_file("sum.py",
             "import numpy, sys; a = numpy.memmap('array', 'u4', sys.argv[1], offset=12)\n"
             "if sys.argv[1] == 'c': a[::999] = 1\n"
             "print(a.sum(), a[::1021].max(), a[-1])");
  expect_same_output("/usr/bin/python3 sum.py r", "array");
  expect_same_output("/usr/bin/python3 sum.py c", "array");
}

TEST_F(RealMappers, Lmdb) {
  if (run("command -v mdb_load").status != 0) GTEST_SKIP() << "LMDB's tools are not installed";
  ok("(printf 'VERSION=3\\nformat=print\\ntype=btree\\nmapsize=1073741824\\nHEADER=END\\n'; "
     "seq -f ' %0100.0f' 40000; echo DATA=END) > text; mkdir db; mdb_load -f text db");
  expect_same_output("mdb_dump db", "data.mdb");

  // A writer breaks the promise of `stable`. It is told so, and its database is sound all the same.
  ok("seq -f 'more %.0f' 2000 > more; cp -r db expected; mdb_load -T -f more expected");
  ok("readshim run -q --io preread:stable mdb_load -T -f more db");
  EXPECT_EQ(ok("mdb_dump db | cksum"), ok("mdb_dump expected | cksum"));
  EXPECT_GT(fallback_calls(file_in(report(), "data.mdb"), "file-written"), 0U);
  EXPECT_TRUE(finding_ids(report()["findings"]).contains("file-changed"));
}

}  // namespace
