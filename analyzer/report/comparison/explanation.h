// A comparison in sentences.
#pragma once

#include "analyzer/compare/comparison.h"

namespace readshim {

// verdict_words.cpp
std::string verdict_in_words(const Comparison& comparison);
std::string gate_in_words(const Comparison& comparison);
// "a and b", or "a and 4 more", of the arms other than the baseline that pass the test.
std::string names_of(const Comparison& comparison, const std::function<bool(const Arm&)>& test);

// explanation.cpp
std::vector<std::string> reasons_for(const Comparison& comparison);
// Whether a real port to mmap may gain more than some arm did, which a replay can estimate.
bool copies_from_a_mapping(const Comparison& comparison);
// The shell command that runs the program under this policy.
std::string preload_line(const Comparison& comparison, const Policy& policy);
// "1.62x (1.55 to 1.70)".
std::string in_words(const Speedup& speedup);

// comparison_result.cpp. The median of those that are exact, if there are any.
Quantity median_of_best(std::vector<Quantity> figures);
// To the device, as the table has them.
Quantity typical_requests(const Arm& arm);

// device_words.cpp. For runs that reached a device, the sentence that says which the verdict holds for.
std::string device_of_verdict(const Comparison& comparison);
// What else a reader should know of that device, and how to apply a read-ahead that has won.
std::vector<std::string> reasons_about_device(const Comparison& comparison);

// comparison_warnings.cpp: what a reader must know before trusting it, gravest first.
Findings find_warnings(const Comparison& comparison);

// prefetch_words.cpp: what the arm of --prefetch did and what its result means, if it was timed.
void explain_prefetch(const Comparison& comparison, std::vector<std::string>& reasons);
void warn_of_prefetch(const Comparison& comparison, Findings& warnings);
// The sentence that follows the verdict if that arm has won.
std::string meaning_of_prefetch(const Comparison& comparison, const Arm& winner);

// port_advice.cpp: what the program itself would have to do, to get what this rule gives a group of its
// files.
std::string port_advice(const abi::Rule& rule, bool program_maps_them);
// For a comparison that copies_from_a_mapping().
std::string what_a_port_would_add(const Comparison& comparison);

}  // namespace readshim
