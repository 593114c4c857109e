// Results of runs that are made up here: where a sweep's winner changes, and what is told of it.
#include <gtest/gtest.h>

#include "analyzer/report/comparison/result.h"

namespace readshim {
namespace {

// The speed-ups of two arms at 64 MiB, 128 MiB and so on.
Sweep sweep_of(const std::vector<std::array<double, 2>>& speedups) {
  Sweep sweep{&kMemoryCondition};
  for (const auto& gains : speedups) {
    Comparison& comparison = sweep.comparisons.emplace_back();
    comparison.plan.conditions.memory_bytes = uint64_t{32} << 20 << sweep.comparisons.size();
    comparison.plan.races = speedups.size();
    for (const char* name : {"mmap", "direct"})
      comparison.arms.emplace_back(ArmPlan{name, Policy::parse(name)});
    for (size_t run = 0; run < 60; ++run) {
      Sample& sample = comparison.arms[run % 3].samples.emplace_back();
      sample.round = run / 3;
      sample.score = sample.usage.wall_seconds =
          (1 + static_cast<double>(run * run % 61) / 500) / (run % 3 == 0 ? 1 : gains[run % 3 - 1]);
    }
    comparison.settle();
  }
  return sweep;
}

Json swept(const std::vector<std::array<double, 2>>& speedups) {
  return json_of(result_of(sweep_of(speedups)));
}

std::vector<std::string> warnings_of(const Result& result) {
  return map_to(result.warnings, [](const Remark& remark) { return remark.id + " " + remark.message; });
}

TEST(Sweep, OneVerdictSaysNothingOfAChange) {
  EXPECT_EQ(swept({{1, 0.5}, {1.6, 0.5}})["conclusion"],
            "Only 128 MiB has a verdict: the winner there is mmap. There is no verdict at 64 MiB.");
}

TEST(Sweep, SaysBetweenWhichSizesTheWinnerChanges) {
  const Json result = swept({{0.3, 0.5}, {1, 0.5}, {1.6, 0.5}, {1.7, 0.5}});
  EXPECT_EQ(result["conclusion"],
            "The winner changes between 64 MiB and 256 MiB: the untouched program with less memory, and "
            "mmap with more. There is no verdict at 128 MiB.");
  EXPECT_TRUE(result["winner"].is_null());
  EXPECT_EQ(result["memory_sweep"][3]["winner"], "mmap");
  EXPECT_EQ(result["arms"].size(), 12U);
  const std::string page = render_html(document_of(read_result(result), true));
  for (const char* words : {"under the same cap", "Bytes from the device", "<h2>At 512 MiB</h2>"})
    EXPECT_NE(page.find(words), std::string::npos) << words;
}

TEST(Sweep, ALeadWithinTheNoiseIsNoChange) {
  EXPECT_EQ(swept({{1.5, 1.52}, {1.52, 1.5}, {1.5, 1.53}})["winner_changes"].at(0)["clear"], false);
  const Json steady = swept({{1.5, 0.5}, {1.6, 0.5}});
  EXPECT_EQ(steady["winner"], "mmap");
  EXPECT_EQ(steady["winner_changes"], Json::array());
}

TEST(Sweep, TellsWhereEachWarningWasMet) {
  Sweep sweep = sweep_of({{1.5, 0.5}, {1.6, 0.5}});
  sweep.too_hard = {{{.memory_bytes = 32 << 20}, {"it was killed"}}};
  sweep.cut_short = {{.memory_bytes = 16 << 20}, {"--prepare exited with 1", {"no room"}}};
  for (Comparison& comparison : sweep.comparisons) comparison.arms[1].profile.emplace().effect.applied = true;
  sweep.comparisons[0].arms[1].profile->findings.add(FindingId::fallbacks, "Some fell back.");
  for (Comparison& comparison : sweep.comparisons)
    comparison.arms[1].profile->findings.add(FindingId::glob_matched_nothing, "No file.");
  EXPECT_EQ(warnings_of(result_of(sweep)),
            (std::vector<std::string>{"out-of-memory At 32 MiB, it was killed.",
                                      "cut-short At 16 MiB, --prepare exited with 1. Its stderr ends: no "
                                      "room. No smaller size was tried.",
                                      "fallbacks At 64 MiB: mmap: Some fell back.",
                                      "glob-matched-nothing mmap: No file."}));
}

// So that a new finding is not dropped from comparisons for want of a line about it somewhere else.
TEST(Result, PassesOnEveryWarningOfAProfileByItsScope) {
  for (size_t id = 0; id < kCatalog.size(); ++id) {
    if (kCatalog[id].severity != Severity::warning) continue;
    Comparison comparison = sweep_of({{1.5, 0.5}}).comparisons[0];
    for (Arm& arm : std::span(comparison.arms).first(2)) {
      Profile& profile = arm.profile.emplace();
      profile.effect.applied = true;
      profile.work_bytes.doubt(Accuracy::upper);
      profile.findings.add(static_cast<FindingId>(id), "Seen.");
    }
    const std::vector<Remark> told = result_of(comparison).warnings;
    const FindingScope scope = kCatalog[id].scope;
    ASSERT_EQ(told.size(), scope == FindingScope::program || scope == FindingScope::policy ? 1U : 0U)
        << kCatalog[id].id;
    for (const Remark& remark : told)
      EXPECT_TRUE(
          remark.message.starts_with(scope == FindingScope::policy ? "mmap: Seen." : "In the profile: Seen."))
          << remark.message;
  }
}

TEST(Result, WhatAnEarlierReleaseLeftOutIsTakenFromTheRest) {
  const Result result =
      read_result(Json::parse(R"({"cache": "cold", "memory_sweep": null, "arms": [{"io": "baseline"}]})"));
  EXPECT_EQ(result.arms.at(0).conditions.cache, CacheState::cold);
  EXPECT_EQ(result.swept, nullptr);
}

TEST(Result, ASavedOneShowsAsAFreshOneDoes) {
  Sweep sweep = sweep_of({{0.3, 0.5}, {1.6, 0.5}});
  for (Comparison& comparison : sweep.comparisons) {
    comparison.plan.command = {"a\xff\x1b", "", "\\x41"};
    comparison.plan.metrics = {"t=(.*)"};
    comparison.plan.min_speedup = 1.1;
    comparison.workload.score = Score::metric;
    for (Arm& arm : comparison.arms) {
      for (Sample& sample : arm.samples) sample.metrics = {{sample.score, 0, "ms", "t=1 ms"}};
    }
  }
  for (const Result& fresh : {result_of(sweep), result_of(sweep.comparisons[1])}) {
    const Result saved = read_result(Json::parse(json_of(fresh).dump()));
    EXPECT_EQ(render_text(document_of(saved, false), false), render_text(document_of(fresh, false), false));
    EXPECT_EQ(render_html(document_of(saved, true)), render_html(document_of(fresh, true)));
    EXPECT_EQ(csv_of(saved), csv_of(fresh));
  }
}

}  // namespace
}  // namespace readshim
