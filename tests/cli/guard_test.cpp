// The guard against calls that pass the wrappers by: what it follows, what ends it, and what lifts it.
#include "tests/support/systems_sandbox.h"

namespace {

class Guard : public Sandbox {
 protected:
  // What became of "data", once the output has been held against the untouched program's.
  Json data_after(const std::string& policy, const std::string& command,
                  const std::string& before = "") const {
    const std::string alone = ok(command);
    for (const std::string log : {"off", "calls"})
      EXPECT_EQ(ok(before + " readshim run -q --log " + log + " --io " + policy + " " + command), alone)
          << policy << " " << log;
    return file_in(report(), "data");
  }
};

TEST_F(Guard, InlineReadsAreLoggedAndServed) {
  REQUIRE_TRAPS();
  const Json file = data_after("mmap", "inline_calls mixed");
  EXPECT_EQ(file["read_bytes"], file["size"]);
  EXPECT_EQ(file["rewritten_bytes"], kMiB) << "all but the last page";
  EXPECT_EQ(finding_ids(report()["findings"]).count("unsafe-position"), 0U);
}

TEST_F(Guard, GivesUpOnAProgramThatMakesManyInlineCalls) {
  REQUIRE_TRAPS();
  const Json file = data_after("mmap", "inline_by_the_million");
  EXPECT_GT(fallback_calls(file, "many-inline-calls"), 900U);
  EXPECT_LT(file["read_calls"], 100'000) << "calls that were trapped";
}

TEST_F(Guard, TrapsThatAreOnTheirWayWhenItEndsDoNoHarm) {
  REQUIRE_TRAPS();
  EXPECT_EQ(data_after("mmap", "inline_as_guard_ends")["rewritten_bytes"], 1000);
}

TEST_F(Guard, WithoutOneOnlyLibcOnlyRewrites) {
  REQUIRE_TRAPS();
  if (run("refused dispatch true").status == 77) GTEST_SKIP() << "seccomp filters are not available";
  const Json careful = data_after("mmap", "inline_mixed", "refused dispatch");
  EXPECT_EQ(careful["rewritten_bytes"], 0);
  EXPECT_EQ(fallback_calls(careful, "no-guard"), careful["read_calls"]);
  EXPECT_EQ(data_after("mmap:libc-only", "shared_by_dup", "refused dispatch")["rewritten_bytes"], 12'000);
  EXPECT_CONTAINS(ok("refused dispatch readshim doctor"), "needs libc-only");
}

TEST_F(Guard, AFalseLibcOnlyIsReportedUnsafe) {
  EXPECT_TRUE(finds(traced("--io mmap:libc-only inline_calls mixed"), "unsafe-position"));
  const Json file = data_after("mmap:offset=kernel,libc-only", "inline_calls mixed");
  EXPECT_FALSE(finds(report(), "unsafe-position"));
  EXPECT_EQ(file["rewritten_bytes"], (301 - 32) * 1000);  // it makes 32 real calls first
}

TEST_F(Guard, ADebuggerSeesNoSignal) {
  REQUIRE_TRAPS();
  const std::string gdb =
      "gdb -nx -batch -return-child-result -ex 'set env LD_PRELOAD '$SHIM -ex 'run > out' ";
  if (run(gdb + "/bin/true").status != 0) GTEST_SKIP() << "gdb cannot trace here";
  EXPECT_LACKS(ok("READSHIM_IO=mmap READSHIM_TRACE=t " + gdb + "\"$BUILD\"/tests/programs/inline_mixed"),
               "SIGSYS");
  EXPECT_EQ(read_file("out"), ok("inline_mixed"));
  EXPECT_GT(fallback_calls(file_in(report("t"), "data"), "debugged"), 0U);
}

TEST_F(Guard, AdviceThatIsTakenStraightFromLibcIsLoggedAndOverridden) {
  make_data("data", kMiB);
  write_file("advise.py", R"py(
import ctypes, mmap, re
file = open("data", "r+b")
view = mmap.mmap(file.fileno(), 0)
address = ctypes.addressof(ctypes.c_char.from_buffer(view))
assert ctypes.CDLL("libc.so.6").madvise(ctypes.c_void_p(address), ctypes.c_size_t(len(view)), mmap.MADV_RANDOM) == 0
print("rr" in re.search(r"/data\n.*?VmFlags:([^\n]*)", open("/proc/self/smaps").read(), re.S)[1].split())
)py");
  EXPECT_EQ(ok("readshim run -q python3 advise.py"), "True\n");
  EXPECT_EQ(file_in(report(), "data")["calls"]["madvise"], 1);
  for (const std::string log : {"off", "calls"})
    EXPECT_EQ(ok("readshim run -q --log " + log + " --io native:advice=normal python3 advise.py"), "False\n");
}

// Go closes a descriptor that C has read, and gets its number for another file.
TEST_F(Guard, AGoProgramWithCgoIsRightUnderEveryPolicy) {
  write_file("main.go", R"(package main
// #include <fcntl.h>
// #include <unistd.h>
// static int open_data(void) { return open("data", O_RDONLY); }
import "C"
import ("fmt"; "hash/crc32"; "syscall"; "unsafe")
func main() {
	piece := make([]byte, 1000)
	show := func(count int) { fmt.Println(count, crc32.ChecksumIEEE(piece)) }
	byC := func(fd int) { show(int(C.read(C.int(fd), unsafe.Pointer(&piece[0]), 1000))) }
	fd := int(C.open_data())
	byC(fd)
	count, _ := syscall.Read(fd, piece)
	show(count)
	byC(fd)
	syscall.Close(fd)
	fd, _ = syscall.Open("other", syscall.O_RDONLY, 0)
	byC(fd)
}
)");
  ok("GOCACHE=$PWD/cache CGO_ENABLED=1 go build -o mixed main.go; head -c 1M /dev/urandom > other");
  make_data("data", kMiB);
  for (const std::string policy :
       {"mmap", "direct", "direct:chunk=64K", "buffered:chunk=64K,stable", "preread:stable"}) {
    const Json file = data_after(policy, "./mixed");
    EXPECT_EQ(file["rewritten_bytes"], 0) << policy;
    if (policy == "mmap") {
      EXPECT_EQ(fallback_calls(file, "inline-calls") + fallback_calls(file, "no-guard"), file["read_calls"]);
    }
  }
}

}  // namespace
