// Where the winner changes, from runs that are made up here.
#include <gtest/gtest.h>

#include "analyzer/report/comparison/result.h"

namespace readshim {
namespace {

// The speed-ups of two arms at 64 MiB, 128 MiB and so on.
Json swept(const std::vector<std::array<double, 2>>& speedups) {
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
  return json_of(result_of(sweep));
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

}  // namespace
}  // namespace readshim
