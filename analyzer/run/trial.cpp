#include "analyzer/run/trial.h"

#include <cmath>
#include <regex>

#include "analyzer/analysis/summarize.h"
#include "analyzer/base/error.h"
#include "analyzer/base/text.h"
#include "analyzer/run/trace_folder.h"
#include "analyzer/run/traced_run.h"

namespace readshim {
namespace {

std::string last_lines(const Capture& capture) {
  constexpr size_t kLines = 12;
  const std::vector<std::string> lines = split(capture.text(), '\n');
  std::string text;
  for (size_t i = lines.size() - std::min(lines.size(), kLines); i < lines.size(); ++i) {
    text += "\n  " + shorten(printable(lines[i]), 500);
  }
  return text;
}

}  // namespace

struct Trial::Metric {
  std::regex pattern;

  // The last line that matches gives the figure: the pattern's first group, or the first number in its match.
  std::optional<double> find(const Capture& capture) const {
    constexpr size_t kLongestLine = 2000;  // std::regex recurses for each character
    const std::vector<std::string> lines = split(capture.text(), '\n');
    for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
      const std::string start = line->substr(0, kLongestLine);
      std::smatch match;
      if (!std::regex_search(start, match, pattern)) continue;
      std::string text = match.str(match.size() > 1 ? 1 : 0);
      std::smatch number;
      // A number that stands alone, so that "p95 = 7" gives 7. Commas count only between groups of three
      // digits.
      static const std::regex kNumber(
          R"((?:^|[^\w.])(-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][-+]?\d+)?)(,\d)?)");
      if (!std::regex_search(text, number, kNumber)) continue;
      if (number[2].matched)
        fail("--metric found '{}', whose comma is ambiguous; run with LC_ALL=C", printable(text));
      text = number.str(1);
      std::erase(text, ',');
      if (const double value = std::strtod(text.c_str(), nullptr); std::isfinite(value)) return value;
    }
    return std::nullopt;
  }
};

Trial::Trial(const Plan& plan)
    : plan_(plan), launch_{find_program(plan.command.at(0)), plan.command, plain_environment()} {
  if (!plan.input.empty()) launch_.input = plan.input;
  if (launch_.input != "/dev/null" && !File::regular(plan.input)) {
    fail("cannot use '{}' as --input: {}; it must be an ordinary file, since every run reads it",
         printable(plan.input), describe_errno());
  }
  try {
    if (!plan.metric.empty()) metric_ = std::make_unique<Metric>(Metric{std::regex(plan.metric)});
  } catch (const std::regex_error& error) {
    fail("bad --metric '{}': {}; write it like 'p95: ([0-9.]+)'", printable(plan.metric), error.what());
  }
}

Trial::~Trial() = default;

Outcome Trial::run_shell(const std::string& command) const {
  return run_child({"/bin/sh", {"sh", "-c", command}, launch_.environment}, gate_);
}

TrialResult Trial::run(const std::string& policy, WorkingSet& files,
                       std::optional<abi::TouchMode> touch) const {
  if (!plan_.prepare.empty()) {
    const Outcome prepared = run_shell(plan_.prepare);
    if (prepared.usage.exit_status != 0) {
      fail("--prepare exited with {}; fix it and compare again{}", prepared.usage.exit_status,
           last_lines(prepared.err));
    }
  }
  files.set_state(plan_.cache);
  TrialResult result;
  Outcome outcome;
  Launch launch = launch_;
  if (touch) {
    constexpr uint64_t kProfileTrace = 256 << 20;
    const TemporaryFolder folder;
    const WorkingSet::Stamps before = files.stamps();
    outcome = run_traced(launch, {policy, folder.path(), abi::LogMode::calls, *touch, kProfileTrace}, gate_);
    result.modified_files = files.changed_since(before);
    result.summary = summarize(load_trace(folder.path()));
  } else {
    if (!policy.empty())
      launch.environment = shim_environment({policy, "", abi::LogMode::off}, launch.program);
    outcome = run_child(launch, gate_);
  }
  result.usage = outcome.usage;
  result.error_text = last_lines(outcome.err);
  result.digest = outcome.out.digest();
  if (metric_) result.metric = metric_->find(outcome.out);
  if (metric_ && !result.metric) result.metric = metric_->find(outcome.err);
  if (!plan_.check.empty() && outcome.usage.exit_status == 0) {
    const Outcome checked = run_shell(plan_.check);
    if (policy.empty() && checked.usage.exit_status != 0) {
      fail("--check exited with {} after the untouched program; fix it and compare again{}",
           checked.usage.exit_status, last_lines(checked.err));
    }
    result.digest = checked.out.digest() + static_cast<uint64_t>(checked.usage.exit_status);
  }
  return result;
}

}  // namespace readshim
