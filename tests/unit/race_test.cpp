// The race, the referee and the standings, with a workload that starts no process.
#include "analyzer/compare/race.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "analyzer/base/error.h"

namespace readshim {
namespace {

using Ending = RunResult::Ending;

RunResult taking(double seconds, Ending ending = Ending::succeeded) {
  RunResult result;
  result.ending = ending;
  result.score = result.cost_seconds = result.usage.wall_seconds = seconds;
  return result;
}

RunResult printing(double value, double step) {
  RunResult result = taking(0.001);
  result.score = value;
  result.metrics = {{value, step, "", ""}};
  return result;
}

// `script` is given the arm's index, which is 0 for the baseline, and the number of runs of any arm before
// this.
class FakeRace : public Workload, public Standings {
 public:
  using Script = std::function<RunResult(int arm, int run)>;

  FakeRace(int count, const RaceRules& rules, Script script) : script_(std::move(script)) {
    for (int i = 1; i <= count; ++i) arms.emplace_back(ArmPlan{std::to_string(i), kPolicy});
    for (Arm& arm : std::span(arms).subspan(1))
      arm.may_be_cut_short = rules.cuts_losers_short && arm.io == "1";
    Referee referee(rules, *this);
    referee.run_reference(arms[0]);
    Race(rules, referee, *this, [](const std::string&) {}).run();
    conclude(rules);
  }

  RunResult run(const ArmPlan& arm, const RunRequest& request) override {
    timeouts.push_back(request.timeout_seconds);
    RunResult result = script_(arm.is_baseline() ? 0 : std::stoi(arm.io), runs_++);
    if (result.score <= request.patience_seconds) return result;
    result = taking(request.patience_seconds);
    result.was_cut_short = true;
    return result;
  }

  std::vector<double> timeouts;

