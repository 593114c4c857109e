#include "analyzer/base/device.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "analyzer/base/error.h"
#include "analyzer/base/units.h"
#include "shim/abi/words.h"

namespace readshim {
namespace {

enum class Key : uint8_t { iops, bandwidth, latency, readahead, how };
constexpr std::array<std::string_view, 5> kKeyNames{"iops", "bandwidth", "latency", "readahead", "how"};

struct Suffix {
  std::string_view name;  // in lower case
  double scale;
};

// A number with one of these after it, within the range.
std::optional<double> scaled(const std::string& text, std::initializer_list<Suffix> suffixes, double least,
                             double most) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  for (const Suffix& suffix : suffixes) {
    const double value = number * suffix.scale;
    if (end != text.c_str() && abi::find_word(end, {&suffix.name, 1}) && value >= least && value <= most)
      return value;
  }
  return std::nullopt;
}

// Vendors state a bandwidth in decimal units, as in 125 MB/s, and so do our reports. Without the "/s" it is a
// size like any other.
std::optional<double> parse_bandwidth(const std::string& text) {
  using namespace units;
  constexpr double kLeast = 64 * kKiB, kMost = 1e13;
  // Small letters may mean bits, as in 10Gb/s.
  if (text.ends_with("b/s")) return std::nullopt;
  if (const auto size = abi::parse_size(text)) return scaled(std::to_string(*size), {{"", 1}}, kLeast, kMost);
  return scaled(text,
                {{"kb/s", 1e3},
                 {"mb/s", 1e6},
                 {"gb/s", 1e9},
                 {"kib/s", kKiB},
                 {"mib/s", kMiB},
                 {"gib/s", kGiB},
                 {"m", kMiB},
                 {"g", kGiB}},
                kLeast, kMost);
}

void set(Device& device, Key key, const std::string& value) {
  const auto require = [&](const auto& parsed, const char* example) {
    if (!parsed)
      fail("--device takes {} as {}, not '{}'", kKeyNames[static_cast<size_t>(key)], example,
           excerpt(value, 100));
    return *parsed;
  };
  switch (key) {
    case Key::iops:
      device.iops = std::llround(require(scaled(value, {{"", 1}, {"k", 1e3}}, 10, 1e9),
                                         "10 or more requests a second, such as 3000 or 16k"));
      break;
    case Key::bandwidth:
      device.bandwidth = std::llround(
          require(parse_bandwidth(value), "64K or more bytes a second, such as 125M or 125MB/s"));
      break;
    case Key::latency:
      device.latency_seconds =
          require(scaled(value, {{"us", 1e-6}, {"\u00b5s", 1e-6}, {"ms", 1e-3}, {"s", 1}}, 0.99e-6, 10),
                  "a time with its unit, from 1us to 10s, such as 500us or 2ms");
      break;
    case Key::readahead:
      device.read_ahead_bytes = parse_read_ahead(value, "--device readahead");
      break;
    case Key::how:
      device.asked_how =
          static_cast<Device::How>(require(abi::find_word(value, Device::kHowNames), "capped or estimated"));
  }
}

}  // namespace

Device Device::parse(const std::string& text) {
  Device device;
  std::set<size_t> seen;
  for (const std::string& part : split(text, ',')) {
    if (abi::trim(part).empty()) continue;
    const size_t equals = part.find('=');
    if (equals == std::string::npos)
      fail(
          "--device takes KEY=VALUE parts between commas, such as iops=3000,bandwidth=125M, and '{}' is none",
          excerpt(part, 100));
    std::string name(abi::trim(abi::before(part, equals)));
    std::erase_if(name, [](char letter) { return letter == '-' || letter == '_'; });
    const auto key = abi::find_word(name, kKeyNames);
    if (!key) fail("--device has no key '{}'; {}", excerpt(name, 100), suggest(name, kKeyNames));
    if (!seen.insert(*key).second) fail("--device has {} twice; to try both, use --sweep", kKeyNames[*key]);
    set(device, static_cast<Key>(*key), std::string(abi::trim(abi::from(part, equals + 1))));
  }
  if (!device.is_given() || (device.asked_how && !device.has_speed()))
    fail("--device describes no storage; try --device iops=3000,bandwidth=125M");
  if (device.latency_seconds && device.asked_how == How::capped)
    fail("--device cannot have a latency with how=capped, since the kernel cannot add one; leave one out");
  return device;
}

double Device::seconds_for(double requests, double bytes) const {
  return std::max(units::ratio(requests, iops.value_or(0)), units::ratio(bytes, bandwidth.value_or(0)));
}

std::string Device::word() const {
  std::vector<std::string> parts;
  if (iops) parts.push_back(fmt::format("iops={}", *iops));
  if (bandwidth)
    parts.push_back("bandwidth=" + (*bandwidth % 1'000'000 == 0
                                        ? fmt::format("{}MB/s", *bandwidth / 1'000'000)
                                        : units::size_word(*bandwidth)));
  if (latency_seconds) parts.push_back(fmt::format("latency={:g}ms", *latency_seconds * 1e3));
  if (read_ahead_bytes) parts.push_back("readahead=" + units::size_word(*read_ahead_bytes));
  if (asked_how) parts.push_back(fmt::format("how={}", kHowNames.at(static_cast<size_t>(*asked_how))));
  return join(parts, ",");
}

std::string Device::label() const {
  std::vector<std::string> parts;
  if (iops) parts.push_back(units::count(*iops) + " IOPS");
  if (bandwidth)
    parts.push_back(*bandwidth % 1000 == 0 ? units::rate(*bandwidth) : units::bytes(*bandwidth) + "/s");
  if (latency_seconds) parts.push_back("latency " + units::seconds(*latency_seconds));
  if (read_ahead_bytes) parts.push_back("read-ahead " + units::bytes(*read_ahead_bytes));
  return join(parts, ", ");
}

// The kernel's own setting is in KiB, and blockdev's in sectors, so a bare number would be a guess.
uint64_t parse_read_ahead(const std::string& text, const char* option) {
  const auto bytes = abi::parse_size(text);
  const bool is_bare = abi::trim(text).find_first_not_of("0123456789") == std::string::npos;
  if (!bytes || *bytes % (4 * units::kKiB) != 0 || *bytes > units::kGiB || (is_bare && *bytes != 0))
    fail("{} takes 0, or a multiple of 4K with its unit, up to 1G, such as 16K or 4M, not '{}'", option,
         excerpt(text, 100));
  return *bytes;
}

}  // namespace readshim
