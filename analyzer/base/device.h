// The storage that --device describes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace readshim {

struct Device {
  // Runs are either slowed by a control group's io.max, or made at this machine's speed and then estimated.
  enum class How : uint8_t { capped, estimated };
  static constexpr std::array<std::string_view, 2> kHowNames{"capped", "estimated"};

  std::optional<uint64_t> iops = {};
  std::optional<uint64_t> bandwidth = {};  // bytes a second
  std::optional<double> latency_seconds = {};
  std::optional<uint64_t> read_ahead_bytes = {};
  std::optional<How> asked_how = {};
  // Set once the machine has been looked at, unless only the read-ahead is given.
  std::optional<How> how = {};
  std::string why_not_capped = {};  // printable; empty unless it is the machine that stands in the way

  // Takes "iops=3000,bandwidth=125M". Throws Error.
  static Device parse(const std::string& text);
  bool operator==(const Device&) const = default;
  bool has_speed() const { return iops || bandwidth || latency_seconds; }
  bool is_given() const { return has_speed() || read_ahead_bytes; }
  bool is_capped() const { return how == How::capped; }
  bool is_estimated() const { return how == How::estimated; }
  // The least time in which its iops and its bandwidth allow these reads.
  double seconds_for(double requests, double bytes) const;
  // As parse() takes it.
  std::string word() const;
  // "3,000 IOPS, 125 MiB/s".
  std::string label() const;
};

// Throws Error, which names `option`.
uint64_t parse_read_ahead(const std::string& text, const char* option);

}  // namespace readshim