 private:
  inline static const Policy kPolicy = Policy::parse("mmap");
  Script script_;
  int runs_ = 0;
};

RaceRules with_runs(std::optional<size_t> runs, uint64_t seed = 1) {
  RaceRules rules;
  rules.runs = runs;
  rules.seed = seed;
  return rules;
}

TEST(Race, ShufflesRoundsAndJudgesAnyTwoArms) {
  const FakeRace race(2, with_runs(20), [](int arm, int) { return taking(std::array{4, 2, 1}[arm]); });
  std::set<size_t> places;
  for (const Sample& sample : race.arms[1].samples) {
    EXPECT_EQ(sample.order / 3, sample.round);
    places.insert(sample.order % 3);
  }
  EXPECT_EQ(places.size(), 3U);
  EXPECT_EQ(race.winner(), &race.arms[2]);
  EXPECT_EQ(race.evidence(race.arms[1], race.arms[2], RaceRules{}).ratios, std::vector<double>(20, 0.5));
}

TEST(Race, DropsALoserAndKeepsToTheBudget) {
  RaceRules rules;
  rules.budget_seconds = 61;
  const FakeRace race(2, rules, [](int arm, int run) { return taking(arm == 2 ? 10 : 1 + run % 7 * 1e-3); });
  EXPECT_EQ(race.arms[2].samples.size(), 3U);
  EXPECT_EQ(race.arms[2].verdict, Verdict::slower);
  EXPECT_EQ(race.arms[1].samples.size(), 12U);
}

TEST(Race, ASlowArmLeavesHalfOfTheBudgetToTheOthers) {
  RaceRules rules;
  rules.budget_seconds = 20;
  for (const double slow : {4, 9, 100}) {
    const FakeRace race(2, rules,
                        [&](int arm, int run) { return taking(arm == 2 ? slow : 1 + run % 7 * 1e-2); });
    EXPECT_GE(race.arms[1].samples.size(), 4U) << slow;
    EXPECT_EQ(race.arms[2].samples.size(), slow == 4 ? 2U : 1U);
  }
}

TEST(Race, AnArmThatIsCostlyButAheadKeepsItsRounds) {
  const FakeRace race(2, {}, [](int arm, int run) {
    RunResult result = taking((arm == 2 ? 0.3 : 1) + run % 7 * 1e-3);
    result.cost_seconds = arm == 2 ? 12 : 2;
    return result;
  });
  EXPECT_EQ(race.winner(), &race.arms[2]);
}

TEST(Race, AHopelessArmGetsOnlyABound) {
  RaceRules rules;
  rules.cuts_losers_short = true;
  const FakeRace race(2, rules,
                      [](int arm, int run) { return taking((arm == 1 ? 20 : 1) + run % 7 * 1e-2); });
  const Speedup speedup = race.arms[1].speedup.value_or(Speedup{});
  EXPECT_EQ(race.arms[1].verdict, Verdict::slower);
  EXPECT_TRUE(speedup.is_bound());
  EXPECT_NEAR(speedup.high.value_or(0), 0.3, 0.05);
  EXPECT_LT(race.arms[1].samples.at(0).score, 4.5);
}

TEST(Race, AnArmThatOnlySeemedHopelessIsTimedAfresh) {
  RaceRules rules;
  rules.cuts_losers_short = true;
  const FakeRace race(1, rules, [](int arm, int run) {
    return taking(arm == 0 ? 1 : run < 5 ? 20 : 0.5 + run % 7 * 1e-3);
  });
  EXPECT_EQ(race.winner(), &race.arms[1]);
  EXPECT_LT(race.arms[1].wall_seconds().value_or(Spread{}).p95, 0.51);
}

TEST(Race, StopsAtAnAnswerToActOnUnlessGivenABudget) {
  const auto script = [](int arm, int run) {
    return taking(std::array{0.3, 0.2, 0.3}[arm] * (1 + run * 7 % 5 * 0.03));
  };
  RaceRules rules;
  const FakeRace quick(2, rules, script);
  EXPECT_EQ(quick.winner(), &quick.arms[1]);
  EXPECT_LE(quick.arms[1].samples.size(), 20U);
  rules.budget_seconds = 60;
  EXPECT_GT(FakeRace(2, rules, script).arms[1].samples.size(), 60U);
}

TEST(Race, ALoserStaysOneWhenAnotherArmTurnsNoisy) {
  RaceRules rules = with_runs(std::nullopt);
  rules.budget_seconds = 200;
  const FakeRace race(2, rules, [](int arm, int run) {
    const double noise = arm == 2 && run > 12 ? (run % 4 < 2 ? 1.6 : 0.6) : 1 + run % 5 / 200.0;
    return taking((arm == 1 ? 2 : 1) * noise);
  });
  EXPECT_EQ(race.arms[1].samples.size(), 3U);
  EXPECT_EQ(race.arms[1].verdict, Verdict::slower);
}

TEST(Race, AnEarlyStopIsNotWhatFailsTheGate) {
  RaceRules rules;
  rules.budget_seconds = 1000;
  const auto slower = [](int arm, int run) { return taking((arm == 0 ? 1 : 2) * (1 + run * 7 % 5 * 0.02)); };
  EXPECT_LT(FakeRace(1, rules, slower).arms[1].speedup.value_or(Speedup{}).low, 0.47);
  rules.min_speedup = 0.47;
  EXPECT_GE(FakeRace(1, rules, slower).arms[1].speedup.value_or(Speedup{}).low, 0.47);
}

TEST(Race, OneFailureAnywhereCostsNothing) {
  for (int bad = 1; bad <= 8; ++bad) {
    const FakeRace race(1, with_runs(4), [&](int arm, int run) {
      return taking(2 - arm, run == bad ? Ending::failed : Ending::succeeded);
    });
    EXPECT_EQ(race.arms[1].verdict, Verdict::faster) << bad;
    EXPECT_EQ(race.evidence(race.arms[1], race.arms[0], RaceRules{}).ratios.size(), 4U);
    EXPECT_EQ(race.arms[0].record.failures + race.arms[1].record.failures, 1U);
  }
}

TEST(Race, AnArmThatKeepsFailingOrHangingIsBlamedAndTheOthersGoOn) {
  const FakeRace race(4, with_runs(30), [failures = 0](int arm, int) mutable {
    if (arm == 3 && ++failures % 3 == 0) return taking(0.1, Ending::failed);
    return taking(arm == 0 ? 0.5 : 0.25, arm == 1   ? Ending::failed
                                         : arm == 2 ? Ending::timed_out
                                                    : Ending::succeeded);
  });
  EXPECT_EQ(race.arms[1].verdict, Verdict::changed_output);
  EXPECT_EQ(race.arms[1].record.failures, 3U);
  EXPECT_EQ(race.arms[2].verdict, Verdict::timed_out);
  EXPECT_EQ(race.arms[2].record.failures, 2U);
  EXPECT_EQ(race.arms[3].verdict, Verdict::changed_output) << "it fails now and then, and the baseline never";
  EXPECT_EQ(race.winner(), &race.arms[4]);
  EXPECT_EQ(race.arms[4].samples.size(), 30U);
  EXPECT_EQ(race.timeouts.front(), INFINITY);
  EXPECT_EQ(race.timeouts.back(), 10 + 100 * 0.5);
}

TEST(Race, AProgramThatFailsByItselfSeldomGetsAnArmBlamed) {
  std::mt19937 random(1);
  int blamed = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const FakeRace race(1, with_runs(30), [&](int, int run) {
      return taking(1, run > 0 && random() % 10 == 0 ? Ending::failed : Ending::succeeded);
    });
    blamed += race.arms[1].verdict == Verdict::changed_output ? 1 : 0;
  }
  EXPECT_LE(blamed, 10);
  EXPECT_THROW(
      FakeRace(1, {}, [](int, int run) { return taking(1, run > 9 ? Ending::failed : Ending::succeeded); }),
      Error);
}

TEST(Race, AMetricIsNoSharperThanItIsPrinted) {
  const auto race_of = [](double baseline, double other) {
    return FakeRace(1, with_runs(3), [=](int arm, int) { return printing(arm == 0 ? baseline : other, 1); })
        .arms[1];
  };
  const Arm doubled = race_of(200, 100);
  EXPECT_EQ(doubled.verdict, Verdict::faster);
  EXPECT_LE(doubled.speedup.value_or(Speedup{}).low.value_or(2), 199.5 / 100.5);
  EXPECT_GE(doubled.speedup.value_or(Speedup{}).high.value_or(2), 200.5 / 99.5);
  EXPECT_EQ(race_of(12, 12).verdict, Verdict::inconclusive);
  EXPECT_FALSE(race_of(12, 12).rounds_needed);
  EXPECT_EQ(race_of(1200, 1200).verdict, Verdict::no_difference);
}

struct Noise {
  const char* name;
  // The score of an arm that truly takes `factor` times as long, and the step that it is printed to.
  std::pair<double, double> (*draw)(std::mt19937& random, double factor);
  double factor;
};

const std::array<Noise, 6> kNoises{{
    {"two values", [](std::mt19937& r, double f) { return std::pair(f * (r() % 2 == 0 ? 100 : 200), 0.001); },
     1},
    {"a rare second value",
     [](std::mt19937& r, double f) { return std::pair(f * (r() % 5 == 0 ? 130 : 100), 0.001); }, 1},
    {"three values",
     [](std::mt19937& r, double f) { return std::pair(f * static_cast<double>(10 + r() % 3), 0.001); }, 1.08},
    {"two clusters",
     [](std::mt19937& r, double f) {
       return std::pair(f * (r() % 2 == 0 ? 100 : 200) + std::uniform_real_distribution<>()(r), 0.0);
     },
     1},
    {"small integers",
     [](std::mt19937& r, double f) {
       return std::pair(std::round(f * std::lognormal_distribution<>(1.6, 0.05)(r)), 1.0);
     },
     1.08},
    {"integers",
     [](std::mt19937& r, double f) {
       return std::pair(std::round(f * std::lognormal_distribution<>(3.9, 0.03)(r)), 1.0);
     },
     1.08},
}};

// READSHIM_TRIALS=20000 gives rates that are sharp enough to quote.
TEST(Race, IntervalsHoldTheTruthForTiedAndTwoValuedScores) {
  const char* asked = getenv("READSHIM_TRIALS");
  const int trials = asked != nullptr ? std::stoi(asked) : 200;
  std::mt19937 random(1);
  for (const Noise& noise : kNoises) {
    for (const auto& [arms, rounds] :
         {std::pair{1, 3}, {1, 6}, {1, 10}, {1, 20}, {2, 3}, {4, 3}, {4, 5}, {4, 10}}) {
      int misses = 0;
      for (int trial = 0; trial < trials; ++trial) {
        const FakeRace race(arms, with_runs(rounds, random()), [&](int arm, int) {
          const auto [value, step] = noise.draw(random, arm == 0 ? 1 : noise.factor);
          return printing(value, step);
        });
        misses += std::ranges::any_of(std::span(race.arms).subspan(1),
                                      [&](const Arm& arm) {
                                        const Speedup speedup = arm.speedup.value_or(Speedup{});
                                        return speedup.low.value_or(0) > 1 / noise.factor ||
                                               speedup.high.value_or(9) < 1 / noise.factor;
                                      })
                      ? 1
                      : 0;
      }
      const std::string label = fmt::format("{}, {} arms, {} rounds", noise.name, arms, rounds);
      if (asked != nullptr) fmt::print("{}: {:.1f}%\n", label, 100.0 * misses / trials);
      // 5%, and two standard errors of this test's own.
      EXPECT_LE(misses, 0.05 * trials + 2 * std::sqrt(0.05 * trials)) << label;
    }
  }
}

TEST(Race, IntervalsHoldTheTruthWhereverItStops) {
  const char* asked = getenv("READSHIM_TRIALS");
  const int trials = asked != nullptr ? std::stoi(asked) : 150;
  std::mt19937 random(1);
  for (const double gain : {1.0, 1.1, 1.5}) {
    int misses = 0;
    int false_winners = 0;
    for (int trial = 0; trial < trials; ++trial) {
      RaceRules rules = with_runs(std::nullopt, random());
      rules.cuts_losers_short = true;
      const std::array truths{1.0, 0.1, gain, 1.0};
      const FakeRace race(3, rules, [&](int arm, int) {
        const double stall = random() % 20 == 0 ? 1.5 : 1;
        return taking(0.4 * stall * std::lognormal_distribution<>(0, 0.06)(random) / truths.at(arm));
      });
      const auto misses_truth = [&](size_t arm) {
        const Speedup speedup = race.arms[arm].speedup.value_or(Speedup{});
        return speedup.low.value_or(0) > truths.at(arm) || speedup.high.value_or(9) < truths.at(arm);
      };
      misses += misses_truth(1) || misses_truth(2) || misses_truth(3) ? 1 : 0;
      false_winners += race.winner() != nullptr && truths.at(race.winner() - race.arms.data()) <= 1 ? 1 : 0;
    }
    if (asked != nullptr)
      fmt::print("gain {}: {:.1f}% missed, {:.1f}% false winners\n", gain, 100.0 * misses / trials,
                 100.0 * false_winners / trials);
    EXPECT_LE(misses, 0.05 * trials + 2 * std::sqrt(0.05 * trials)) << gain;
    EXPECT_LE(false_winners, 0.025 * trials + 2 * std::sqrt(0.025 * trials)) << gain;
  }
}

TEST(Race, TheRoundsThatItAsksForUsuallyGiveAVerdict) {
  std::mt19937 random(1);
  const auto script = [&](int arm, int) {
    return taking(std::lognormal_distribution<>(arm * 0.05, 0.1)(random));
  };
  int asked = 0;
  int decided = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const auto needed = FakeRace(1, with_runs(10), script).rounds_needed();
    if (!needed) continue;
    EXPECT_GT(needed, 10U);
    ++asked;
    decided += FakeRace(1, with_runs(needed), script).arms[1].verdict == Verdict::slower ? 1 : 0;
  }
  EXPECT_GT(asked, 60);
  EXPECT_GT(decided, asked * 0.6);
}

}  // namespace
}  // namespace readshim
