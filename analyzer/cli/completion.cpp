#include <utility>

#include "analyzer/cli/commands.h"

namespace readshim {
namespace {

std::vector<std::string> candidates(const CommandSpec& spec, const Arguments& words) {
  const Option* awaited = nullptr;  // whose value comes next
  for (size_t i = 1; i + 1 < words.size(); ++i) {
    if (std::exchange(awaited, nullptr) != nullptr) continue;
    if (spec.runs_a_command && (words[i] == "--" || !words[i].starts_with('-')))
      return words[i] == "--" && i + 2 == words.size() ? Arguments{":command"} : Arguments{};
    for (const Option& option : spec.options) {
      const bool is_named =
          words[i] == "--" + option.long_name() ||
          (words[i].size() == 2 && std::string_view(option.names).ends_with(std::string{',', words[i][1]}));
      if (is_named && option.value != nullptr) awaited = &option;
    }
  }
  if (awaited != nullptr)
    return awaited->value == kPolicyValue ? complete_policy(words.back())
                                          : Arguments(awaited->choices.begin(), awaited->choices.end());
  if (!words.back().starts_with('-')) return spec.runs_a_command ? Arguments{":command"} : Arguments{};
  Arguments options = map_to(
      spec.options, [](const Option& option) { return "--" + option.long_name() + "\t" + option.help; });
  options.emplace_back("--help");
  return options;
}

}  // namespace

std::string complete(const std::vector<Command>& commands, const Arguments& words) {
  Arguments lines = words.size() == 1 ? Arguments{"--help", "--version"} : Arguments{};
  for (const Command& command : commands) {
    if (words.size() == 1) lines.push_back(std::string(command.spec.name) + "\t" + command.spec.summary);
    if (words.size() > 1 && words[0] == command.spec.name) lines = candidates(command.spec, words);
  }
  std::string text;
  for (const std::string& line : lines)
    text += line.starts_with(words.back()) || line.starts_with(':') ? line + "\n" : "";
  return text;
}

}  // namespace readshim
