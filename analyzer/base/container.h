// Running inside a container, where much of what readshim uses must be granted when that is started.
#pragma once

#include <string>
#include <string_view>

namespace readshim {

bool is_in_container();

// The end of a refusal that names the flags of docker and podman which would lift it. Empty outside a
// container.
std::string granted_by(std::string_view flags);

inline constexpr std::string_view kWithoutSeccomp = "--security-opt seccomp=unconfined";
// podman's filter refuses perf events even to a container that has the capability.
inline constexpr std::string_view kWithPerfEvents = "--cap-add PERFMON --security-opt seccomp=unconfined";
inline constexpr std::string_view kWithShell = "a static shell, as by -v /bin/busybox:/bin/sh:ro";

}  // namespace readshim
