// Finds the policies that are worth confirming, in three heats:
//
//   strategies     each target's candidates, one target at a time
//   options        each target's leader, against its variations
//   combinations   all the leaders together, the same less each one, and single strategies for all files
//
// Like a race, it has no clock and starts no process.
#pragma once

#include <map>

#include "analyzer/tune/heat.h"
#include "analyzer/tune/target.h"

namespace readshim {

// One arm of one heat.
struct Trial {
  Stage stage;
  std::string io;
  std::optional<size_t> target;
  size_t runs = 0;
  std::optional<double> speedup = {};  // flatters the arms that were kept
  enum class Outcome : uint8_t { no_time, dropped, kept, ruled_out } outcome = Outcome::no_time;
  Verdict verdict = Verdict::inconclusive;  // that ruled it out
  std::string reason = {};                  // printable
  Assurances lacking = {};                  // for one that was not applied, if that is why

  bool did_harm() const { return verdict == Verdict::changed_output || verdict == Verdict::unsafe; }
  std::string_view outcome_name() const {
    return outcome == Outcome::ruled_out
               ? name_of(verdict)
               : std::array{"no-time", "dropped", "kept"}[static_cast<size_t>(outcome)];
  }
};

class Search {
 public:
  // Relative globs start at `folder`.
  // Unless `may_take_all`, every rule has the glob of a target.
  Search(const RaceRules& rules, std::vector<Target> targets, std::string folder, bool may_take_all = true);

  // Returns the arms to confirm, its own pick first. If this throws, the other members tell how far it got.
  std::vector<ArmPlan> run(const Bench& bench, double seconds);

  const std::vector<Target>& targets() const { return targets_; }
  const std::vector<Trial>& trials() const { return trials_; }
  // What has seemed best, if anything has seemed to gain.
  std::optional<ArmPlan> best_so_far() const;
  // The rules of an arm that this has made.
  const Choice& choice_of(const std::string& io) const { return contenders_.at(io).choice; }
  // The arm's name, less the rule for one target: "baseline" if that is its only one.
  std::string without(const std::string& io, size_t target) const;

 private:
  struct Contender {
    Arm arm;
    Choice choice;
  };

  Contender& contender_for(const Choice& choice, const Policy& policy);
  Contender& contender_for(const Choice& choice) {
    return contender_for(choice, policy_of(targets_, choice));
  }
  Contender& contender_for(size_t target, const Policy& rule);
  void enter(Heat& heat, const Bench& bench, Contender& contender, size_t contest);
  // `take_result` is called even if the heat is cut short.
  void run_heat(Heat& heat, double deadline, const std::function<void()>& take_result);
  void take_leaders(const Heat& heat);
  void race_strategies(const Bench& bench, double deadline);
  void race_options(const Bench& bench, double deadline);
  void race_combinations(const Bench& bench, double deadline);
  std::vector<Contender*> single_strategies();
  std::vector<Contender*> less_each_rule(const Choice& choice);

  const RaceRules& rules_;
  std::vector<Target> targets_;
  std::string folder_;
  std::map<std::string, Contender> contenders_;
  std::vector<Trial> trials_;
  Choice leaders_;
  Choice modest_;  // smaller changes that gained much of what the leaders did
  bool may_take_all_;
  std::string pick_;
  std::string best_single_;
};

// The confirmed arm with the simplest policy that is about as good as the fastest. 0 if none is confirmed. A
// prefetch cannot be applied, so it never wins.
size_t choose_winner(const Standings& confirmation, const RaceRules& rules);

}  // namespace readshim
