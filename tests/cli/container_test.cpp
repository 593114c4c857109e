// The portable build inside a container, and a container's client as the command.
#include "tests/support/sandbox.h"

namespace {

// A read-only root with one program and musl, and with no shell, no /sys and no disk under /tmp.
class BareRoot : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    if (run("refused container bwrap --unshare-all --ro-bind / / --proc /proc true").status != 0)
      GTEST_SKIP() << "bubblewrap can make no container here";
    if (run("command -v musl-gcc apt-get && test -e /lib/ld-musl-$(uname -m).so.1").status != 0)
      GTEST_SKIP() << "musl-gcc is not installed";
    ok(R"sh(MAKEFLAGS= flock "$SOURCE"/Makefile make -s -C "$SOURCE" BUILD="$(realpath --relative-to="$SOURCE" "$BUILD")" portable
      mkdir -p root/{lib,proc,dev,tmp,work} root/readshim
      tar -xf "$BUILD/readshim-$(readshim --version | cut -d' ' -f2)-$(uname -m).tar.gz" -C root/readshim --strip-components=1
      cp -L /lib/ld-musl-*.so.1 root/lib
      musl-gcc -fno-exceptions -x c++ -isystem /usr/include/$(uname -m)-linux-musl "$SOURCE"/scripts/programs/page_lookups.cpp -o root/lookups)sh");
    make_data("data", 8 << 20);
  }

  inline static const std::string kInside =
      "refused container bwrap --unshare-all --cap-drop ALL --clearenv --setenv container bwrap --ro-bind "
      "root / "
      "--proc /proc --dev /dev --size 16777216 --tmpfs /tmp --bind . /work --chdir /work "
      "/readshim/bin/readshim ";
};

TEST_F(BareRoot, TracesComparesAndReplays) {
  EXPECT_EQ(ok(kInside + "run -q /lookups data 1000"), ok("page_lookups data 1000"));
  EXPECT_EQ(file_in(report(), "data")["read_bytes"], 3000 * 4096);
  for (const std::string verb :
       {"compare --prepare '/lookups data 1' --format json --runs 2 --io mmap:no-races /lookups data 1000",
        "replay --format json --runs 2 --io mmap:no-races"})
    EXPECT_GT(Json::parse(ok(kInside + verb))["arms"][1]["rewritten_share"].get<double>(), 0.99) << verb;
}

TEST_F(BareRoot, WhatIsMissingIsNamedWithItsFlag) {
  const std::string doctor = ok(kInside + "doctor");
  EXPECT_LE(std::ranges::count(doctor, '\n'), 45) << doctor;
  write_file("doctor", doctor);
  const std::string words = ok("tr -s '[:space:]' ' ' < doctor");
  for (const char* expected :
       {"in a container", "io_uring_setup: Operation not permitted; start the container with --security-opt",
        "--cap-add PERFMON", "--privileged --cgroupns=private", "/tmp, in memory", "stop at 2 MiB",
        "there is no /bin/sh", "call sites no"})
    EXPECT_CONTAINS(words, expected);
  expect_refusal(kInside + "run --memory 64M /lookups data 1", "--privileged");
  expect_refusal(kInside + "compare --prepare 'true > x' /lookups data 1", "/bin/busybox:/bin/sh");
}

TEST_F(BareRoot, ATraceInMemoryLeavesRoomForTheProgram) {
  ok(kInside + "run -q /lookups data 1000000");
  EXPECT_LT(std::stoi(ok("du -sk readshim.trace")), 4 << 10);
  EXPECT_EQ(file_in(report(), "data")["read_calls"], 3'000'000);
  EXPECT_CONTAINS(message_of(report()["findings"], "incomplete-trace"), "--max-trace");
}

TEST_F(BareRoot, TheArchiveHasCallSitesForASystemWithNoLibunwind) {
  REQUIRE_FEATURE("call sites");
  ok("for name in libunwind.so.8 liblzma.so.5; do hide+=\" --ro-bind /dev/null $(realpath /lib/*/$name)\"; "
     "done; "
     "bwrap --dev-bind / / $hide root/readshim/bin/readshim run -q --stacks page_lookups data 10");
  EXPECT_CONTAINS(ok("root/readshim/bin/readshim report --format json | jq .call_sites"), "main");
}

// A stand-in for docker, which knows one image and starts nothing.
class Client : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    write_file("docker", R"(#!/bin/sh
      case "$*" in *inspect*db:1) echo '{"Entrypoint":["start.sh"],"Cmd":["serve","-g","daemon off;"]}' ;; esac)");
    ok("chmod +x docker; mkdir -p own/portable/bin; cp $BUILD/readshim $SHIM own; cp /bin/true "
       "own/portable/bin/readshim");
    start_ = " -v " + folder() + "/own/portable:/readshim:ro --entrypoint /readshim/bin/readshim ";
  }

  Json finding_for(const std::string& arguments) const {
    ok("own/readshim run -q -- ./docker " + arguments);
    return report()["findings"][0];
  }

  std::string start_;
};

TEST_F(Client, RunNamesTheCommandThatWorks) {
  const std::string run = " run -o /dev/shm/readshim.trace -- ";
  for (const auto& [given, expected] : std::vector<std::pair<std::string, std::string>>{
           {"run --rm -it -e A=1 db:1",
            "run" + start_ + "--rm -it -e A=1 db:1" + run + "start.sh serve -g 'daemon off;'"},
           {"container run -p80:80 --name=x db:1 check -v",
            "run" + start_ + "-p80:80 --name=x db:1" + run + "start.sh check -v"},
           {"run --entrypoint cat -iv a:/b db:1 f", "run" + start_ + "-iv a:/b db:1" + run + "cat f"},
           {"exec -u 5 box cat f",
            "cp " + folder() +
                "/own/portable/. box:/readshim && ./docker exec -u 5 box /readshim/bin/readshim" + run +
                "cat f"}}) {
    const Json finding = finding_for(given);
    EXPECT_EQ(finding["id"], "container-client");
    EXPECT_EQ(finding["command"], "./docker " + expected);
  }
  EXPECT_CONTAINS(finding_for("run other cat f")["message"].get<std::string>(), "could not be inspected");
  for (const char* detached : {"run -d db:1", "compose up", "start box"})
    EXPECT_CONTAINS(finding_for(detached)["message"].get<std::string>(), "readshim attach") << detached;
}

TEST_F(Client, CompareRefusesUnlessAnArmNeedsNoShim) {
  const Result result =
      run(": > q; own/readshim compare --input q --io mmap --no-races -- ./docker run -i db:1 query");
  EXPECT_EQ(result.status, 125);
  EXPECT_CONTAINS(result.err, "./docker run" + start_ + "-v " + folder() +
                                  "/q:/readshim-input:ro -i db:1 compare --input "
                                  "/readshim-input --io mmap --no-races -- start.sh query\n");
  ok("own/readshim compare --runs 2 --vs './docker run db:2' -- ./docker run db:1");
}

TEST_F(Client, AProgramThatCannotReachTheLibraryHearsNothingOfIt) {
  if (run("bwrap --dev-bind / / true").status != 0) GTEST_SKIP() << "bubblewrap can make no container here";
  const Result result =
      run("LD_PRELOAD=libm.so.6 own/readshim run -q sh -c 'bwrap --dev-bind / / --tmpfs "
          "${LD_PRELOAD%%/libreadshim*} "
          "printenv LD_PRELOAD'");
  EXPECT_EQ(result.out + result.err, "libm.so.6\n");
  EXPECT_CONTAINS(message_of(report()["findings"], "untraced-program"), "could not be read");
}

}  // namespace
