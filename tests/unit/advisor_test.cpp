// Grouping files, and what the advisor would try on each group. The summaries are made up here.
#include "analyzer/advice/advisor.h"

#include <gtest/gtest.h>

#include "analyzer/analysis/tally/groups.h"
#include "analyzer/base/installation.h"
#include "analyzer/tune/tuning.h"

namespace readshim {
namespace {

using units::kKiB;
using units::kMiB;
using Names = std::vector<std::string>;

class MadeUpRun : public testing::Test {
 protected:
  MadeUpRun() {
    summary.wall_seconds = 1;
    summary.used.memory_bytes = 8192 * kMiB;
  }

  // A file of 1 GiB, on which the run spends 2 us for each call.
  FileSummary& reads(const std::string& path, uint64_t calls, uint64_t size, uint64_t Pattern::*kind) {
    FileSummary& file = summary.files.emplace_back();
    file.path = path;
    file.size = 1024 * kMiB;
    file.read_calls = file.pattern.*kind = calls;
    file.touched_bytes = file.read_bytes = calls * size;
    file.read_ns = 2000 * static_cast<double>(calls);
    return file;
  }

  FileSummary& maps(const std::string& path, uint64_t touched, uint64_t Pattern::*kind) {
    FileSummary& file = reads(path, 0, 0, kind);
    file.mapped_bytes = file.size;
    file.mapped_read_only = true;
    file.touched_bytes = file.mapping_touched_bytes = touched;
    file.mapping_pattern.*kind = 100;
    return file;
  }

  Names groups(const GroupRule& rule = {}) {
    summary.groups.clear();
    Grouper grouper(summary, rule);
    for (FileSummary& file : summary.files) grouper.assign(file);
    add_up_groups(summary);
    summary.totals = FileSet(summary).sum;
    return map_to(summary.groups, &Group::name);
  }

