// One stage of the search: a race whose only purpose is to choose. It drops losers on far less evidence than
// a verdict needs, so its figures are never reported as one.
#pragma once

#include "analyzer/compare/experiment.h"

namespace readshim {

enum class Stage : uint8_t { strategies, options, combinations };
inline std::string name_of(Stage stage) {
  return std::array{"strategies", "options", "combinations"}[static_cast<size_t>(stage)];
}

inline constexpr size_t kLeastRoundsOfAHeat = 3;

class Heat : public Standings {
 public:
  Heat(const RaceRules& rules, const Bench& bench, Stage stage);

  // Arms are rivals if they are in the same contest, which is the index of their target, or one more for
  // whole policies. Every arm is held against the baseline too.
  void enter(const Arm& arm, size_t contest);
  // Runs three rounds at least, and more until each contest is decided or the referee's clock would pass
  // `deadline`.
  void run(double deadline);
  // Call it after run(), even if that has thrown.
  void finish();

  // The logarithm of a speed-up, and its standard error.
  struct Lead {
    double centre = 0;
    double error = INFINITY;
  };
  Lead lead(const Arm& arm, const Arm& rival) const;
  double gain(const Arm& arm) const { return lead(arm, baseline()).centre; }
  // The arm with the simplest policy that is about as good as the best. Null if none seems to beat the
  // baseline.
  const Arm* leader(size_t contest) const;
  // The best arm that is a smaller change than the leader and seems to save half as much, or null.
  const Arm* modest_rival(size_t contest) const;

  Stage stage() const { return stage_; }
  size_t contest_of(const Arm& arm) const { return entry_of(arm).contest; }
  bool was_dropped(const Arm& arm) const { return entry_of(arm).is_dropped; }

 private:
  struct Entry {
    size_t contest = SIZE_MAX;
    bool is_dropped = false;
  };

  const Entry& entry_of(const Arm& arm) const { return entries_[static_cast<size_t>(&arm - arms.data())]; }
  bool is_in_play(const Arm& arm) const;
  // Those that are still in play and have been timed, the best first.
  std::vector<size_t> ranking(size_t contest) const;
  bool is_surely_behind(const Arm& arm, const Arm& rival) const;
  void drop_losers(size_t contest, size_t rounds);

  const RaceRules& rules_;
  const Bench& bench_;
  Stage stage_;
  std::vector<Entry> entries_ = std::vector<Entry>(1);  // beside `arms`
};

}  // namespace readshim
