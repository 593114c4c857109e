// Installing, packaging, and the labs' scripts.
#include "tests/support/sandbox.h"

namespace {

class Install : public Sandbox {
 protected:
  void make(const std::string& arguments) const {
    ok(R"sh(MAKEFLAGS= make -s -C "$SOURCE" BUILD="$(realpath --relative-to="$SOURCE" "$BUILD")" )sh" +
       arguments);
  }
};

TEST_F(Install, WorksFromAMovedPrefixWithASpaceAndUninstalls) {
  make_data("data", 1 << 20);
  const std::string where = R"(DESTDIR="$PWD/a stage" PREFIX=/opt/x )";
  make(where + "install");
  ok("cp -r 'a stage/opt/x' 'moved here'; 'moved here/bin/readshim' run -q --io mmap cksum data");
  EXPECT_GT(file_in(report(), "data")["rewritten_bytes"], 1'000'000);
  const Result manual = run("man --warnings -l 'moved here/share/man/man1/readshim.1'");
  EXPECT_CONTAINS(manual.out, "--higher-is-better");
  EXPECT_EQ(manual.err, "");
  make(where + "uninstall");
  EXPECT_EQ(ok("find 'a stage' -type f"), "");
}

TEST_F(Install, BashCompletesCommandsOptionsAndPolicies) {
  const auto complete = [&](const std::string& words) {
    return ok(
        R"(source "$SOURCE"/scripts/package/readshim.bash; COMP_LINE='readshim )" + words +
        R"('; COMP_POINT=${#COMP_LINE}; COMP_WORDS=("${COMP_LINE##* }"); COMP_CWORD=0; _readshim; echo "${COMPREPLY[@]}")");
  };
  EXPECT_EQ(complete("co"), "compare\n");
  EXPECT_EQ(complete("run --touch e"), "exact\n");
  EXPECT_EQ(complete("run --q"), "--quiet\n");
  EXPECT_EQ(complete("diff --by "), "group dir suffix\n");
  EXPECT_EQ(complete("compare --io pre"), "preread\n");
  EXPECT_EQ(complete("compare --io direct:chunk=1M,d"), "1M,depth=\n")
      << "bash keeps what is up to the last = or :";
  EXPECT_EQ(complete("tune --cache cold sha256s"), "sha256sum\n");
  EXPECT_EQ(complete("run -o --touch -- grep --q"), "\n") << "that option is grep's";
}

TEST_F(Install, ZshIsGivenTheSameWithMeanings) {
  const auto complete = [&](const std::string& words) {
    return ok(
        R"(zsh -fc '_describe() { print -rl -- $finished $unfinished }; words=(readshim )" + words +
        R"(); CURRENT=$#words; PREFIX=$words[-1]; complete() { source $SOURCE/scripts/package/_readshim }; complete')");
  };
  EXPECT_EQ(complete("run --q"), "--quiet:print no summary\n");
  EXPECT_EQ(complete("run --io mmap:advice=r"), "mmap\\:advice=random\n");
}

TEST_F(Install, ThePackageHasItsFilesAndDependencies) {
  if (run("command -v dpkg-shlibdeps").status != 0) GTEST_SKIP() << "dpkg-dev is not installed";
  make(R"(DEB_FOLDER="$PWD/deb" deb)");
  const std::string depends = ok("dpkg-deb -f *.deb Depends");
  for (const char* package : {"libc6", "libboost-program-options", "libdw1", "libunwind8"})
    EXPECT_CONTAINS(depends, package);
  EXPECT_EQ(ok("dpkg-deb -x *.deb root && root/usr/bin/readshim run -q echo hello"), "hello\n");
  EXPECT_EQ(report()["complete"], true);
}

class Labs : public Sandbox {};

TEST_F(Labs, Scan) {
  REQUIRE_FEATURE("direct I/O");
  const std::string table =
      ok(R"(READSHIM_BUILT=1 "$SOURCE"/scripts/lab-scan --sizes 2 --chunks 64 --rounds 1)");
  EXPECT_CONTAINS(table, "| 2 MiB | cold | 64 KiB | ");
  EXPECT_LACKS(table, "not applied");
}

TEST_F(Labs, Lucene) {
  const std::string table =
      ok(R"(READSHIM_BUILT=1 "$SOURCE"/scripts/lab-lucene --megabytes 1 --queries 50 --rounds 1)");
  EXPECT_CONTAINS(table, "Hits are identical");
  EXPECT_CONTAINS(table, "(upper) of");
}

TEST_F(Labs, LuceneServer) {
  const std::string table = ok(
      R"(READSHIM_BUILT=1 "$SOURCE"/scripts/lab-lucene-server --megabytes 1 --queries 50 --runs 1 | tr -s ' ')");
  EXPECT_CONTAINS(table, "last match arm 2: 'p95 ");
  EXPECT_CONTAINS(table, "runs 1 1 1\n");
}

}  // namespace