  Summary summary;
};

class Grouping : public MadeUpRun {};

TEST_F(Grouping, NumberedFilesAndFoldersShareAGlob) {
  for (const char* path : {"/db/1/000012.sst", "/db/1/000345.sst", "/db/2/000013.sst"})
    reads(path, 1000, 4 * kKiB, &Pattern::random);
  reads("/db/1/MANIFEST-7", 1, 100, &Pattern::sequential);
  reads("/usr/lib/locale/archive", 1, 10, &Pattern::sequential).is_system = true;
  reads("/db/1/never-read.log", 0, 0, &Pattern::sequential);
  EXPECT_EQ(groups(), (Names{"/db/*/*.sst", "/db/*/MANIFEST-*", "(system files)"}));
  EXPECT_EQ(summary.groups[0].files, 3U);
  EXPECT_EQ(summary.groups[0].read_calls, 3000U);
  EXPECT_EQ(groups({GroupRule::By::suffix}), (Names{".sst", "(no suffix)"}));
  EXPECT_EQ(groups({GroupRule::By::glob, {{"tables", "*.sst"}}}), (Names{"tables", "(other files)"}));
}

TEST_F(Grouping, FilesThatAreUsedAnotherWayAreAGroupOfTheirOwn) {
  for (const char* path : {"/d/part1.bin", "/d/part2.bin", "/d/part3.bin"})
    reads(path, 1000, kMiB, &Pattern::sequential);
  reads("/d/index.bin", 100'000, 64, &Pattern::sequential);
  EXPECT_EQ(groups(), Names{"/d/*.bin"});
  summary.files.back().pattern = {.random = 100'000};
  EXPECT_EQ(groups(), (Names{"/d/part*.bin", "/d/index.bin"}));
}

class Advisor : public MadeUpRun {
 protected:
  static Names policies_of(const std::vector<const Suggestion*>& rows) {
    return map_to(rows, [](const Suggestion* row) { return std::string(row->policy); });
  }
  std::vector<Prospect> prospects(const Conditions& conditions = {}) {
    groups();
    return find_prospects(summary, summary, conditions);
  }
  Names advice(const Conditions& conditions = {}) {
    return policies_of(prospects(conditions).at(0).suggestions);
  }

  const Conditions cold{CacheState::cold};
  const Conditions capped{CacheState::warm, 64 * kMiB};
};

TEST_F(Advisor, EachIdeaHasARowWithAValidPolicy) {
  for (auto idea = Idea::use_cache; idea < Idea::ask_ahead; idea = Idea(static_cast<int>(idea) + 1)) {
    EXPECT_EQ(suggestion_for(idea).idea, idea);
    EXPECT_EQ(Policy::parse(suggestion_for(idea).policy).text(), suggestion_for(idea).policy);
  }
}

TEST_F(Advisor, AScanInSmallSteps) {
  reads("/d/log", 100'000, 4 * kKiB, &Pattern::sequential);
  EXPECT_EQ(advice(), (Names{"mmap", "buffered:chunk=256K", "direct:chunk=1M"}));
  EXPECT_EQ(advice(cold), (Names{"direct:chunk=1M", "native:advice=sequential", "buffered:chunk=256K",
                                 "mmap:advice=sequential"}));
  EXPECT_EQ(advice(capped).at(2), "buffered:nocache");
}

TEST_F(Advisor, ScatteredReadsFetchMoreOnlyIfMuchIsUsedAndFits) {
  FileSummary& file = reads("/d/table", 20'000, 4 * kKiB, &Pattern::random);
  EXPECT_EQ(advice(), Names{"mmap"});
  EXPECT_EQ(advice(cold), (Names{"native:advice=random", "mmap:advice=random"}));
  file.touched_bytes = 500 * kMiB;
  EXPECT_EQ(advice(cold),
            (Names{"native:advice=random", "mmap:advice=random", "mmap", "native:advice=willneed"}));
  EXPECT_EQ(advice(capped), (Names{"native:advice=random", "mmap:advice=random", "direct"}));
  file.own_direct_calls = file.read_calls;
  EXPECT_EQ(advice(), (Names{"buffered", "mmap"}));
}

TEST_F(Advisor, AMappingIsNotAdvisedAgainstItsPattern) {
  FileSummary& file = maps("/d/model", 1024 * kMiB, &Pattern::sequential);
  EXPECT_EQ(advice(), (Names{"native:advice=sequential", "preread"}));
  EXPECT_EQ(advice(cold),
            (Names{"native:advice=sequential", "preread:via=direct", "native:advice=willneed"}));
  file.mapping_pattern = {.random = 100};
  file.has_order_hint = true;
  EXPECT_EQ(advice(capped), (Names{"native:advice=normal", "native:advice=random"}));
}

TEST_F(Advisor, GroupsAreWeighedByTimeAndCompareTakesTheFirstFew) {
  reads("/d/large.log", 20'000, 32 * kKiB, &Pattern::sequential);
  reads("/d/hot.idx", 200'000, 64, &Pattern::random);
  reads("/d/tiny.cfg", 100, 64, &Pattern::random);
  EXPECT_EQ(map_to(prospects(), [](const Prospect& one) { return one.group->name; }),
            (Names{"/d/hot.idx", "/d/large.log"}));
  EXPECT_EQ(policies_of(first_suggestions({})), (Names{"mmap", "direct"}));
  EXPECT_EQ(policies_of(first_suggestions(prospects(cold))),
            (Names{"mmap", "direct", "native:advice=random", "mmap:advice=random", "direct:chunk=1M",
                   "native:advice=sequential"}));
}

TEST_F(Advisor, TheDefaultArmsOfASweepSuitItsHardestValueToo) {
  reads("/d/table", 100'000, 4 * kKiB, &Pattern::random);
  groups();
  Plan plan;
  Arm baseline;
  const std::shared_ptr<const Summary> profile(&summary, [](auto*) {});
  struct Idle : Workload {
    RunResult run(const ArmPlan& /*arm*/, const RunRequest& /*request*/) override { return {}; }
  } idle;
  Referee referee(plan, idle);
  const Bench bench{profile, profile, baseline, referee, {}, {}, {}};
  EXPECT_EQ(map_to(default_arms(plan, &bench), &ArmPlan::io), (Names{"mmap", "direct"}));
  plan.sweep = {{}, capped};
  EXPECT_EQ(map_to(default_arms(plan, &bench), &ArmPlan::io),
            (Names{"mmap", "direct", "native:advice=random", "mmap:advice=random"}));
}

TEST_F(Advisor, TuneSaysWhichAssuranceEachRuleLacks) {
  Plan plan;
  plan.operands = {"--", "./db"};
  for (const auto& [rule, id] : {std::pair{"mmap:no-races", "needs-no-races"},
                                 {"direct:libc-only", "needs-libc-only"},
                                 {"preread:stable", "needs-stable"}}) {
    const Policy policy = Policy::parse(rule);
    const Findings refusals =
        refusals_of(plan, Search(plan, {{.glob = "*.db", .lacking_assurances = {policy}}}, "/"));
    ASSERT_EQ(refusals.size(), 1U);
    EXPECT_EQ(refusals[0].entry().id, id);
    EXPECT_EQ(refusals[0].command, own_line("tune ") + policy.assurances().options()[0] + " -- ./db");
  }
}

}  // namespace
}  // namespace readshim
