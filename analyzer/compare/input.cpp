#include "analyzer/compare/input.h"

#include "analyzer/base/error.h"
#include "analyzer/base/file.h"
#include "analyzer/base/text.h"
#include "analyzer/run/process/standard_input.h"

namespace readshim {

Input choose_input(const std::string& option) {
  if (option == "/dev/null") return {};
  if (option.empty()) {
    const StandardInput own;
    // Opened again for each run, so that the position of the caller's descriptor never moves.
    return own.is_file() ? Input{"/proc/self/fd/0", own.offset(), own.name()} : Input{};
  }
  if (!File::regular(option)) {
    fail("cannot use '{}' as --input: {}; it must be an ordinary file, since every run reads it",
         printable(option), describe_errno());
  }
  return {option, 0, option};
}

}  // namespace readshim
