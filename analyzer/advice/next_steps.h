// The commands that findings suggest. Each repeats the traced run's conditions: its folder, input, cache
// state, cap, device, load and user. Each is empty if the trace lacks something that it needs.
#pragma once

#include "analyzer/advice/advisor.h"
#include "analyzer/advice/finding.h"

namespace readshim {

// Gives the finding the comparison that would test these ideas, less any that would not change these files.
// If the program's engine has a setting for one of them, it says so, and tests that too.
void offer(Finding& finding, const Summary& summary, const FileSet& files, const std::vector<Idea>& ideas);

// "readshim VERB OPTIONS -- COMMAND".
std::string attach_line(const Summary& summary, std::vector<std::string> options);
std::string run_line(const Summary& summary, const std::vector<std::string>& options);
std::string compare_line(const Summary& summary, std::vector<std::string> options);
std::string replay_line(const Summary& summary, const std::vector<std::string>& options);
// The command that runs readshim inside the container that the traced client asked for.
std::string container_line(const Summary& summary);
// The two commands that give an answer for a program whose reads the library cannot see.
std::string ptrace_commands(const Summary& summary);

}  // namespace readshim
