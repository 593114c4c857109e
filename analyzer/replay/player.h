// The process that repeats a script's reads. Under a policy it has the shim, like any program.
#pragma once

#include <optional>
#include <string>

namespace readshim {

// Prints a sum of the bytes on stdout, which is the same however they were read. Throws Error.
void play_script(const std::string& path, bool is_zero_copy);
// The time of the reads alone, from what that printed on stderr.
std::optional<double> seconds_played(const std::string& printed);

}  // namespace readshim
