#include "shim/files/code_scan.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "shim/abi/words.h"
#include "shim/base/dispatch.h"
#include "shim/base/libc.h"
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

// A line of /proc/self/maps: "begin-end rwxp offset device inode path".
struct Area {
  uint64_t begin;
  uint64_t end;
  string_view access;
  string_view file_name;

  explicit Area(string_view line)
      : begin(hexadecimal(abi::before(line, line.find('-')))),
        end(hexadecimal(abi::from(abi::before(line, line.find(' ')), line.find('-') + 1))),
        access(abi::before(abi::from(line, line.find(' ') + 1), 4)),
        file_name(abi::from(line, line.rfind('/') + 1)) {}
};

template <class Test>
bool any_area(const KernelText& maps, Test test) {
  for (string_view rest = maps.view(); !rest.empty();) {
    const size_t end = std::min(rest.find('\n'), rest.size());
    if (test(Area(abi::before(rest, end)))) return true;
    rest = abi::from(rest, end + 1);
  }
  return false;
}

bool has_call_instruction(const Area& area) {
  using Instruction = std::remove_const_t<decltype(arch::kSystemCallInstruction)>;
  // Code that only returns from a signal handler is harmless. Emulators map a page of it.
  constexpr uint32_t kLoadSigreturn = 0xd2801168;  // mov x8, #139
  constexpr size_t kStep = arch::kCanScanCode ? sizeof(Instruction) : 1;
  uint32_t previous = 0;
  for (uint64_t at = area.begin; at + sizeof(Instruction) <= area.end; at += kStep) {
    Instruction next = 0;
    std::memcpy(&next, reinterpret_cast<const void*>(at), sizeof next);
    if (next == arch::kSystemCallInstruction && previous != kLoadSigreturn) return true;
    previous = next;
  }
  return false;
}

bool may_make_calls(const Area& area) {
  if (area.access.find('x') == string_view::npos || libc().has_code_at(area.begin)) return false;
  // Touching a page past the end of a file would be fatal.
  return area.access != "r-xp" || !sys::is_readable(reinterpret_cast<const void*>(area.end - sizeof(long))) ||
         has_call_instruction(area);
}

// These make no system call of their own, but have the bytes of one by chance.
bool is_runtime_library(string_view file_name) {
  const string_view stem = abi::before(file_name, file_name.find_first_of("-."));
  return stem == "libm" || stem == "libgcc_s" || stem == "libstdc++";
}

uint64_t end_of_code(const link_map& module) {
  uint64_t end = 0;
  for (const auto& segment : segments_of(module_at(module.l_addr))) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0)
      end = module.l_addr + segment.p_vaddr + segment.p_memsz;
  }
  return end;
}

}  // namespace

bool has_inline_calls() {
  const KernelText maps("/proc/self/maps");
  return maps.view().empty() || !maps.is_whole() || any_area(maps, may_make_calls);
}

void trust_thread_library() {
  const link_map* threads = arch::kCanScanCode ? nullptr : libc().thread_library();
  if (threads == nullptr) return;
  const uint64_t begin = std::min(threads->l_addr, libc().module->l_addr);
  const uint64_t end = std::max(end_of_code(*threads), end_of_code(*libc().module));
  const bool was_near = std::exchange(sys::may_map_near, false);  // the text must not lie in a gap itself
  const KernelText maps("/proc/self/maps");
  sys::may_map_near = was_near;
  uint64_t checked = begin;
  const auto is_unsafe = [&](const Area& area) {
    if (area.end <= begin || area.begin >= end) return false;
    // A gap is filled, so that no library is loaded into it later.
    const uint64_t gap = std::exchange(checked, area.end);
    if (gap < area.begin && sys::map(reinterpret_cast<void*>(gap), area.begin - gap, PROT_NONE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE) == nullptr)
      return true;
    return !is_runtime_library(area.file_name) && may_make_calls(area);
  };
  if (!any_area(maps, is_unsafe) && checked >= end) dispatch::trust(begin, end - begin);
}

}  // namespace readshim::shim
