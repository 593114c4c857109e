// Stock programs give the same output under each strategy, with their input seen and rewritten.
#include "tests/support/sandbox.h"

namespace {

struct Case {
  const char* name;
  const char* command;  // reads "input"
  bool by_read_calls = true;
};
void PrintTo(const Case& given, std::ostream* out) { *out << given.name; }

class RealPrograms : public Sandbox {
 protected:
  std::vector<std::string> policies() const {
    std::vector<std::string> all{"mmap:no-races", "buffered:chunk=1M,stable"};
    if (has("direct I/O") && has("io_uring")) all.emplace_back("direct");
    return all;
  }
  std::vector<std::string> policies_for_changing_files() const {
    std::vector<std::string> all = policies();
    all[1] = "buffered:chunk=1M";
    return all;
  }

  static void expect_rewritten(const Json& figures) {
    EXPECT_GT(figures["read_bytes"], 0);
    EXPECT_GE(figures["rewritten_bytes"].get<double>(), 0.95 * figures["read_bytes"].get<double>())
        << figures["fallbacks"];
  }

  // Without stable, buffered:chunk leaves every file alone.
  static void expect_writable_served(const std::string& policy, const Json& file) {
    if (policy == "buffered:chunk=1M") {
      EXPECT_EQ(file["rewritten_bytes"], 0);
    } else {
      expect_rewritten(file);
    }
  }

  void make_database() const {
    ok("sqlite3 db \"create table t(id integer primary key, n, v); with recursive c(x) as (select 1 union "
       "all "
       "select x + 1 from c where x < 30000) insert into t select x, 0, printf('%0200d', x) from c\"");
  }

