// The options that `run` and `compare` share for servers, users and memory.
#pragma once

#include "analyzer/cli/command_line.h"
#include "analyzer/run/server/service.h"

namespace readshim {

// `options`, followed by the shared ones.
std::vector<Option> with_service_options(std::vector<Option> options);

// A `timeout_seconds` that the user gave is also the limit for getting ready and for stopping. Throws Error.
Service service_of(const CommandLine& line, std::optional<double> timeout_seconds = {});

inline constexpr Option kMemoryOption{"memory", "SIZE", "cap the command's memory, page cache included"};
// Throws Error.
uint64_t memory_cap_of(const std::string& text);

}  // namespace readshim
