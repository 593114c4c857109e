// Which files belong to the system, or to the runtime of a program's language, and so are not its data.
#pragma once

#include <initializer_list>
#include <string_view>

#include "shim/abi/words.h"

namespace readshim::abi {

// A list that is spelt out like this is compared inline, which a report on a million files needs.
constexpr bool has_any_prefix(std::string_view text, const auto&... prefixes) {
  return (has_prefix(text, {prefixes, sizeof prefixes - 1}) || ...);
}

// Libraries, modules, class archives, locale data, /proc and the like, which are seldom what the user came
// for.
[[gnu::flatten]] inline bool is_system_path(std::string_view path) {
  if (has_any_prefix(path, "/proc/", "/sys/", "/etc/", "/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/",
                     "/usr/libexec/", "/usr/bin/", "/usr/local/lib/", "/usr/share/locale/",
                     "/usr/share/zoneinfo/", "/usr/share/terminfo/", "/usr/share/java/"))
    return true;
  // A runtime may be installed anywhere, as in a virtual environment or inside a server's own folder.
  for (size_t i = 0; i < path.size(); ++i) {
    if ((path[i] == '/' || path[i] == '.') &&
        has_any_prefix(from(path, i), ".so.", "/lib/python2.", "/lib/python3.", "/site-packages/",
                       "/lib/jvm/", "/jdk/", "/hsperfdata_", "/node_modules/", "/__KMP_REGISTERED_LIB_"))
      return true;
  }
  for (const std::string_view end :
       {".so", ".pyc", ".jar", ".jsa", ".class", "/lib/modules", "/openssl.cnf"}) {
    if (path.ends_with(end)) return true;
  }
  return has_prefix(path, "/tmp/ffi") &&
         path.size() == std::string_view("/tmp/ffiXXXXXX").size();  // libffi's code
}

}  // namespace readshim::abi
