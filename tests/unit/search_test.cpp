// The search of `tune` and its confirmation, with a workload that starts no process.
#include "analyzer/tune/search.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <utility>

#include "analyzer/base/error.h"
#include "analyzer/compare/race.h"

namespace readshim {
namespace {

constexpr std::array<const char*, 3> kFiles{"hot", "brief", "log"};

// Each file takes a third of a second, times what `effect` says of the rule that serves it.
class FakeTuning : public Workload {
 public:
  using Effect = std::function<double(std::string_view file, const abi::Rule& rule)>;

  FakeTuning(Effect effect, double noise, uint64_t seed)
      : effect_(std::move(effect)), noise_(0, noise), random_(seed), search(rules_, targets(), "/d") {
    rules_.seed = seed;
    rules_.budget_seconds = 60;
  }

  // The winner's policy, or nothing.
  std::string tune(double seconds_to_search = 60) {
    Referee referee(rules_, *this);
    referee.run_reference(confirmation.arms[0]);
    const Say quiet = [](const std::string&) {};
    for (const ArmPlan& arm : search.run(
             {nullptr, nullptr, confirmation.arms[0], referee, [](Arm&) {}, quiet, quiet}, seconds_to_search))
      confirmation.arms.emplace_back(arm);
    search_seconds = referee.seconds_spent();
    Race(rules_, referee, confirmation, quiet).run();
    confirmation.conclude(rules_);
    const size_t winner = choose_winner(confirmation, rules_);
    return winner == 0 ? "" : confirmation.arms[winner].io;
  }

  RunResult run(const ArmPlan& arm, const RunRequest& /*request*/) override {
    if (runs_left-- == 0) throw Interrupted{SIGINT};
    RunResult result;
    for (const std::string name : kFiles) {
      const abi::Rule* rule = arm.policy ? arm.policy->match(FileNames{"/d/" + name}) : nullptr;
      result.usage.wall_seconds += (rule != nullptr ? effect_(name, *rule) : 1) / 3;
    }
    result.score = result.cost_seconds = result.usage.wall_seconds *= std::exp(noise_(random_));
    return result;
  }

 private:
  static std::vector<Target> targets() {
    std::vector<Target> targets;
    targets.reserve(kFiles.size());
    for (const char* name : kFiles) {
      targets.push_back(
          {static_cast<uint32_t>(targets.size()),
           name,
           {},
           1.0 / 3,
           {Policy::parse("mmap"), Policy::parse("direct:chunk=1M"), Policy::parse("native:advice=random")}});
    }
    return targets;
  }

  RaceRules rules_;
  Effect effect_;
  std::normal_distribution<double> noise_;
  std::mt19937_64 random_;

