// What a summary suggests. To add a finding, write one function and list it in its file's table.
#pragma once

#include <string>
#include <vector>

#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// Gravest first.
std::vector<Finding> find_findings(const Summary& summary);

// What the trace lacks, and why.
void find_gaps(const Summary& summary, std::vector<Finding>& findings);
// Programs that were not traced and that read too little to matter. They belong last.
void find_small_helpers(const Summary& summary, std::vector<Finding>& findings);
// What was promised of the files and did not hold. find_gaps() includes these.
void find_broken_promises(const Summary& summary, std::vector<Finding>& findings);
std::optional<Finding> cap_not_held(uint64_t cap_bytes, uint64_t bytes_past_cap);
// What the program's way of reading costs, and what to try.
void find_patterns(const Summary& summary, std::vector<Finding>& findings);
// The same for its mappings. find_patterns() includes these, and puts them first where they are most of the
// work.
void find_mapping_patterns(const Summary& summary, std::vector<Finding>& findings);

// "readshim VERB OPTIONS -- COMMAND", which runs the summary's command again in its folder and with its
// input. Empty if the trace lacks any of these.
std::string command_line(const Summary& summary, const std::string& verb, std::vector<std::string> options);
// The two commands that give an answer for a program whose reads the library cannot see.
std::string ptrace_commands(const Summary& summary);

}  // namespace readshim
