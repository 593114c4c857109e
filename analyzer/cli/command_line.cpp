#include "analyzer/cli/command_line.h"

#include <algorithm>
#include <boost/program_options.hpp>
#include <charconv>
#include <cmath>
#include <sstream>

#include "analyzer/base/error.h"
#include "shim/abi/words.h"

namespace readshim {
namespace {

namespace po = boost::program_options;

po::options_description describe(const CommandSpec& spec) {
  po::options_description description("Options", 100);
  for (const Option& option : spec.options) {
    if (option.value != nullptr) {
      description.add_options()(option.names, po::value<std::string>()->value_name(option.value),
                                option.help.c_str());
    } else {
      description.add_options()(option.names, option.help.c_str());
    }
  }
  description.add_options()("help,h", "show this help");
  return description;
}

// The index of the command's first word. Boost itself would go on to read the command's options as ours.
size_t end_of_options(const po::options_description& description, const Arguments& arguments) {
  size_t at = 0;
  while (at < arguments.size() && arguments[at].size() > 1 && arguments[at][0] == '-' &&
         arguments[at] != "--") {
    const std::string& word = arguments[at++];
    const auto takes_value = [&](const std::string& name) {
      const po::option_description* option = description.find_nothrow(name, false);
      return option != nullptr && option->semantic()->min_tokens() > 0;
    };
    if (word[1] == '-') {
      at += takes_value(word.substr(2)) ? 1 : 0;
      continue;
    }
    const auto valued = std::find_if(word.begin() + 1, word.end(), [&](char letter) {
      return takes_value({'-', letter});
    });
    at += valued == word.end() - 1 ? 1 : 0;
  }
  return std::min(at, arguments.size());
}

[[noreturn]] void fail_on_unknown(const CommandSpec& spec, const std::string& word) {
  std::vector<std::string> names{"--help"};
  for (const Option& option : spec.options) names.push_back("--" + option.long_name());
  const std::string name = word.substr(0, word.find('='));
  for (const auto& [option, reason] : spec.refused) {
    if (option == name) fail("{} has no option '{}', because {}", spec.name, option, reason);
  }
  fail("{} has no option '{}'; {}", spec.name, excerpt(name, 100),
       suggest(name, std::vector<std::string_view>(names.begin(), names.end())));
}

}  // namespace

CommandLine::CommandLine(const CommandSpec& spec, const Arguments& arguments) : spec_(spec) {
  const po::options_description description = describe(spec);
  const auto end =
      arguments.begin() +
      static_cast<ptrdiff_t>(spec.runs_a_command ? end_of_options(description, arguments) : arguments.size());
  try {
    const auto parsed =
        po::command_line_parser(Arguments(arguments.begin(), end))
            .options(description)
            .style(po::command_line_style::unix_style ^ po::command_line_style::allow_guessing)
            .run();
    for (const po::option& option : parsed.options) {
      const std::string value = option.value.empty() ? "" : option.value[0];
      if (option.string_key.empty()) {
        operands_.push_back(value);
      } else {
        given_.emplace_back(option.string_key, value);
      }
    }
  } catch (const po::unknown_option& error) {
    fail_on_unknown(spec, error.get_option_name());
  } catch (const po::error& error) {
    fail("{}; see readshim {} --help", excerpt(error.what(), 300), spec.name);
  }
  operands_.insert(operands_.end(), end != arguments.end() && *end == "--" ? end + 1 : end, arguments.end());
  for (const Option& option : spec.options) {
    if (!option.repeats && all(option.long_name()).size() > 1) {
      fail("--{} is given more than once; {} takes one", option.long_name(), spec.name);
    }
  }
  if (spec.runs_a_command && operands_.empty() && !has("help") && !has("pid")) {
    fail("no command to run; try: readshim {} -- sha256sum FILE", spec.name);
  }
}

bool CommandLine::has(const std::string& name) const { return !all(name).empty(); }

std::string CommandLine::text(const std::string& name, const std::string& otherwise) const {
  return has(name) ? all(name)[0] : otherwise;
}

std::vector<std::string> CommandLine::all(const std::string& name) const {
  std::vector<std::string> values;
  for (const auto& [key, value] : given_) {
    if (key == name) values.push_back(value);
  }
  return values;
}

static uint64_t count_in(const std::string& given, const std::string& name, uint64_t least, uint64_t most) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(given.data(), given.data() + given.size(), value);
  if (error != std::errc() || end != given.data() + given.size() || value < least || value > most) {
    fail("--{} takes a whole number from {} to {}, not '{}'", name, least, most, excerpt(given, 100));
  }
  return value;
}

std::optional<uint64_t> CommandLine::count(const std::string& name, uint64_t least, uint64_t most) const {
  return has(name) ? std::optional(count_in(text(name), name, least, most)) : std::nullopt;
}

std::vector<uint64_t> CommandLine::counts(const std::string& name, uint64_t least, uint64_t most) const {
  return map_to(all(name), [&](const std::string& given) { return count_in(given, name, least, most); });
}

std::optional<double> CommandLine::seconds(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  const std::string given = text(name);
  char* end = nullptr;
  const double number = std::strtod(given.c_str(), &end);
  const std::string_view unit = end;
  const double scale = unit.empty() || unit == "s" ? 1 : unit == "ms" ? 1e-3 : unit == "m" ? 60 : 0;
  if (end == given.c_str() || scale == 0 || !std::isfinite(number) || number < 0) {
    fail("--{} takes a number of seconds, or a time such as 500ms or 2m, not '{}'", name,
         excerpt(given, 100));
  }
  return number * scale;
}

std::optional<double> CommandLine::limit(const std::string& name) const {
  const std::optional<double> given = seconds(name);
  return given == 0.0 ? INFINITY : given;
}

size_t CommandLine::index_of(const std::string& name) const {
  const auto words = std::ranges::find(spec_.options, name, &Option::long_name)->choices;
  const std::string given = text(name, std::string(words[0]));
  const auto index = abi::find_word(given, words);
  if (!index) fail("--{} cannot be '{}'; {}", name, excerpt(given, 100), suggest(given, words));
  return *index;
}

std::string CommandLine::trace() const {
  if (operands_.size() > 1)
    fail("'{}' is one trace too many; put the files of several into one folder", printable(operands_[1]));
  return operands_.empty() ? kDefaultTrace : operands_[0];
}

std::string help_for(const CommandSpec& spec) {
  std::ostringstream options;
  options << describe(spec);
  return fmt::format("Usage: readshim {} [options] {}\n\n{}.\n\n{}\n{}", spec.name, spec.operands,
                     spec.summary, options.str(), spec.details);
}

}  // namespace readshim
