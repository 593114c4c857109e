// Logs of requests, and what is concluded from them.
#include "analyzer/compare/request_latency.h"

#include <gtest/gtest.h>

#include <random>

#include "analyzer/compare/standings.h"

namespace readshim {
namespace {

constexpr uint64_t kSecond = 1'000'000'000;
constexpr uint64_t kStart = 1'800'000'000 * kSecond;  // 2027-01-15T08:00:00Z

std::vector<Request> parsed(const std::string& text) {
  return parse_request_log(text, "log", {kStart - kSecond, kStart + 100 * kSecond});
}

std::string refusal_of(const std::string& text) {
  try {
    parsed(text);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(RequestLog, EveryWayOfWritingARequestGivesTheSame) {
  for (const std::string text :
       {"3 17 12500 0 1800000000 262500\n",
        "3 17 12500 0 1800000000 262500 40\n0 1 skipped 0 1800000000 1 9\n0 2 77",
        "start,latency_ms\n1800000000.25,12.5\n",
        "\xef\xbb\xbf\"Start\",\"Latency (ms)\"\r\n\"1800000000.25\",\"12.5\"\r\n",
        "# a comment\n\nend_us\tresponseTimeMicros\n1800000000262500\t12500\n",
        "sep=;\nstart;latency [s]\n1800000000,25;0,0125\n;\n",
        "url, sent, took\n\"/a,b\", 1800000000250, 12.5ms\n",
        "start,end\n1800000000250000000,1800000000262500000\n",
        "started_at,duration_ms\n2027-01-15T08:00:00.25Z,12.5\n",
        "start,elapsed_ms\n2027-01-15 09:00:00.250+01:00,12.5\nstart,elapsed_ms\n",
        "start latency_ms\n1800000000.25   12.5\n", "start,latency_ms\r1800000000.25,12.5\r",
        "start,latency_ms\n1.80000000025e9,1.25e1\n1800000001.5,\n"}) {
    std::vector<Request> requests = parsed(text);
    EXPECT_EQ(std::erase_if(requests, [](const Request& request) { return !request.has_latency; }),
              text.ends_with(",\n") || text.ends_with("77") ? 1U : 0U)
        << text;
    ASSERT_EQ(requests.size(), 1U) << text;
    EXPECT_NEAR(requests[0].seconds, 0.0125, 1e-9) << text;
    EXPECT_NEAR(static_cast<double>(requests[0].from_ns - kStart), 250e6, 1000) << text;
    EXPECT_NEAR(static_cast<double>(requests[0].to_ns - kStart), 262.5e6, 1000) << text;
  }
}

TEST(RequestLog, ATimeThatMayBeEitherEndSpansBoth) {
  for (const std::string text :
       {"timestamp,latency_ms\n1800000000.25,10\n", "1800000000.25,10ms\n",
        "timeStamp,elapsed,label,Latency\n1800000000250,10,a,3\n", "time,ms\n1800000000.25,10\n"}) {
    const Request request = parsed(text).at(0);
    EXPECT_NEAR(static_cast<double>(request.from_ns - kStart), 240e6, 1000) << text;
    EXPECT_NEAR(static_cast<double>(request.to_ns - kStart), 260e6, 1000) << text;
  }
}

TEST(RequestLog, WhatIsAmbiguousIsRefusedWithTheCause) {
  std::string coarse = "start,latency_ms\n";
  for (int i = 0; i < 30; ++i) coarse += "1800000001,3\n";
  for (const auto& [text, cause] :
       {std::pair<std::string, std::string>{"start,latency\n1800000000.25,12\n", "could be in s, ms or us"},
        {"1800000000.25,12\n", "start it with a line"},
        {"start,latency_ms\n8123.25,12\n", "not counted from 1970"},
        {"start,latency_ms,duration_ms\n", "could be the latency"},
        {"start;latency_ms\n1800000000,25;1.200\n", "decimal mark"},
        {"start,status\n", "no column for the latency"},
        {"id,latency_ms\n", "no column for the time"},
        {"start,latency_ms\n08:00:00,12\n", "line 2"},
        {"start,latency_ms\n1800000000.25,-1\n", "not a latency"},
        {"1800000000 5 100 200 1 9\n", "--aggregate-interval"},
        {coarse, "too coarse"}})
    EXPECT_NE(refusal_of(text).find(cause), std::string::npos) << text << refusal_of(text);
}

// Slices of 100 ms under a queue whose stalls last for many requests, and whose speed swings slowly.
Standings simulated(std::mt19937_64& random, double gain, int rounds) {
  constexpr uint64_t kSlice = kSecond / 10;
  Standings standings;
  standings.arms.emplace_back(ArmPlan(ArmPlan::Kind::command, "other"));
  std::vector<Request> requests;
  std::normal_distribution<double> normal;
  uint64_t now = kStart;
  double swing = 0;
  for (int round = 0; round < rounds; ++round) {
    const size_t first = random() % 2;
    for (const size_t arm : {first, 1 - first}) {
      Sample& sample = standings.arms[arm].samples.emplace_back();
      sample.round = static_cast<size_t>(round);
      sample.from_realtime_ns = now;
      sample.to_realtime_ns = now + kSlice;
      swing = 0.9 * swing + 0.1 * normal(random);
      double stall = 0;
      for (const uint64_t end = now + kSlice; now < end; now += kSlice / 50) {
        stall = random() % 200 == 0 ? 4 : stall * 0.7;
        const double seconds =
            1e-3 * (std::exp(swing + 0.3 * normal(random)) + stall) / (arm == 1 ? gain : 1);
        requests.push_back({now, now + static_cast<uint64_t>(seconds * 1e9), seconds});
      }
    }
  }
  RaceRules rules;
  rules.percentile = 95;
  assign_requests(requests, standings.arms, 95);
  standings.conclude(rules);
  return standings;
}

TEST(RequestLatency, AControlSeldomWinsAndARealGainIsFound) {
  std::mt19937_64 random(1);
  constexpr int kRaces = 200;
  int false_verdicts = 0;
  for (int race = 0; race < kRaces; ++race) {
    const Verdict verdict = simulated(random, 1, 40).arms[1].verdict;
    false_verdicts += verdict == Verdict::faster || verdict == Verdict::slower ? 1 : 0;
  }
  EXPECT_LE(false_verdicts, kRaces / 20);
  const Arm better = simulated(random, 1.5, 200).arms[1];
  EXPECT_EQ(better.verdict, Verdict::faster);
  EXPECT_LT(better.speedup.value_or(Speedup{}).low, 1.5);
  EXPECT_GT(better.speedup.value_or(Speedup{}).high, 1.5);
}

TEST(RequestLatency, ARequestThatSpansASwitchCountsForNoArm) {
  std::vector<Arm> arms(2);
  for (size_t i = 0; i < arms.size(); ++i) {
    Sample& sample = arms[i].samples.emplace_back();
    sample.from_realtime_ns = 1000 * i + 100;
    sample.to_realtime_ns = 1000 * i + 1000;
  }
  EXPECT_NEAR(assign_requests({{50, 150, 9}, {200, 300, 1}, {400, 1200, 9}, {1200, 1300, 2}, {1900, 1910, 9}},
                              arms, 50),
              1.0 / 3, 1e-9);
  EXPECT_EQ(latencies_of(arms[0]), std::vector{1.0});
  EXPECT_EQ(latencies_of(arms[1]), std::vector{2.0});
}

}  // namespace
}  // namespace readshim
