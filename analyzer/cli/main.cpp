#include <algorithm>
#include <cstdio>

#include "analyzer/base/error.h"
#include "analyzer/base/text.h"
#include "analyzer/cli/commands.h"
#include "analyzer/replay/player.h"
#include "analyzer/run/memory/cgroup_place.h"

namespace readshim {
namespace {

int print(const std::string& text) {
  Output output("");
  output.write(text);
  output.commit();
  return 0;
}

std::string overview(const std::vector<Command>& commands) {
  std::string text =
      "Usage: readshim COMMAND [options] ...\n\n"
      "Would this program be faster with mmap, buffered reads or O_DIRECT? Find out without changing "
      "it.\n\nCommands:\n";
  for (const Command& command : commands)
    text += fmt::format("  {:<10}{}\n", command.spec.name, command.spec.summary);
  return text +
         "\nExamples:\n  readshim tune --input lookups.sql -- sqlite3 big.db\n  readshim run sha256sum "
         "big.db\n\n"
         "Each command has --help. `readshim --version` prints the version.\n";
}

int dispatch(const Arguments& arguments) {
  const std::vector<Command> commands{run_command(),    attach_command(),   compare_command(), tune_command(),
                                      replay_command(), prefetch_command(), report_command(),  diff_command(),
                                      export_command(), doctor_command()};
  if (arguments.empty()) fail("no command given; try `readshim compare -- PROGRAM`, or see readshim --help");
  const std::string& name = arguments[0];
  if (name == "--help" || name == "-h" || name == "help") return print(overview(commands));
  if (name == "--version") return print("readshim " READSHIM_VERSION "\n");
  if (name == "--complete") return print(complete(commands, {arguments.begin() + 1, arguments.end()}));
  if (name == kPlayScript && arguments.size() > 1) {
    play_script(arguments[1], Manner::of_words(std::span(arguments).subspan(2)));
    return 0;
  }
  std::vector<std::string_view> names;
  for (const Command& command : commands) {
    names.emplace_back(command.spec.name);
    if (name != command.spec.name) continue;
    const CommandLine line(command.spec, {arguments.begin() + 1, arguments.end()});
    return line.has("help") ? print(help_for(command.spec)) : command.run(line);
  }
  append(names, {"--help", "--version"});
  fail("unknown command '{}'; {}", excerpt(name, 100), suggest(name, names));
}

int complain(const char* message, int status) {
  (void)std::fprintf(stderr, "readshim: %s\n", message);
  return status;
}

}  // namespace
}  // namespace readshim

int main(int argc, char** argv) {
  using namespace readshim;
  try {
    return dispatch(take_passed_arguments().value_or(Arguments{argv + std::min(argc, 1), argv + argc}));
  } catch (const Error& error) {
    return complain(error.what(), error.status);
  } catch (const std::bad_alloc&) {
    return complain("out of memory; allow more, or trace a shorter run", kOwnFailure);
  } catch (const std::exception& error) {
    return complain(printable(error.what()).c_str(), kOwnFailure);
  }
}
