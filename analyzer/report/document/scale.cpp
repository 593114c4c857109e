#include "analyzer/report/document/scale.h"

#include <algorithm>
#include <cmath>

#include "analyzer/base/units.h"

namespace readshim {
namespace {

std::vector<double> even_ticks(double low, double high, bool of_sizes, double wanted) {
  const double rough = (high - low) / wanted;
  if (!(rough > 0) || !std::isfinite(rough)) return {low};
  const double decade = std::pow(10, std::floor(std::log10(rough)));
  double step = decade * (rough <= decade ? 1 : rough <= 2 * decade ? 2 : rough <= 5 * decade ? 5 : 10);
  if (of_sizes) step = std::exp2(std::ceil(std::log2(std::max(rough, 1.0))));
  std::vector<double> values;
  for (int i = 0; i <= wanted + 1; ++i) {
    if (const double value = (std::ceil(low / step) + i) * step; value <= high) values.push_back(value);
  }
  return values;
}

// Each of `multiples` times every power of `base`.
std::vector<double> power_ticks(double low, double high, double base, const std::vector<double>& multiples) {
  const auto exponent_of = [&](double value) {
    return static_cast<int>(std::floor(std::log(value) / std::log(base)));
  };
  std::vector<double> values;
  for (int exponent = exponent_of(low); exponent <= exponent_of(high) + 1; ++exponent) {
    for (const double multiple : multiples) {
      if (const double value = multiple * std::pow(base, exponent); value >= low && value <= high)
        values.push_back(value);
    }
  }
  return values;
}

}  // namespace

double Scale::operator()(double value) const {
  const double share = is_logarithmic
                           ? units::ratio(std::log(std::clamp(value, low, high) / low), std::log(high / low))
                           : units::ratio(value - low, high - low);
  return from + (to - from) * share;
}

std::vector<double> Scale::ticks(Unit unit, double wanted) const {
  const bool of_sizes = unit == units::bytes;
  constexpr double kNearlyLinear = 4;
  if (!is_logarithmic || (high / low < kNearlyLinear && !of_sizes))
    return even_ticks(low, high, of_sizes, wanted);
  using Series = std::vector<std::pair<double, std::vector<double>>>;
  std::vector<double> values;
  for (const auto& [base, multiples] :
       of_sizes ? Series{{2, {1}}, {4, {1}}, {32, {1}}}
                : Series{{10, {1, 1.5, 2, 3, 5, 7}}, {10, {1, 2, 5}}, {10, {1}}, {1000, {1}}}) {
    values = power_ticks(low, high, base, multiples);
    if (static_cast<double>(values.size()) <= 1.5 * wanted) break;
  }
  return values;
}

std::string tick_label(Unit unit, double value) {
  std::string label = unit(value);
  const size_t end = std::min(label.find_first_not_of("0123456789."), label.size());
  if (label.find('.') >= end) return label;
  size_t kept = label.find_last_not_of('0', end - 1);
  kept += label[kept] == '.' ? 0 : 1;
  return label.erase(kept, end - kept);
}

}  // namespace readshim
