// A load's own log of its requests: that of `pgbench -l`, or CSV with a time and a latency in each row.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace readshim {

// The times are by the real-time clock. Where a log does not say whether its time is the start or the end,
// they span both readings, so that either is right.
struct Request {
  uint64_t from_ns = 0;
  uint64_t to_ns = 0;
  double seconds = 0;
  bool has_latency = true;  // one that failed or timed out may have none
};

struct TimeSpan {
  uint64_t from_ns = 0;
  uint64_t to_ns = 0;
};

// `name` is for messages. Returns the requests that began within `span`, and throws Error if the text is no
// such log.
std::vector<Request> parse_request_log(std::string_view text, const std::string& name, TimeSpan span);

// `path` may also be the prefix to which pgbench adds its numbers. Throws Error; with `must_have_some`, also
// for no requests.
std::vector<Request> read_request_log(const std::string& path, TimeSpan span, bool must_have_some);

// So that a log which cannot be used is refused before the time is spent. False if it has too little in it
// yet to tell.
bool check_request_log(const std::string& path);

}  // namespace readshim
