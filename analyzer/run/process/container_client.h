// Commands such as `docker run`. The program is started by a daemon, or among other mounts, so all that
// readshim would see is the client.
#pragma once

#include <string>
#include <vector>

#include "analyzer/trace/run_notes.h"

namespace readshim {

// How to run readshim beside the program instead. It asks the client what the image would start.
// `run_options` are added to a `run` that makes a new container.
ContainerWay find_way_into_container(const std::vector<std::string>& command,
                                     const std::vector<std::string>& run_options = {});

}  // namespace readshim
