// What the columns of a CSV log of requests mean.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace readshim {

struct RequestColumns {
  // One of the first three at least; and `latency`, unless there are both `start` and `end`.
  std::optional<size_t> start, end;
  std::optional<size_t> moment;  // which may be either
  std::optional<size_t> latency;
  std::optional<double> unit_seconds;  // of the latency, if its title says
};

// Both throw Error, with a cause that completes "cannot use the log: ".
RequestColumns columns_titled(const std::vector<std::string>& titles);
// Nanoseconds since 1970. A number may be in seconds or finer, and a date with no zone is local or UTC;
// `near_ns` decides. Nothing if it is no time at all.
std::optional<uint64_t> parse_moment(const std::string& text, uint64_t near_ns);

}  // namespace readshim
