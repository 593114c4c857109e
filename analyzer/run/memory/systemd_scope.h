// Getting a control group from systemd, which gives one only to a command that it starts.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace readshim {

// Call before anything runs. Throws Error if there can be no group; where only systemd can make one, starts
// readshim again under it, and does not return.
void require_memory_groups();
// In the readshim that was started again, the arguments of the first.
std::optional<std::vector<std::string>> take_passed_arguments();

}  // namespace readshim
