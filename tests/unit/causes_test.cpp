// Causes that the case book does not show, their order, and the commands that go with them.
#include "analyzer/advice/engines.h"
#include "tests/unit/one_file.h"

namespace readshim {
namespace {

using units::kKiB;
using units::kMiB;

class Causes : public OneFile {
 protected:
  void set_touches(uint64_t runs, uint64_t run_bytes) {
    file.mapped_bytes = file.size;
    file.touched_bytes = file.mapping_touched_bytes = runs * run_bytes;
    file.first_touches = runs * run_bytes / (4 * kKiB);
    file.mapping_pattern = {
        .random = file.first_touches, .short_runs = runs, .short_run_bytes = runs * run_bytes};
    file.calls[abi::Op::mmap] = 1;
  }
  void set_usage(double wall, double user, double system) {
    Usage& usage = summary.used.usage.emplace();
    summary.wall_seconds = usage.wall_seconds = wall;
    usage.user_seconds = user;
    usage.system_seconds = system;
  }
  std::string message() { return find_findings(summed()).at(0).message; }
  std::vector<std::string_view> ids() {
    return map_to(find_findings(summed()), [](const Finding& finding) { return finding.entry().id; });
  }
};

TEST_F(Causes, WhatTakesATrivialPartOfTheRunIsNotMentioned) {
  set_reads(5000, 4096, &Pattern::random);
  EXPECT_EQ(advice("hot-random-reads"), "compare --io mmap");
  EXPECT_TRUE(message().ends_with("A fix could save up to about 38% of the run (75 ms).")) << message();
  set_usage(10, 9, 0);
  EXPECT_EQ(ids(), std::vector<std::string_view>{"not-io-bound"});
  EXPECT_NE(message().find("its own code"), std::string::npos);
  set_usage(10, 1, 0);
  EXPECT_NE(message().find("waits for something else"), std::string::npos);
}

TEST_F(Causes, AServerIsHeldToItsBusyTime) {
  set_reads(5000, 4096, &Pattern::random);
  summary.scope.window = Window{0, 10e9};
  set_usage(10, 0.025, 0.075);
  summary.run.options = {"--user", "db", "--load", "./client"};
  EXPECT_EQ(advice("hot-random-reads"), "compare --io mmap --user db --load ./client");
  EXPECT_NE(message().find("75% of the server's busy time"), std::string::npos) << message();
}

TEST_F(Causes, TheCostliestComesFirstWhateverItsSeverity) {
  set_reads(200, 4096, &Pattern::sequential, 100'000);
  file.own_direct_calls = file.read_calls;
  summary.used.device_bytes = file.direct_bytes = file.read_bytes;
  const FileSummary direct = file;
  file.own_direct_calls = file.direct_bytes = 0;
  set_reads(10'000, 100, &Pattern::sequential);
  summed();
  summary.files.push_back(direct);
  summary.totals = FileSet(summary).sum;
  const Findings findings = find_findings(summary);
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_EQ(findings[0].entry().id, "small-reads");
  EXPECT_EQ(findings[1].entry().id, "direct-on-warm-cache");
  EXPECT_NEAR(findings[1].saving_seconds.value_or(0), 0.02, 0.001);
}

TEST_F(Causes, ReadAheadIsNamedWithItsSizeUnlessReadsWereMissed) {
  file.storage.emplace().read_ahead_bytes = 4 * kMiB;
  set_reads(1000, 4096, &Pattern::random, 150'000);
  set_fetched(4 * kMiB);
  EXPECT_EQ(advice("one-at-a-time"), "compare --cache cold --prefetch");
  set_fetched(100 * kMiB);
  EXPECT_EQ(advice("read-amplification"), "compare --cache cold --io native:advice=random");
  EXPECT_NE(message().find("read-ahead of 4 MiB"), std::string::npos);
  summary.coverage.gaps = abi::kGapAio;
  EXPECT_EQ(advice("read-amplification"), "absent");
  summary.coverage.gaps = 0;
  summary.coverage.unseen_bytes = 96 * kMiB;
  EXPECT_EQ(advice("read-amplification"), "absent");
  EXPECT_EQ(find_findings(summed()).at(0).entry().id, "unseen-bytes");
}

TEST_F(Causes, RandomAdviceIsForSmallRecordsOfAMappingOnly) {
  set_touches(200, 4 * kKiB);
  set_fetched(100 * kMiB);
  EXPECT_EQ(advice("read-amplification"), "compare --cache cold --io native:advice=random");
  set_touches(200, 148 * kKiB);
  EXPECT_EQ(advice("read-amplification"), "compare --cache cold --prefetch");
  EXPECT_NE(message().find("in runs of 148 KiB"), std::string::npos);
  file.advised_sequential_bytes = file.size;
  EXPECT_EQ(advice("advice-against-pattern"), "compare --cache cold --io native:advice=normal --prefetch");
}

TEST_F(Causes, AMappingThatIsMuchUsedIsLoadedWholeOnlyIfItFits) {
  set_touches(200'000, 4 * kKiB);
  set_fetched(file.size);
  EXPECT_EQ(advice("scattered-mapping"), "compare --cache cold --io native:advice=willneed --prefetch");
  summary.used.memory_bytes = file.size;
  EXPECT_EQ(advice("scattered-mapping"), "absent");
  EXPECT_EQ(advice("one-at-a-time"), "compare --cache cold --prefetch");
}

TEST_F(Causes, APrefaultThatMayAllBeUsedIsFirstCountedExactly) {
  set_touches(1, file.size);
  set_fetched(file.size);
  file.prefault_hides_use = true;
  file.prefaulted_bytes = file.prefetched_bytes = file.size;
  set_usage(0.2, 0.1, 0);
  file.hint_ns = 1e8;
  EXPECT_EQ(advice("mostly-touched"), "run --cache cold --touch exact");
}

TEST_F(Causes, AScanThatDropsPagesIsNotGivenMoreReadAhead) {
  set_reads(100, kMiB, &Pattern::sequential, 1'500'000);
  set_fetched(120 * kMiB);
  EXPECT_NE(advice("cold-scan").find("advice=sequential"), std::string::npos);
  file.eviction_hints = 100;
  EXPECT_EQ(advice("cold-scan"), "compare --cache cold --io direct:chunk=1M");
}

TEST_F(Causes, PagesThatComeAgainWereDroppedOrEvicted) {
  file.size = 64 * kMiB;
  set_reads(1000, 256 * kKiB, &Pattern::sequential, 150'000);
  file.touched_bytes = file.size;
  set_fetched(file.read_bytes);
  file.eviction_hints = 1000;
  EXPECT_EQ(ids().at(0), "dropped-pages");
  EXPECT_NE(advice("dropped-pages").find("--io direct:chunk=1M"), std::string::npos)
      << advice("dropped-pages");
  file.eviction_hints = 0;
  summary.used.was_reclaimed = true;
  summary.run.options = {"--memory", "32M"};
  EXPECT_EQ(advice("thrashing"), "compare --cache cold --memory 32M --io direct");
}

TEST_F(Causes, AColdScanIsToldFromOneThatHasReadsInFlight) {
  set_reads(100, kMiB, &Pattern::sequential, 1'500'000);
  set_fetched(100 * kMiB);
  EXPECT_EQ(advice("cold-scan"), "compare --cache cold --io native:advice=sequential --io direct:chunk=1M");
  file.calls[abi::Op::uring_read] = 100;
  EXPECT_EQ(advice("device-bound"), "no command");
}

TEST_F(Causes, ThePolicyThatIsTheCauseIsNotOfferedAsTheCure) {
  set_reads(1000, 4096, &Pattern::random, 100'000);
  set_policy("direct");
  summary.used.device_bytes = file.direct_bytes = file.changed_bytes = file.rewritten_bytes = file.read_bytes;
  EXPECT_EQ(advice("direct-on-warm-cache"), "no command");
  EXPECT_NE(message().find("The policy does that"), std::string::npos);
}

TEST_F(Causes, InMemory) {
  set_reads(5000, kMiB / 8, &Pattern::sequential);
  EXPECT_EQ(ids().at(0), "large-copies");
  copies = 5000;
  set_reads(1, file.size = 16'000, &Pattern::sequential);
  EXPECT_EQ(advice("small-files"), "run --stacks");
  copies = 1;
  set_reads(0, 0, &Pattern::sequential);
  file.resident_at_first_use = file.size = 1024 * kMiB;
  set_touches(100'000, 4 * kKiB);
  EXPECT_EQ(advice("first-faults"), "no command");
}

TEST_F(Causes, ARuntimeThatTakesTheTimeIsNotTheProgramsData) {
  set_reads(10'000, 4096, &Pattern::random);
  file.is_system = true;
  set_usage(0.2, 0, 0);
  EXPECT_EQ(ids(), std::vector<std::string_view>{"system-files"});
}

TEST(Engines, ASettingGoesWhereItsProgramTakesIt) {
  const auto with = [](Engine engine, Fix fix, const std::string& command) {
    return own_setting(engine, fix, split(command, ' '), 100 * kMiB)
        .value_or(OwnSetting{"", "", "none"})
        .command;
  };
  EXPECT_EQ(with(Engine::sqlite, Fix::map_files, "nice /usr/bin/sqlite3 a.db .dump"),
            "nice /usr/bin/sqlite3 -mmap 2147418112 a.db .dump");
  EXPECT_EQ(with(Engine::sqlite, Fix::map_files, "python3 -m sqlite3 a.db"), "");
  EXPECT_EQ(with(Engine::sqlite, Fix::direct, "sqlite3 a.db"), "none");
  EXPECT_EQ(with(Engine::opensearch, Fix::map_files, "bin/opensearch -Eindex.store.type=niofs -q"),
            "bin/opensearch -q -Eindex.store.type=mmapfs");
  EXPECT_EQ(with(Engine::opensearch, Fix::map_files, "opensearch -E index.store.type=niofs"),
            "opensearch -Eindex.store.type=mmapfs");
  EXPECT_EQ(with(Engine::opensearch, Fix::random_hint, "opensearch"),
            "OPENSEARCH_JAVA_OPTS=\"$OPENSEARCH_JAVA_OPTS "
            "-Dorg.apache.lucene.store.defaultReadAdvice=RANDOM\" opensearch");
  EXPECT_EQ(with(Engine::postgresql, Fix::own_cache, "postgres -c shared_buffers=1MB -D d"),
            "postgres -D d -c shared_buffers=328MB");
  EXPECT_EQ(with(Engine::llama_cpp, Fix::direct, "llama-cli -m a.gguf"),
            "LLAMA_ARG_DIO=1 LLAMA_ARG_LOAD_MODE=dio llama-cli -m a.gguf");
}

TEST_F(Causes, AnEngineIsKnownByItsDataAndItsOtherFiles) {
  const auto engine_of = [&](const std::string& data, const std::string& other) {
    Trace trace;
    trace.files.emplace_back().path = other;
    summary.trace = std::make_shared<const Trace>(std::move(trace));
    file.path = data;
    return recognize_engine(summed(), FileSet(summed()));
  };
  EXPECT_EQ(engine_of("/d/nodes/0/indices/xyz/0/index/_a.cfs", "/c/opensearch.yml"), Engine::opensearch);
  EXPECT_EQ(engine_of("/d/_a.cfs", "/d/segments_b"), Engine::lucene);
  EXPECT_EQ(engine_of("/d/_a_Lucene103_0.doc", ""), Engine::unknown);
  summary.run.command = {"/opt/bin/java", "-Xss1m", "org.opensearch.bootstrap.OpenSearch", "segments_2"};
  EXPECT_EQ(engine_of("/d/_a_Lucene103_0.doc", ""), Engine::lucene);
  EXPECT_EQ(engine_of("/d/_part0.parquet", ""), Engine::unknown);
  EXPECT_EQ(engine_of("/d/nodes/0/indices/xyz/0/index/_a.cfs", ""), Engine::opensearch);
  EXPECT_EQ(engine_of("/d/base/5/16384.1", "/d/PG_VERSION"), Engine::postgresql);
  EXPECT_EQ(engine_of("/d/000012.sst", "/d/MANIFEST-000005"), Engine::rocksdb);
  EXPECT_EQ(engine_of("/d/a.gguf", ""), Engine::llama_cpp);
  EXPECT_EQ(engine_of("/d/a.npy", "/v/site-packages/numpy/__pycache__/a.pyc"), Engine::numpy);
  EXPECT_EQ(engine_of("/d/a.parquet", "/v/site-packages/pyarrow/parquet/__pycache__/core.pyc"),
            Engine::pyarrow);
  EXPECT_EQ(engine_of("/d/a.parquet", "/v/site-packages/duckdb/__init__.py"), Engine::unknown);
}

}  // namespace
}  // namespace readshim