 public:
  Search search;
  Standings confirmation;
  double search_seconds = 0;
  size_t runs_left = SIZE_MAX;
};

// A mapping helps the hot file and hurts the others.
double mixed(std::string_view file, const abi::Rule& rule) {
  if (rule.strategy == abi::StrategyId::mmap) return file == "hot" ? 0.2 : 2.5;
  return rule.strategy == abi::StrategyId::direct ? 4 : 1;
}

int count_of(const std::string& answer, const FakeTuning::Effect& effect, double noise, int trials) {
  int count = 0;
  for (int seed = 0; seed < trials; ++seed) count += FakeTuning(effect, noise, seed).tune() == answer ? 1 : 0;
  return count;
}

TEST(Search, AFalseWinnerAppearsAtMostOneTimeInTwenty) {
  for (const double noise : {0.01, 0.05, 0.2})
    EXPECT_GE(count_of(
                  "", [](auto&&...) { return 1.0; }, noise, 200),
              190)
        << noise;
}

TEST(Search, FindsTheOneRuleThatGainsAndAddsNoOther) {
  EXPECT_GE(count_of("mmap@hot", mixed, 0.02, 100), 90);
}

TEST(Search, OneStalledRunDoesNotDropTheBestRule) {
  const auto stalls_once = [has_stalled = false](std::string_view file, const abi::Rule& rule) mutable {
    const bool is_the_best = file == "hot" && rule.strategy == abi::StrategyId::mmap;
    return is_the_best && !std::exchange(has_stalled, true) ? 40 : mixed(file, rule);
  };
  EXPECT_EQ(FakeTuning(stalls_once, 0.01, 1).tune(120), "mmap@hot");
}

TEST(Search, JoinsRulesAndTriesTheirOptions) {
  const auto effect = [](std::string_view file, const abi::Rule& rule) {
    return file == "log" && rule.strategy == abi::StrategyId::direct ? (rule.depth > 4 ? 0.2 : 0.6)
                                                                     : mixed(file, rule);
  };
  FakeTuning tuning(effect, 0.01, 1);
  const std::string winner = tuning.tune(120);
  EXPECT_EQ(winner, "mmap@hot;direct:chunk=1M,depth=16@log");
  for (const size_t target : {0, 2})
    EXPECT_EQ(std::ranges::count(tuning.confirmation.arms, tuning.search.without(winner, target), &Arm::io),
              1);
  EXPECT_EQ(tuning.confirmation.arms.back().io.find('@'), std::string::npos) << "the best single strategy";
}

TEST(Search, NamesTheGroupsThatGainedAlthoughOneRuleForAllFilesIsAsGood) {
  const auto effect = [](std::string_view, const abi::Rule& rule) {
    return rule.strategy == abi::StrategyId::mmap ? 0.5 : 1;
  };
  EXPECT_GE(count_of("mmap@brief;mmap@hot;mmap@log", effect, 0.01, 50), 45);
}

// The hint and the port help the hot file alone.
FakeTuning::Effect hint_and_port(double hint, double port) {
  return [=](std::string_view file, const abi::Rule& rule) {
    return file != "hot" || rule.strategy == abi::StrategyId::direct ? 1
           : rule.strategy == abi::StrategyId::mmap                  ? port
                                                                     : hint;
  };
}

TEST(Search, TakesAHintBeforeAPortUnlessThePortIsBetter) {
  EXPECT_GE(count_of("native:advice=random@hot", hint_and_port(0.11, 0.1), 0.05, 50), 45);
  EXPECT_GE(count_of("mmap@hot", hint_and_port(0.5, 0.1), 0.02, 50), 45);
}

TEST(Search, ConfirmsTheSmallerChangeTooWhereItGainsMuchOfWhatThePortDoes) {
  FakeTuning tuning(hint_and_port(0.3, 0.1), 0.01, 1);
  EXPECT_EQ(tuning.tune(), "mmap@hot");
  EXPECT_EQ(std::ranges::count(tuning.confirmation.arms, "native:advice=random@hot", &Arm::io), 1);
}

TEST(Search, FindsAGainOfAQuarterInRunsThatDifferByAsMuch) {
  int found = 0;
  for (int seed = 0; seed < 100; ++seed) {
    FakeTuning tuning(hint_and_port(1, 0.4), 0.15, seed);
    tuning.tune(120);
    const auto is_the_rule = [](const Arm& arm) {
      return arm.io.find("mmap") != std::string::npos &&
             arm.policy.value_or(Policy()).match(FileNames{"/d/hot"}) != nullptr;
    };
    found += std::ranges::any_of(tuning.confirmation.arms, is_the_rule) ? 1 : 0;
  }
  EXPECT_GE(found, 90);
}

TEST(Search, ARuleForAllFilesIsCreditedToEachThatItMayHelp) {
  const auto effect = [](std::string_view file, const abi::Rule& rule) {
    return rule.strategy != abi::StrategyId::mmap ? 1 : file == "brief" ? 1.2 : 0.2;
  };
  FakeTuning tuning(effect, 0.001, 1);
  tuning.tune();
  const Policy mmap = Policy::parse("mmap");
  EXPECT_EQ(tuning.search.choice_of("mmap"), (Choice{mmap, std::nullopt, mmap}));
}

TEST(Search, DropsLosersEarlyAndKeepsToItsBudget) {
  FakeTuning tuning(mixed, 0.02, 1);
  tuning.tune();
  EXPECT_LT(tuning.search_seconds, 63);
  int losers = 0;
  for (const Trial& trial : tuning.search.trials()) {
    if (!trial.io.starts_with("direct")) continue;
    ++losers;
    EXPECT_EQ(trial.outcome_name(), "dropped");
    EXPECT_LE(trial.runs, 2U);
  }
  EXPECT_EQ(losers, 3);
}

TEST(Search, KeepsTheBestSoFarWhenInterrupted) {
  FakeTuning tuning(mixed, 0.01, 1);
  tuning.runs_left = 14;
  EXPECT_THROW(tuning.tune(), Interrupted);
  EXPECT_NE(tuning.search.best_so_far().value_or(ArmPlan()).io.find("mmap@hot"), std::string::npos);
}

}  // namespace
}  // namespace readshim
