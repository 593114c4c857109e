// The options that `run` and `compare` share for servers, users and conditions.
#pragma once

#include "analyzer/advice/conditions.h"
#include "analyzer/cli/command_line.h"
#include "analyzer/run/server/service.h"

namespace readshim {

// `options`, followed by the shared ones.
std::vector<Option> with_service_options(std::vector<Option> options);

// A `timeout_seconds` that the user gave is also the limit for getting ready and for stopping. Throws Error.
Service service_of(const CommandLine& line, std::optional<double> timeout_seconds = {});

inline Option option_for(const Condition& condition) {
  return {condition.option, condition.value_name, condition.help, condition.choices};
}
// `fill` puts a sweep's value in place of its name. Throws Error.
Conditions conditions_of(const CommandLine& line,
                         const std::function<std::string(std::string)>& fill = std::identity());

}  // namespace readshim
