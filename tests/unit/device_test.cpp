// What --device takes, and what is made of a disk's counts.
#include <gtest/gtest.h>

#include "analyzer/analysis/summary/time_spent.h"
#include "analyzer/report/comparison/result.h"

namespace readshim {
namespace {

using units::kKiB;
using units::kMiB;

// One thread that waits for each request, for 50 us, and computes for a while.
Usage run_of(uint64_t requests, uint64_t bytes_each, double cpu_seconds = 0.01) {
  Usage usage;
  const double waited = static_cast<double>(requests) * 50e-6;
  usage.user_seconds = cpu_seconds;
  usage.wall_seconds = cpu_seconds + waited;
  usage.device_bytes = requests * bytes_each;
  usage.disk = {requests, usage.device_bytes, waited, waited};
  return usage;
}

TimeEstimate on(const std::string& device, const Usage& usage) {
  return estimate_time(Device::parse(device), usage).value_or(TimeEstimate{});
}

TEST(DeviceOption, TakesWhatPeopleType) {
  const Device plain = Device::parse("iops=16000,bandwidth=125M,latency=0.5ms,readahead=128K");
  EXPECT_EQ(plain, (Device{16'000, 125 * kMiB, 0.0005, 128 * kKiB}));
  EXPECT_EQ(Device::parse(" IOPS = 16k, bandwidth=125 MiB/s, latency=0.5 ms, read-ahead=128KB,"), plain);
  EXPECT_EQ(Device::parse(plain.word()), plain);
  EXPECT_EQ(Device::parse("bandwidth=125MB/s").word(), "bandwidth=125MB/s");
  EXPECT_THROW(Device::parse("bandwidth=10Gb/s"), Error);
  EXPECT_EQ(Device::parse("bandwidth=125MB/s").bandwidth, 125'000'000U);
  EXPECT_EQ(Device::parse("bandwidth=1.5G").bandwidth, 1536 * kMiB);
  EXPECT_EQ(Device::parse("iops=3000,bandwidth=125MB/s,readahead=0").label(),
            "3,000 IOPS, 125 MB/s, read-ahead 0 B");
}

TEST(DeviceOption, RefusesWhatIsAmbiguous) {
  for (const char* text : {"", "gp3", "iops=3,000", "iops=0", "iops=nan", "iop=5", "bandwidth=125",
                           "bandwidth=1Gbit/s", "latency=1", "readahead=128", "readahead=8192",
                           "iops=10,iops=20", "how=capped", "latency=1ms,how=capped"})
    EXPECT_THROW(Device::parse(text), Error) << text;
}

TEST(DeviceOption, ARepeatedCommandKeepsTheCacheState) {
  Conditions conditions{CacheState::cold, {}, Device::parse("iops=500")};
  EXPECT_EQ(join(conditions.options(), " "), "--device iops=500");
  conditions.cache = CacheState::warm;
  EXPECT_EQ(join(conditions.options(), " "), "--cache warm --device iops=500");
}

TEST(Requests, AreABoundOrUnknownWhenOthersRead) {
  Usage usage = run_of(1000, 4096);
  EXPECT_EQ(requests_of(usage), Amount(1000));
  usage.disk.add({3, 12 * kKiB});
  EXPECT_EQ(requests_of(usage), Amount(1003, Accuracy::upper));
  usage.disk.add({500, 2 * kMiB});
  EXPECT_EQ(requests_of(usage), Amount());
  usage.disk = {990, 990 * (4 * kKiB)};
  EXPECT_EQ(requests_of(usage), Amount(990, Accuracy::lower));
  usage.disk = {};
  EXPECT_EQ(requests_of(usage), Amount()) << "as on NFS, or in an older trace";
  EXPECT_FALSE(estimate_time(Device::parse("iops=500"), usage));
}

TEST(Estimate, IsSetByWhicheverLimitBinds) {
  EXPECT_NEAR(on("iops=500,bandwidth=20MB/s", run_of(3000, 4096)).seconds(), 6.0, 0.02);
  EXPECT_NEAR(on("iops=500,bandwidth=20MB/s", run_of(500, 128'000)).seconds(), 3.2, 0.02);
  EXPECT_NEAR(on("latency=1ms", run_of(3000, 4096)).seconds(), 3.01, 0.01);
  EXPECT_NEAR(on("latency=10us", run_of(3000, 4096)).seconds(), 0.04, 0.001) << "quicker than this disk";
  EXPECT_NEAR(on("iops=1000k", run_of(3000, 4096)).seconds(), 0.16, 0.001) << "a cap that does not bind";
}

TEST(Estimate, RequestsInFlightTogetherShareALatency) {
  Usage usage = run_of(3200, 4096);
  usage.disk.busy_seconds /= 32;
  usage.wall_seconds = 0.01 + usage.disk.busy_seconds;
  const TimeEstimate time = on("latency=1ms", usage);
  EXPECT_LT(time.low, 0.05) << "it may keep more in flight there";
  EXPECT_NEAR(time.high, 0.2, 0.01);
}

TEST(Estimate, AllowsForABusyTimeThatWasCountedShort) {
  Usage usage = run_of(4000, 4096);
  usage.disk.busy_seconds *= 0.75;
  EXPECT_NEAR(on("latency=2ms", usage).high, 8.01, 0.01);
}

TEST(Estimate, IsWideWhereWorkAndReadsMayOverlap) {
  const TimeEstimate time = on("iops=500", run_of(3000, 4096, 6));
  EXPECT_NEAR(time.low, 6.15, 0.01);
  EXPECT_NEAR(time.high, 12, 0.01);
}

TEST(Cap, IsNoticedNotToHold) {
  Usage usage = run_of(3000, 4096);
  EXPECT_TRUE(outran_cap(Device::parse("iops=500"), usage));
  usage.wall_seconds = 5.9;
  EXPECT_FALSE(outran_cap(Device::parse("iops=500"), usage));
}

// The untouched program makes 3,000 requests, and the arm these, with no noise but a little.
Comparison raced(const std::string& device, uint64_t requests, double cpu_seconds, Device::How how) {
  Comparison comparison;
  Conditions& conditions = comparison.plan.conditions = {CacheState::cold, {}, Device::parse(device)};
  conditions.device.how = how;
  if (how == Device::How::estimated) comparison.workload.score = Score::estimated_seconds;
  comparison.arms.emplace_back(ArmPlan{"mmap", Policy::parse("mmap")});
  for (size_t run = 0; run < 20; ++run) {
    Sample& sample = comparison.arms[run % 2].samples.emplace_back();
    sample.round = run / 2;
    sample.usage = run_of((run % 2 == 0 ? 3000 : requests) + run * run % 7, 4096, cpu_seconds);
    sample.score = on(device, sample.usage).seconds();
    sample.score_error = on(device, sample.usage).error();
  }
  comparison.settle();
  return comparison;
}

TEST(Estimate, NamesNoWinnerThatItsErrorCouldReverse) {
  const Json clear = json_of(result_of(raced("iops=500", 2000, 0.01, Device::How::estimated)));
  EXPECT_EQ(clear["winner"], "mmap");
  EXPECT_EQ(clear["ranked_by"], "estimated_seconds");
  EXPECT_EQ(clear["device"]["how"], "estimated");
  EXPECT_NEAR(clear["arms"][1]["estimated_seconds"].get<double>(), 4, 0.02);
  EXPECT_EQ(json_of(read_result(clear)), clear);
  const Result unclear = result_of(raced("iops=500", 2000, 6, Device::How::estimated));
  EXPECT_EQ(unclear.winner, "");
  EXPECT_NE(unclear.sentence.find("within the estimate's own error"), std::string::npos) << unclear.sentence;
}

TEST(Cap, ThatDidNotHoldIsWarnedOf) {
  EXPECT_EQ(result_of(raced("iops=500", 2000, 0.01, Device::How::capped)).warnings.at(0).id,
            "device-not-applied");
}

class Time : public testing::Test {
 protected:
  Time() {
    summary.coverage.traced = true;
    summary.wall_seconds = 1;
  }
  void used(const Usage& usage) {
    summary.used.usage = usage;
    summary.used.device_bytes = usage.device_bytes;
    summary.wall_seconds = usage.wall_seconds;
  }

  Summary summary;
};

TEST_F(Time, InCachedReadsGivesTheCeiling) {
  used(run_of(0, 0, 1));
  summary.totals.read_ns = 0.2e9;
  summary.totals.slow_read_ns = 0.1e9;  // its thread lost the processor
  const TimeSpent spent = time_spent(summary);
  EXPECT_EQ(spent.device_wait, Quantity(0.0));
  EXPECT_EQ(spent.cached_reads, Quantity(0.2));
  EXPECT_EQ(spent.ceiling, Quantity(1.25, Accuracy::upper));
}

TEST_F(Time, InAPrefetchIsNotTheRest) {
  used(run_of(2000, 128 * kKiB));
  summary.totals.prefetch_bytes = kKiB * 128 * 2000;
  summary.totals.hint_ns = 0.1e9;
  EXPECT_NEAR(time_spent(summary).device_wait.value_or(0), 0.1, 0.001);
  EXPECT_NEAR(time_spent(summary).ceiling.value_or(0), 11, 0.1);
}

TEST_F(Time, OfTheShimsEvictionIsLeftOut) {
  used(run_of(0, 0, 1));
  summary.totals.read_ns = 0.2e9;
  summary.used.eviction_seconds = 0.6;
  EXPECT_NEAR(time_spent(summary).ceiling.value_or(0), 2, 0.01);
}

TEST_F(Time, ThatASleepTookIsNoWaitForTheDevice) {
  Usage usage = run_of(2000, 128 * kKiB);
  usage.wall_seconds += 5;
  usage.major_faults = 2000;
  used(usage);
  FileSummary& file = summary.files.emplace_back();
  file.mapping_touched_bytes = file.mapped_bytes = 8 * kMiB;
  EXPECT_NEAR(time_spent(summary).device_wait.value_or(0), 0.1, 0.001);
  summary.run.touch = abi::TouchMode::exact;
  EXPECT_FALSE(time_spent(summary).device_wait.value);
}

TEST_F(Time, OfThreadsThatOverlapHasNoCeiling) {
  used(run_of(2000, 4096));
  summary.totals.read_ns = summary.totals.slow_read_ns = 0.4e9;
  summary.totals.longest_read_ns = 1'000'000;
  EXPECT_NEAR(time_spent(summary).device_wait.value_or(0), 0.4, 0.001);
  EXPECT_FALSE(time_spent(summary).ceiling.value);
}

}  // namespace
}  // namespace readshim
