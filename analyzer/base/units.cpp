#include "analyzer/base/units.h"

#include <fmt/format.h>

#include <cmath>
#include <initializer_list>

namespace readshim::units {
namespace {

std::string scaled(double value, double step, std::initializer_list<const char*> names) {
  const auto* name = names.begin();
  for (; value >= step - 0.5 && name + 1 != names.end(); ++name) value /= step;
  return fmt::format("{} {}", number(value), *name);
}

}  // namespace

std::string number(double value) {
  if (std::abs(value) >= 99.95 || value == std::floor(value)) return fmt::format("{:.0f}", value);
  return fmt::format(fmt::runtime(std::abs(value) < 0.9995 ? "{:.3g}" : "{:#.3g}"), value);
}

std::string bytes(double value) { return scaled(value, 1024, {"B", "KiB", "MiB", "GiB", "TiB", "PiB"}); }
std::string rate(double bytes_per_second) {
  return scaled(bytes_per_second, 1000, {"B/s", "kB/s", "MB/s", "GB/s", "TB/s"});
}
std::string seconds(double value) {
  return value == 0 ? "0 s" : scaled(value * 1e9, 1000, {"ns", "us", "ms", "s"});
}

std::string times(double ratio) { return number(ratio) + "x"; }

std::string percent(double share) {
  // Neither a little nor nearly all may pass for none or all.
  if (share > 0 && share < 0.005)
    return fmt::format("{:.{}f}%", share * 100, static_cast<int>(std::ceil(-std::log10(share * 100))));
  if (share >= 0.995 && share < 1) return fmt::format("{:.1f}%", std::floor(share * 1000) / 10);
  return fmt::format("{:.0f}%", share * 100);
}

std::string count(uint64_t value) {
  std::string digits = std::to_string(value);
  for (size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return digits;
}

std::string count(uint64_t value, const std::string& noun) {
  return fmt::format("{} {}{}", count(value), noun, value == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

std::string size_word(uint64_t size) {
  std::string unit;
  for (const char larger : std::string_view("KMGT")) {
    if (size == 0 || size % 1024 != 0) break;
    size /= 1024;
    unit.assign(1, larger);
  }
  return std::to_string(size) + unit;
}

}  // namespace readshim::units
