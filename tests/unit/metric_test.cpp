#include "analyzer/metric/metric.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "analyzer/base/error.h"

namespace readshim {
namespace {

// The value of the last output, in the unit of the first.
double value_of(const std::string& pattern, const std::vector<std::string>& outputs) {
  Metric metric(pattern);
  double value = 0;
  for (const std::string& output : outputs) value = metric.read(output).value_or(Reading{}).value;
  return value;
}

std::string refusal_of(const std::string& pattern, const std::vector<std::string>& outputs) {
  try {
    return fmt::format("no refusal, but {}", value_of(pattern, outputs));
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Metric, ReadsNumbersAsProgramsPrintThem) {
  for (const auto& [text, value] :
       std::vector<std::pair<std::string, double>>{{"12", 12},
                                                   {".5", 0.5},
                                                   {"2e3", 2000},
                                                   {"1.5E-3 s", 0.0015},
                                                   {"7.", 7},
                                                   {"1,900", 1900},
                                                   {"1,234,567.5", 1234567.5},
                                                   {"12,34,567", 1234567},
                                                   {"1,90 s", 1.9},
                                                   {"0,950", 0.95},
                                                   {"1.234.567", 1234567},
                                                   {"1.234,5", 1234.5},
                                                   {"1'234", 1234},
                                                   {"1_000", 1000},
                                                   {"1\u202f234,5", 1234.5},
                                                   {"3,14,15", 3},
                                                   {"12.5,13.7", 12.5},
                                                   {"5, 6", 5},
                                                   {"p95 = 7", 7},
                                                   {"p95:12", 12},
                                                   {"v1.2 took 8", 8},
                                                   {"done...42", 42},
                                                   {"1m50s", 110},
                                                   {"1s 200ms", 1.2},
                                                   {"0m1,900s", 1.9},
                                                   {"1h 2m 3.5s", 3723.5},
                                                   {"2 min 3 s", 123},
                                                   {"1 minute, 50 seconds", 110},
                                                   {"1 hour, 2 minutes and 3.5 seconds", 3723.5},
                                                   {"1 day, 0:00:05", 86'405},
                                                   {"1.20 x 10^6", 1.2e6},
                                                   {"5\u00d710^-3", 0.005},
                                                   {"3 x 100", 3},
                                                   {"1 2000", 1},
                                                   {"1:50", 110},
                                                   {"0:01.50elapsed", 1.5},
                                                   {"1:02:03", 3723},
                                                   {"\033[1;32m200\033[0m ms", 200},
                                                   {"1\033[0m,5", 1.5},
                                                   {"10\rt 20\rt 30", 30},
                                                   {"10\033[2K\033[1Gt 20", 20},
                                                   {"10\b\b25", 25},
                                                   {"\033]0;99 left\a4", 4},
                                                   {"\xff 6", 6}}) {
    EXPECT_DOUBLE_EQ(value_of("t (.*)", {"t 999\nt " + text + "\nother 1\n"}), value) << text;
  }
}

TEST(Metric, TakesTheGroupOrElseTheFirstNumberOfTheMatch) {
  EXPECT_EQ(value_of("p95.*", {"p50 = 3, p95 = 7, p99 = 9"}), 7);
  EXPECT_EQ(value_of(R"(x(\d+))", {"x12"}), 12);
  EXPECT_EQ(value_of(R"(^\d+,(\d+))", {"12,345"}), 345);
  EXPECT_EQ(value_of(R"(^(\d+),)", {"12,345"}), 12);
  EXPECT_EQ(value_of(R"(0m([0-9.]+)s)", {"real 0m1.5s"}), 1.5);
  EXPECT_EQ(value_of(R"(\x1b\[32m(\d+))", {"5 \033[32m6"}), 6);
  EXPECT_EQ(
      value_of(R"("p95":([0-9.]+))", {"{\"x\":\"" + std::string(200'000, 'x') + R"(","p95":200,"n":1})"}),
      200);
  EXPECT_FALSE(Metric("t (.*)").read("t none\n"));
}

TEST(Metric, ConvertsToTheFirstUnit) {
  for (const auto& [first, second, value] : std::vector<std::tuple<std::string, std::string, double>>{
           {"900 MB/s", "1.8 GB/s", 1800},
           {"900MiB/s", "2GiB/s", 2048},
           {"512B/s", "1.5kB/s", 1500},
           {"900 Mbps", "1.5 Gbit/s", 1500},
           {"950us", "1.2ms", 1200},
           {"950 ms", "2 seconds", 2000},
           {"1 ms", "800 \u00b5s", 0.8},
           {"900 ns/op", "1.1 us/op", 1100},
           {"950, x", "12.3k, x", 12300},
           {"950 ops/s", "1.2 Mops/s", 1.2e6},
           {"950 req/s", "2k req/s", 2000},
           {"1 ops/sec", "120 ops/min", 2},
           {"900 MFLOPS", "1.2 GFLOPS", 1200},
           {"900 FLOPS", "1.2 kFLOPS", 1200},
           {"900 Melem/s", "1.2 Gelem/s", 1200},
           {"900 thousand", "1.2 million", 1200},
           {"900 ops/s", "1.2 million ops/s", 1.2e6},
           {"800 (ms)", "1.2 (s)", 1200},
           {"800 [ms]", "1.2 [s]", 1200},
           {"800 \u00b1 9 ms", "1.2 \u00b1 0.1 s", 1200},
           {"1 op per second", "120 ops per minute", 2},
           {"1 file", "2 files", 2}}) {
    EXPECT_DOUBLE_EQ(value_of("t ([0-9.]+)", {"t " + first, "t " + second}), value) << second;
  }
  EXPECT_EQ(value_of("t (.*)", {"t 59 s", "t 1m10s"}), 70);
  EXPECT_EQ(value_of("t (.*)", {"t 0,950", "t 1,900"}), 1.9);
  EXPECT_EQ(Metric("t (.*)", DecimalMark::comma).read("t 1,900").value_or(Reading{}).value, 1.9);
}

TEST(Metric, ThePatternTellsWhetherSpacesGroupDigits) {
  EXPECT_EQ(value_of("t ([0-9 ]+)", {"t 950 ops", "t 1 200 ops"}), 1200);
  EXPECT_EQ(value_of("([0-9., ]+) ops", {"t 1 200 300.5 ops"}), 1200300.5);
  EXPECT_EQ(value_of(R"(\d+ (\d+) \d+)", {"1 200 300"}), 200);
  for (const std::string before : {"p95", "12:00:15", "2024-01-15", "1.5", "1000"})
    EXPECT_EQ(value_of(R"((\d+) ops)", {before + " 900 ops"}), 900) << before;
}

TEST(Metric, ALineThatEveryRunPassesOverIsAboutSomethingElse) {
  EXPECT_EQ(value_of(R"((\d+) ms)", {"5 ms\ntotal 2 s", "7 ms\ntotal 3 s"}), 7);
}

TEST(Metric, KeepsTheTextAndTheResolution) {
  Metric metric("rate: ([0-9.]+)");
  EXPECT_EQ(metric.read("rate: 900 MiB/s").value_or(Reading{}).step, 1);
  const Reading reading = metric.read("x rate: 1.8 GiB/s (fast)").value_or(Reading{});
  EXPECT_EQ(reading.text, "rate: 1.8 GiB/s");
  EXPECT_EQ(reading.unit, "MiB/s");
  EXPECT_DOUBLE_EQ(reading.step, 102.4);
  EXPECT_EQ(Metric("gets ([0-9]+)").read("gets 5 and more").value_or(Reading{}).text, "gets 5");
}

TEST(Metric, RefusesWhatCouldBeMisread) {
  for (const auto& [pattern, outputs, cause] :
       std::vector<std::tuple<std::string, std::vector<std::string>, std::string>>{
           {"t ([0-9.]+)", {"t 1,900"}, "only a part of '1,900'"},
           {"([0-9]+) ops", {"1,900 ops"}, "only a part of '1,900'"},
           {"([0-9]+) ops", {"1.25 ops"}, "only a part of '1.25'"},
           {".*([0-9]+) ops", {"125 ops"}, "only a part of '125'"},
           {"t ([0-9.]+)", {"t 1m50s"}, "only a part of '1m50s'"},
           {"([0-9.]+)s", {"1m50s"}, "only a part of '1m50s'"},
           {"t (.*)", {"t 1,900", "t 0,950"}, "ambiguous"},
           {"t (.*)", {"t 950", "t 1.900"}, "ambiguous"},
           {"t (.*)", {"t 2 it/s", "t 3 s/it"}, "unit"},
           {"t (.*)", {"t 2 ms", "t 3 MB"}, "unit"},
           {"t (.*)", {"t 90 lakh", "t 1 crore"}, "unit"},
           {"t (.*)", {"t 900 mJ", "t 1.2 J"}, "unit"},
           {"t (.*)", {"t 900M", "t 1.2B"}, "unit"},
           {"t (.*)", {"t 900 \u043c\u0441", "t 1.2 \u0441"}, "unit"},
           {"t (.*)", {"t 1 200 ops"}, "one number or several"},
           {R"((\d+) ops)", {"1 900 ops"}, "one number or several"},
           {R"(.* (\d+) ops)", {"t 1 900 ops"}, "one number or several"},
           {R"((\d+) ops)", {"1.2e6 ops"}, "exponent"},
           {"t ([0-9.]+)", {"t 1.2 x 10^6"}, "only a part"},
           {"t (.*)", {"t 1.2 x 10\u2076"}, "not a number"},
           {"([0-9.]+) MB/s", {"100 MB/s\n900 MB/s", "100 MB/s\nend 1.8 GB/s"}, "passes over 'end 1.8 GB/s'"},
           {"t (.*)", {"t 1.2.3"}, "not a number"},
           {"t (.*)", {"t 0.00"}, "positive"},
           {"t (.*)", {"t -3"}, "positive"},
           {"t (?=1)", {}, "look-around"},
           {R"((a)\1)", {}, "back-reference"}}) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, refusal_of(pattern, outputs)) << pattern;
  }
}

TEST(Metric, AnyTextGivesAPositiveNumberOrNothingOrARefusal) {
  std::mt19937 random(1);
  constexpr std::string_view kLetters = "0019.,:'-e msh/kB\033[\b\r";
  int numbers = 0;
  for (int i = 0; i < 3000; ++i) {
    std::string text;
    for (size_t left = random() % 12; left > 0; --left) text += kLetters[random() % kLetters.size()];
    try {
      const auto reading = Metric(i % 2 == 0 ? ".*" : "([019]+)[^019]*$").read(text);
      if (!reading) continue;
      ++numbers;
      ASSERT_TRUE(std::isfinite(reading->value) && reading->value > 0 && reading->step > 0) << text;
    } catch (const Error&) {
      continue;
    }
  }
  EXPECT_GT(numbers, 500);
}

}  // namespace
}  // namespace readshim
