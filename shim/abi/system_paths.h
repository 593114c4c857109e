// Which files belong to the system, or to the runtime of a program's language, and so are not its data.
#pragma once

#include <initializer_list>
#include <string_view>

#include "shim/abi/words.h"

namespace readshim::abi {

// Libraries, modules, class archives, locale data, /proc and the like, which are seldom what the user came
// for.
inline bool is_system_path(std::string_view path) {
  for (const char* folder : {"/proc/", "/sys/", "/etc/", "/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/",
                             "/usr/libexec/", "/usr/bin/", "/usr/local/lib/", "/usr/share/locale/",
                             "/usr/share/zoneinfo/", "/usr/share/terminfo/", "/usr/share/java/"}) {
    if (has_prefix(path, folder)) return true;
  }
  // A runtime may be installed anywhere, as in a virtual environment or inside a server's own folder.
  for (const char* part : {".so.", "/lib/python2.", "/lib/python3.", "/site-packages/", "/lib/jvm/", "/jdk/",
                           "/hsperfdata_", "/node_modules/", "/__KMP_REGISTERED_LIB_"}) {
    if (path.find(part) != std::string_view::npos) return true;
  }
  for (const char* end : {".so", ".pyc", ".jar", ".jsa", ".class", "/lib/modules", "/openssl.cnf"}) {
    if (path.ends_with(end)) return true;
  }
  return has_prefix(path, "/tmp/ffi") &&
         path.size() == std::string_view("/tmp/ffiXXXXXX").size();  // libffi's code
}

}  // namespace readshim::abi
