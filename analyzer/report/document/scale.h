// A map from data to the page, and the round values at which to label it.
#pragma once

#include <string>
#include <vector>

#include "analyzer/report/document/document.h"

namespace readshim {

struct Scale {
  double low;
  double high;
  double from;
  double to;
  bool is_logarithmic = false;  // then `low` must be above 0

  double operator()(double value) const;
  // About `wanted` of them, within the range. Sizes get powers of two.
  std::vector<double> ticks(Unit unit, double wanted) const;
};

// As unit(value), but with no zeros that only pad it: "2.5 ms", where a figure would be "2.50 ms".
std::string tick_label(Unit unit, double value);

}  // namespace readshim
