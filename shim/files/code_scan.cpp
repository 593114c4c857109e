#include "shim/files/code_scan.h"

#include <algorithm>

#include "shim/abi/words.h"
#include "shim/base/exports.h"
#include "shim/base/modules.h"
#include "shim/base/sys.h"
#include "shim/files/kernel_text.h"

namespace readshim::shim {
namespace {

using std::string_view;

uint64_t hexadecimal(string_view text) {
  uint64_t value = 0;
  for (const char c : text) value = value * 16 + static_cast<uint64_t>(c <= '9' ? c - '0' : c - 'a' + 10);
  return value;
}

bool is_trusted(uint64_t address) {
  return std::ranges::any_of(
      std::array{libc_module()->l_addr, own_module()->l_addr, _r_debug.r_ldbase, getauxval(AT_SYSINFO_EHDR)},
      [&](uint64_t base) { return segment_at(module_at(base), address) != nullptr; });
}

// A line of /proc/self/maps: "begin-end rwxp offset device inode path".
bool may_make_calls(string_view line) {
  const size_t dash = line.find('-');
  const size_t space = line.find(' ');
  const string_view access = abi::before(abi::from(line, space + 1), 4);
  const uint64_t begin = hexadecimal(abi::before(line, dash));
  const uint64_t end = hexadecimal(abi::from(abi::before(line, space), dash + 1));
  if (access.find('x') == string_view::npos || is_trusted(begin)) return false;
  if (access != "r-xp") return true;
  const std::span code(reinterpret_cast<const uint32_t*>(begin), reinterpret_cast<const uint32_t*>(end));
  // Touching a page past the end of a file would be fatal.
  if (!sys::is_readable(&code.back())) return true;
  // Code that only returns from a signal handler is harmless. Emulators map a page of it.
  constexpr uint32_t kLoadSigreturn = 0xd2801168;  // mov x8, #139
  for (size_t i = 0; i < code.size(); ++i) {
    if (code[i] == arch::kSystemCallInstruction && (i == 0 || code[i - 1] != kLoadSigreturn)) return true;
  }
  return false;
}

}  // namespace

bool has_inline_calls() {
  const KernelText maps("/proc/self/maps");
  if (maps.view().empty() || !maps.is_whole()) return true;
  for (string_view rest = maps.view(); !rest.empty();) {
    const size_t end = std::min(rest.find('\n'), rest.size());
    if (may_make_calls(abi::before(rest, end))) return true;
    rest = abi::from(rest, end + 1);
  }
  return false;
}

}  // namespace readshim::shim
