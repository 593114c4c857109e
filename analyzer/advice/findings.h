// What a summary shows. To add a finding, give it a row in catalog.h, and a function in one of these files.
#pragma once

#include "analyzer/advice/next_steps.h"
#include "analyzer/analysis/summary/summary.h"

namespace readshim {

// Errors and warnings about the trace; then the causes, by the time that they take; then all others.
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

// cause_findings.cpp: where the time went and why, the costliest first, and what to try.
void find_causes(const Summary& summary, Findings& findings);
// resource_findings.cpp and mapping_findings.cpp: what is worth knowing although it took no time in this run.
void find_resource_use(const Summary& summary, Findings& findings);
void find_mapping_use(const Summary& summary, Findings& findings);

}  // namespace readshim
