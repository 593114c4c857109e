// Holds reports against a program that uses its mappings at random, and knows what it touched.
// READSHIM_TOUCH_SEEDS sets how many walks each test takes.
#include <cstdlib>

#include "tests/support/sandbox.h"

namespace {

void expect_true_figures(const Json& figures, uint64_t mapped, uint64_t touched) {
  EXPECT_EQ(figures["mapped_bytes"], mapped);
  EXPECT_LE(figures["touched_min_bytes"], touched);
  EXPECT_GE(figures["touched_max_bytes"], touched);
  const Json figure = figures["touched_bytes"];
  if (figure.is_null()) return;
  EXPECT_LE(figures["touched_min_bytes"], figure.get<uint64_t>());
  EXPECT_GE(figures["touched_max_bytes"], figure.get<uint64_t>());
  const auto accuracy = figures["touched_accuracy"].get<std::string>();
  if (accuracy == "exact" || accuracy == "upper") {
    EXPECT_GE(figure, touched) << accuracy;
  }
  if (accuracy == "exact" || accuracy == "lower") {
    EXPECT_LE(figure, touched) << accuracy;
  }
}

// The parameter is the size of the folios.
class TouchTruth : public Sandbox, public testing::WithParamInterface<std::string> {
 protected:
  enum class Source : uint8_t { bound, exact, ptrace };

  void take_walks(Source source, const std::string& options) const {
    const char* wanted = getenv("READSHIM_TOUCH_SEEDS");
    for (long seed = 1; seed <= (wanted != nullptr ? std::stol(wanted) : 16) && !HasFailure(); ++seed) {
      if (run("touches_at_random " + GetParam()).status == 77) GTEST_SKIP() << "files get no huge pages here";
      // Without fault events, nothing can make up for a page that the counts have lost.
      const std::string command = "readshim run -q " + options + (seed % 2 == 0 ? " --touch-times off" : "") +
                                  " touches_at_random " + std::to_string(seed) + " " +
                                  std::to_string(10 + seed % 7 * 10);
      SCOPED_TRACE(command);
      const Json truth = Json::parse(ok(command));
      check(source, truth, report("--path a --path b"));
    }
  }

 private:
  void check(Source source, const Json& truth, const Json& result) const {
    uint64_t mapped = 0;
    uint64_t touched = 0;
    for (const std::string name : {"a", "b"}) {
      SCOPED_TRACE(name);
      mapped += truth[name]["mapped"].get<uint64_t>();
      touched += truth[name]["touched"].get<uint64_t>();
      const Json file = file_in(result, name);
      expect_true_figures(file, truth[name]["mapped"].get<uint64_t>(),
                          truth[name]["touched"].get<uint64_t>());
      // A report that doubted everything would pass so far, so it must also be as sure as it can be.
      if (truth[source == Source::ptrace ? "was_emptied" : "was_killed"] == true) continue;
      const bool can_be_exact =
          source == Source::exact && truth["may_hide_use"] == false && has("asynchronous userfaultfd");
      if (can_be_exact || file["touched_accuracy"] != "exact") {
        EXPECT_EQ(file["touched_accuracy"], can_be_exact ? "exact" : "upper");
      }
    }
    expect_true_figures(result["totals"], mapped, touched);
  }
};

TEST_P(TouchTruth, OfTheLibrarysBounds) { take_walks(Source::bound, "--touch bound"); }

TEST_P(TouchTruth, OfExactCounts) {
  REQUIRE_FEATURE("exact counting");
  take_walks(Source::exact, "--touch exact");
}

TEST_P(TouchTruth, OfTheTracer) {
  REQUIRE_FEATURE("ptrace");
  take_walks(Source::ptrace, "--via ptrace");
}

INSTANTIATE_TEST_SUITE_P(Folios, TouchTruth, testing::Values("small", "huge"),
                         [](const auto& info) { return info.param; });

}  // namespace
