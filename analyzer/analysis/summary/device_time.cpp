#include "analyzer/analysis/summary/device_time.h"

#include <algorithm>

namespace readshim {
namespace {

struct Range {
  double least = 0;
  double most = 0;
};

// Another process's requests are among the disk's, and some of the program's may be missing, having gone to
// another disk or not yet ended. Either kind can be as small as a page.
Range range_of_requests(const Usage& usage) {
  constexpr uint64_t kPage = 4 * units::kKiB;
  constexpr uint64_t kLargestRequest = 4 * units::kMiB;
  const auto pages_in = [](uint64_t bytes) { return (bytes + kPage - 1) / kPage; };
  const DiskUse& disk = usage.disk;
  const uint64_t least = std::max(excess(disk.requests, pages_in(excess(disk.bytes, usage.device_bytes))),
                                  usage.device_bytes / kLargestRequest);
  const uint64_t most = disk.requests + pages_in(excess(usage.device_bytes, disk.bytes));
  return {static_cast<double>(least), static_cast<double>(std::max(least, most))};
}

}  // namespace

Amount requests_of(const Usage& usage) {
  const uint64_t own = usage.device_bytes;
  const DiskUse& disk = usage.disk;
  if (own == 0) return 0;
  if (disk.bytes == own) return disk.requests;
  const Range range = range_of_requests(usage);
  const bool is_near = excess(disk.bytes, own) + excess(own, disk.bytes) <= own / 20 ||
                       range.most - range.least <= range.most / 10;
  if (!is_near || disk.requests == 0) return {};
  return {disk.requests, disk.bytes > own ? Accuracy::upper : Accuracy::lower};
}

// How many requests would be in flight together on another device. The kernel counts the busy time in
// coarse ticks, so one at a time can seem like more. And a program that overlaps some here may be held back
// by its processors, and overlap more where each takes longer.
static Range range_of_depth(const Usage& usage) {
  constexpr double kMostForOneAtATime = 1.5;
  const DiskUse& disk = usage.disk;
  const double seen = std::max(1.0, units::ratio(disk.request_seconds, disk.busy_seconds));
  return {std::max({1.0, seen / 2, units::ratio(disk.request_seconds, usage.wall_seconds)}),
          seen <= kMostForOneAtATime ? seen : seen * 4};
}

// The run cannot be quicker than it was here, or than the device delivers. And it is no slower than if it did
// nothing else while the device delivers. What lies between depends on how the program's work and its reads
// overlap, which the counts do not show.
std::optional<TimeEstimate> estimate_time(const Device& device, const Usage& usage) {
  const DiskUse& disk = usage.disk;
  const double wall = usage.wall_seconds;
  const auto bytes = static_cast<double>(usage.device_bytes);
  constexpr uint64_t kLittle = 256 * units::kKiB;
  if (disk.bytes + kLittle < usage.device_bytes / 2) return std::nullopt;
  const Range requests = range_of_requests(usage);

  // Requests that are in flight together share their latency. So what a latency adds is paid once for each
  // of the rounds in which the disk was busy.
  const double latency = units::ratio(disk.request_seconds, disk.requests);
  const double busy = std::min(disk.request_seconds, disk.busy_seconds);
  const Range depth = range_of_depth(usage);
  // A program that computed all the while may have had room for more requests in flight than it needed here.
  const double stood_still = std::clamp(wall - usage.cpu_seconds(), 0.0, std::max(0.0, busy));
  const double added = device.latency_seconds.value_or(latency) - latency;
  const auto [least_added, most_added] =
      std::minmax({added * requests.least / depth.most * units::ratio(stood_still, busy),
                   added * requests.most / depth.least});

  TimeEstimate time;
  time.low = std::max({wall + least_added, device.seconds_for(requests.least, bytes), wall / 100});
  time.high =
      std::max(time.low, wall + std::max(most_added, device.seconds_for(requests.most, bytes) - stood_still));
  if (!device.iops && !device.bandwidth) time.high = std::max(time.low, wall + most_added);
  return time;
}

bool outran_cap(const Device& device, const Usage& usage) {
  // The kernel lets a tenth of a second's worth through at once.
  constexpr double kBurstSeconds = 0.25;
  return device.seconds_for(range_of_requests(usage).least, static_cast<double>(usage.device_bytes)) >
         1.1 * usage.wall_seconds + kBurstSeconds;
}

}  // namespace readshim
