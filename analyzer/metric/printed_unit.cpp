#include "analyzer/metric/printed_unit.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

namespace readshim {
namespace {

// A word as a multiple of a base: "GiB" is 2^30 of "B", and "Kops" is 1000 of "ops".
struct Scaled {
  std::string base;
  double factor = 1;
  int doubtful_steps = 0;  // the prefix's steps of 1000 that may have meant 1024
  bool is_known = false;
};

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

int steps_of(const std::string& prefix) {
  return prefix.empty() ? 0
                        : 1 + static_cast<int>(std::string_view("KMGTP").find(
                                  static_cast<char>(std::toupper(static_cast<unsigned char>(prefix[0])))));
}

// "million", or "million ops".
std::optional<Scaled> after_scale_word(const std::string& word) {
  static const RE2 kScale("(?i)(thousand|million|billion|trillion)s?(?: (.*))?");
  static const std::map<std::string_view, double> kFactors{
      {"th", 1e3}, {"mi", 1e6}, {"bi", 1e9}, {"tr", 1e12}};
  std::string scale;
  std::string base;
  if (!RE2::FullMatch(word, kScale, &scale, &base)) return std::nullopt;
  return Scaled{base, kFactors.at(lower_case(scale.substr(0, 2))), 0, true};
}

Scaled understand(const std::string& word) {
  if (const auto scaled = after_scale_word(word)) return *scaled;
  if (const auto seconds = seconds_in(word)) return {"s", *seconds, 0, true};
  static const RE2 kSize(R"((?:([kKMGTP])(i?) ?)?(?:(B|[Bb]ytes?)|b|[Bb]its?))");
  static const RE2 kLowerCaseSize("([kmgt])(i?)(b)");
  static const RE2 kMultiple(
      R"(([kKMGT])(i?)(?: ?((?i:ops?|iops|reqs?|it|rows|items|msgs?|hz|[qrt]ps))| (.*))?)");
  std::string prefix;
  std::string binary;
  std::string base;
  std::string other_base;
  Scaled scaled{word};
  if (RE2::FullMatch(word, kLowerCaseSize, &prefix, &binary, &base) && prefix != "k") {
    scaled = {"b", 1, binary.empty() ? steps_of(prefix) : 0, true};
  } else if (RE2::FullMatch(word, kSize, &prefix, &binary, &base)) {
    scaled = {base.empty() ? "b" : "B", 1, binary.empty() ? steps_of(prefix) : 0, true};
  } else if (RE2::FullMatch(word, kMultiple, &prefix, &binary, &base, &other_base)) {
    scaled = {base + other_base, 1, 0, true};
  } else {
    return scaled;
  }
  scaled.factor = std::pow(binary.empty() ? 1000 : 1024, steps_of(prefix));
  return scaled;
}

// "MB/s" and "MBps" are both {"MB", "s"}.
std::pair<std::string, std::string> as_fraction(const std::string& unit) {
  if (unit.ends_with("Bps") || unit.ends_with("bps")) return {unit.substr(0, unit.size() - 2), "s"};
  static const RE2 kFraction("(.*?)(?: ?/ ?|(?:^| )per )(.*)", RE2::Latin1);
  std::pair<std::string, std::string> parts{unit, ""};
  RE2::FullMatch(unit, kFraction, &parts.first, &parts.second);
  return parts;
}

bool is_same_noun(const std::string& a, const std::string& b) {
  return a == b || (std::min(a.size(), b.size()) > 1 && (a == b + "s" || b == a + "s"));
}

// The word whole, and then without what may be a prefix: "GFLOPS" may be 10^9 of "FLOPS".
std::vector<Scaled> meanings_of(const std::string& word) {
  static const RE2 kPrefixed("([kKMGTP])(i?)([A-Za-z]{3,})");
  std::vector<Scaled> meanings{understand(word)};
  std::string prefix;
  std::string binary;
  std::string stem;
  if (!meanings[0].is_known && RE2::FullMatch(word, kPrefixed, &prefix, &binary, &stem)) {
    meanings.push_back({binary + stem, std::pow(1000, steps_of(prefix))});
    if (!binary.empty()) meanings.push_back({stem, std::pow(1024, steps_of(prefix))});
  }
  return meanings;
}

// A bare prefix stands for a multiple of the other's base, as "1.2k" does beside "950 ops" or "512B". Beside
// millions, "B" may be billions.
bool is_bare_multiple(const Scaled& word, const Scaled& other) {
  const bool may_be_billions = other.base == "B" && other.factor == 1 && word.factor >= 1e6;
  return word.is_known && word.base.empty() && other.base != "s" && !may_be_billions;
}

std::optional<Conversion> convert_meaning(const Scaled& a, const Scaled& b) {
  if (!is_same_noun(a.base, b.base) && !is_bare_multiple(a, b) && !is_bare_multiple(b, a))
    return std::nullopt;
  return Conversion{a.factor / b.factor, std::pow(1.024, std::abs(a.doubtful_steps - b.doubtful_steps)) - 1};
}

std::optional<Conversion> convert_word(const std::string& from, const std::string& to) {
  for (const Scaled& a : meanings_of(from)) {
    for (const Scaled& b : meanings_of(to)) {
      if (const auto conversion = convert_meaning(a, b)) return conversion;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> seconds_in(std::string_view word) {
  static const std::map<std::string_view, double> kUnits{{"ps", 1e-12},
                                                         {"ns", 1e-9},
                                                         {"nsec", 1e-9},
                                                         {"nano", 1e-9},
                                                         {"nanosecond", 1e-9},
                                                         {"us", 1e-6},
                                                         {"\u00b5s", 1e-6},
                                                         {"\u03bcs", 1e-6},
                                                         {"usec", 1e-6},
                                                         {"micro", 1e-6},
                                                         {"microsecond", 1e-6},
                                                         {"ms", 1e-3},
                                                         {"msec", 1e-3},
                                                         {"milli", 1e-3},
                                                         {"millisecond", 1e-3},
                                                         {"s", 1},
                                                         {"sec", 1},
                                                         {"second", 1},
                                                         {"m", 60},
                                                         {"min", 60},
                                                         {"minute", 60},
                                                         {"h", 3600},
                                                         {"hr", 3600},
                                                         {"hour", 3600},
                                                         {"d", 86'400},
                                                         {"day", 86'400}};
  std::string name(word);
  if (name.size() > 2) {
    name = lower_case(name);
    if (name.ends_with('s') && !kUnits.contains(name)) name.pop_back();
  }
  const auto found = kUnits.find(name);
  return found != kUnits.end() ? std::optional(found->second) : std::nullopt;
}

std::string unit_at_start_of(std::string_view text) {
  // Bytes, not characters: C2 B5 is a letter mu, C2 A0 a no-break space, and C2 B1 a plus-minus sign.
  static const std::string word = R"((?:[A-Za-z]|\xc2\xb5|[\xc3-\xdf\xe3-\xed][\x80-\xbf]+)+)";
  static const std::string scale = "(?:[kKMGT]i?|(?i:thousand|[mb]illion|trillion)s?) ";
  static const std::string shape =
      "(per " + word + "|(?:(?:" + scale + ")?" + word + ")?(?:(?: ?/ ?| per )" + word + ")?)";
  static const RE2 kSpread(R"( *(?:\xc2\xb1|\+/?-) *[\d.,]*\d)", RE2::Latin1);
  static const RE2 kBracketed(R"([ \t]*[(\[])" + shape + R"([)\]])", RE2::Latin1);
  static const RE2 kBare(R"((?:\xc2\xa0|\xe2\x80[\x89\xaf]|[ \t]*))" + shape, RE2::Latin1);
  re2::StringPiece rest(text.data(), text.size());
  std::string unit;
  RE2::Consume(&rest, kSpread);
  if (!RE2::Consume(&rest, kBracketed, &unit)) RE2::Consume(&rest, kBare, &unit);
  return unit;
}

bool is_unit(const std::string& word) {
  const auto [top, bottom] = as_fraction(word);
  return !bottom.empty() || understand(top).is_known;
}

std::optional<Conversion> convert_unit(const std::string& from, const std::string& to) {
  if (from == to) return Conversion{};
  const auto [from_top, from_bottom] = as_fraction(from);
  const auto [to_top, to_bottom] = as_fraction(to);
  const auto top = convert_word(from_top, to_top);
  const auto bottom = convert_word(from_bottom, to_bottom);
  if (!top || !bottom) return std::nullopt;
  return Conversion{top->factor / bottom->factor, top->doubt + bottom->doubt};
}

}  // namespace readshim
