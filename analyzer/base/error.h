#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

#include "analyzer/base/text.h"

namespace readshim {

inline constexpr int kGateNotMet = 2;
inline constexpr int kOwnFailure = 125;
inline constexpr int kCannotExecute = 126;
inline constexpr int kNotFound = 127;

// Why a command that readshim ran did not succeed. All of it is printable.
struct Failure {
  std::string what;                          // "exited with 3". Empty if it succeeded.
  std::vector<std::string> stderr_end = {};  // a line each

  explicit operator bool() const { return !what.empty(); }
  bool operator==(const Failure&) const = default;
  Failure between(const std::string& before, const std::string& after = "") const {
    return {before + what + after, stderr_end};
  }
  std::string in_lines() const {
    return what + (stderr_end.empty() ? "" : "\n  ") + join(stderr_end, "\n  ");
  }
  // With a full stop.
  std::string on_one_line() const {
    const std::string text =
        what + (stderr_end.empty() ? "" : ". Its stderr ends: ") + join(stderr_end, " | ");
    return text.ends_with('.') ? text : text + ".";
  }
};

// Ends the command with one line, which names the cause and the remedy.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int status = kOwnFailure) : Error(Failure{message}, status) {}
  explicit Error(const Failure& cause, int status = kOwnFailure)
      : std::runtime_error(cause.in_lines()), cause(cause), status(status) {}

  Failure cause;
  int status;
};

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

inline std::string describe_errno(int error = errno) { return std::generic_category().message(error); }

}  // namespace readshim
