// The process that repeats a script's reads. Under a policy it has the shim, like any program.
#pragma once

#include <optional>
#include <string>

#include "analyzer/replay/manner.h"
#include "analyzer/trace/run_notes.h"

namespace readshim {

inline constexpr const char* kPlayScript = "--play-script";

// Prints a sum of the bytes on stdout, which is the same however they were read. Throws Error.
void play_script(const std::string& path, const Manner& manner);
// The usage of the player's process, with the time of the reads alone, and less the faults and CPU time of
// its untimed steps. Nothing if `printed`, its stderr, does not give those.
std::optional<Usage> usage_of_reads(Usage usage, const std::string& printed);

}  // namespace readshim
