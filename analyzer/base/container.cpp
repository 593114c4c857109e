#include "analyzer/base/container.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

namespace readshim {

bool is_in_container() {
  return access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0 ||
         getenv("container") != nullptr || getenv("KUBERNETES_SERVICE_HOST") != nullptr;
}

std::string granted_by(std::string_view flags) {
  return is_in_container() ? fmt::format("; start the container with {}", flags) : "";
}

}  // namespace readshim