  // What strace counts on one file.
  int count_system_calls(const std::string& call, const std::string& file, const std::string& command) const {
    return std::stoi(run("strace -f -qq -e trace=" + call + " -P " + file + " -o calls " + command +
                         " >/dev/null; grep -c " + call + " calls")
                         .out);
  }
};

class Reader : public RealPrograms, public testing::WithParamInterface<Case> {};

TEST_P(Reader, SameOutputAndInputSeen) {
  ok("seq -f 'line %.0f of the input' 150000 > input");
  write_file("Sum.java",
             "class Sum { public static void main(String[] a) throws Exception {"
             " System.out.println(java.util.Arrays.hashCode(new "
             "java.io.FileInputStream(\"input\").readAllBytes())); } }");
  write_file("command", GetParam().command);
  const std::string alone = ok("set -o pipefail; sh command | cksum");
  for (const std::string& policy : policies()) {
    SCOPED_TRACE(policy);
    EXPECT_EQ(ok("set -o pipefail; readshim run -q --io " + policy + " sh command | cksum"), alone);
    const Json result = report();
    const Json input = file_in(result, "input");
    EXPECT_GE(input["touched_bytes"].get<double>(), 0.95 * input["size"].get<double>());
    EXPECT_FALSE(finding_ids(result["findings"]).contains("unseen-bytes")) << result["findings"];
    if (GetParam().by_read_calls) expect_rewritten(input);
  }
}

INSTANTIATE_TEST_SUITE_P(
    RealPrograms, Reader,
    testing::Values(
        Case{"cat", "cat input"}, Case{"cp", "cp --reflink=never input copy && cksum copy", false},
        Case{"cat_to_file", "cat input > copy && cksum copy", false},
        Case{"dd", "dd if=input bs=4k status=none"}, Case{"wc", "wc < input"}, Case{"sort", "sort -r input"},
        Case{"sha256sum", "sha256sum input"}, Case{"sed", "sed s/line/row/ input"},
        Case{"grep", "grep -n 777 input"}, Case{"ripgrep", "rg --no-mmap -n 777 input"},
        Case{"tar", "tar c input"}, Case{"gzip", "gzip -1 -n -c input"},
        Case{"git", "git hash-object input", false},
        Case{"python",
             "python3 -X faulthandler -c \"import zlib; print(zlib.crc32(open('input', 'rb').read()))\""},
        Case{"python_shutil", "python3 -c \"import shutil; shutil.copyfile('input', 'copy')\" && cksum copy",
             false},
        Case{"node", "node -e \"require('fs').createReadStream('input').pipe(process.stdout)\""},
        Case{"java", "java -Xshare:auto -XX:TieredStopAtLevel=1 Sum.java"}),
    [](const auto& given) { return given.param.name; });

TEST_F(RealPrograms, SqliteGivesTheSameAnswerRewritten) {
  make_database();
  const std::string query =
      "sqlite3 db 'pragma cache_size=10; select sum(length(b.v)) from t a join t b on b.id = a.id * 7919 % "
      "30000 where a.id < 3000'";
  const std::string alone = ok(query);
  for (const std::string& policy : policies()) {
    SCOPED_TRACE(policy);
    EXPECT_EQ(ok("readshim run -q --io " + policy + " " + query), alone);
    const Json result = report();
    expect_writable_served(policy, file_in(result, "db"));
    if (policy == "direct") {
      EXPECT_GE(result["totals"]["device_bytes"], file_in(result, "db")["rewritten_bytes"]);
    }
  }
  if (run("strace -o /dev/null true").status != 0) GTEST_SKIP() << "ptrace is not allowed";
  const int preads = count_system_calls("pread64", "db", query);
  EXPECT_GT(preads, 2000);
  EXPECT_EQ(file_in(traced(query), "db")["calls"]["pread"], preads);
  EXPECT_LT(count_system_calls("pread64", "db", "readshim run -q --io mmap:no-races " + query), preads / 100);
}

TEST_F(RealPrograms, SqliteLosesNoUpdateToAConcurrentWriter) {
  for (const std::string mode : {"delete", "wal"}) {
    for (const std::string& policy : policies_for_changing_files()) {
      SCOPED_TRACE(mode + " " + policy);
      ok("rm -f db db-*");
      make_database();
      ok("sqlite3 db 'pragma journal_mode=" + mode + "'");
      ok("{ echo '.timeout 60000'; echo 'pragma synchronous=off;'; for i in $(seq 60); do echo \"begin "
         "immediate; "
         "update t set n = n + 1 where id % 1000 = 1 and id in (select id * 1000 + 1 from t where id < 20); "
         "commit;\"; done; } > updates");
      ok("sqlite3 -bail db < updates & other=$!; readshim run -q --io " + policy +
         " sqlite3 -bail db < updates && wait $other");
      EXPECT_EQ(ok("sqlite3 db 'select sum(n) from t; pragma integrity_check'"),
                std::to_string(2 * 60 * 19) + "\nok\n");
      expect_writable_served(policy, file_in(report(), "db"));
    }
  }
}

TEST_F(RealPrograms, RocksDbFindsTheSameKeys) {
  const std::string bench = "db_bench --db=rocks --num=50000 --seed=1 --compression_type=none ";
  ok(bench + "--benchmarks=fillrandom,compact");
  const std::string read =
      bench +
      "--benchmarks=readrandom --use_existing_db --readonly --reads=3000 --threads=2 --cache_size=65536";
  const std::string found = " | grep -o '([0-9]* of [0-9]* found)'";
  const std::string alone = ok(read + found);
  for (const std::string& policy : policies()) {
    SCOPED_TRACE(policy);
    EXPECT_EQ(ok("readshim run -q --io " + policy + " " + read + found), alone);
    expect_rewritten(report("--path '*.sst'")["totals"]);
  }
}

TEST_F(RealPrograms, FioVerifiesWhatItWrote) {
  for (const std::string& policy : policies_for_changing_files()) {
    SCOPED_TRACE(policy);
    ok("readshim run -q --io " + policy +
       " fio --name=job --filename=input --size=4M --ioengine=psync --rw=randwrite --bsrange=1k-16k "
       "--verify=crc32c");
    expect_writable_served(policy, file_in(report(), "input"));
  }
}

TEST_F(RealPrograms, ProgramsThatMapGiveSensibleFigures) {
  make_database();
  const Json db =
      file_in(traced("sqlite3 db 'pragma mmap_size=100000000; select v from t where id = 20000'"), "db");
  EXPECT_EQ(db["mapped_bytes"], db["size"]);
  EXPECT_GT(db["mapping_touched_bytes"], 0);
  EXPECT_EQ(db["touched_accuracy"], "upper");
  const Json searched = file_in(traced("rg --mmap -a -c 0 db"), "db");
  EXPECT_EQ(searched["touched_bytes"], searched["size"]);
  ok("git init -q repo && cd repo && seq 100000 > a && git add a && git -c user.name=t -c "
     "user.email=t@example.org commit -qm a && git gc -q");
  ok("readshim run -q git -C repo log -p");
  const Json packs = report("--path '*.pack'")["totals"];
  EXPECT_GT(packs["touched_bytes"].get<double>(), 0.9 * packs["mapped_bytes"].get<double>());
}

}  // namespace
