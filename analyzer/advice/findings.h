// What a summary shows. To add a finding, give it a row in catalog.h, and a function in one of these files.
#pragma once

#include "analyzer/advice/advisor.h"
#include "analyzer/advice/finding.h"
#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// All of those below, gravest first.
Findings find_findings(const Summary& summary);

// gap_findings.cpp: what the trace lacks, and what its policy did not reach.
void find_gaps(const Summary& summary, Findings& findings);
// Programs that were not traced and that read too little to matter. They belong last.
void find_small_helpers(const Summary& summary, Findings& findings);

// assumption_findings.cpp: what the user, the file system or the kernel was trusted to do, and did not.
void find_failed_assumptions(const Summary& summary, Findings& findings);
// With no full stop. Empty unless reads with O_DIRECT went through the page cache after all.
std::string why_direct_was_buffered(const Summary& summary);
void check_cap_held(uint64_t cap_bytes, uint64_t bytes_past_cap, Findings& findings);
void check_device_held(const Device& device, const Usage& usage, Findings& findings);
std::string oomd_kill_in_words(uint64_t cap_bytes);

// pattern_findings.cpp and mapping_findings.cpp: what the program's way of reading costs, and what to try.
void find_read_patterns(const Summary& summary, Findings& findings);
void find_mapping_patterns(const Summary& summary, Findings& findings);

// Gives the finding the comparison that would test these ideas, less any that would not change these files.
void offer(Finding& finding, const Summary& summary, const FileSet& files, std::initializer_list<Idea> ideas,
           CacheState cache = CacheState::warm);
// "readshim VERB OPTIONS -- COMMAND", which runs the summary's command again in its folder and with its
// input. Empty if the trace lacks any of these.
std::string run_line(const Summary& summary, std::vector<std::string> options);
std::string compare_line(const Summary& summary, std::vector<std::string> options);
// The two commands that give an answer for a program whose reads the library cannot see.
std::string ptrace_commands(const Summary& summary);

}  // namespace readshim
