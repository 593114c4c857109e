#include "shim/base/settings.h"

#include <unistd.h>

#include <climits>
#include <new>

#include "shim/base/segment.h"
#include "shim/base/switchboard.h"
#include "shim/base/sys.h"
#include "shim/base/text.h"

namespace readshim::shim {
namespace {

// Programs overwrite their environment to set a process title, so every entry is copied here.
READSHIM_INHERITED std::span<char> spare;

char** find_entry(std::string_view name) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (abi::has_prefix(*entry, name) && (*entry)[name.size()] == '=') return entry;
  }
  return nullptr;
}

std::string_view value_of(std::string_view name) {
  char** entry = find_entry(name);
  return entry != nullptr ? *entry + name.size() + 1 : "";
}

// Copies NAME=VALUE, with the value that `write` gives. A changed value also goes into the environment, so
// that a child started in another folder agrees with us.
template <class Write>
std::string_view keep(std::string_view name, Write write) {
  Text text(spare);
  write(text << name << '=');
  spare = spare.subspan(std::min(text.view().size() + 1, spare.size() - 1));
  for (size_t i = 0; i < abi::kVariables.size(); ++i) {
    if (name == abi::kVariables[i]) settings.entries[i] = text.c_str();
  }
  const std::string_view value = abi::from(text.view(), name.size() + 1);
  if (value != value_of(name)) *find_entry(name) = text.c_str();
  return value;
}

std::string_view keep(std::string_view name) {
  const std::string_view value = value_of(name);
  return value.empty() ? value : keep(name, [&](Text& text) { text << value; });
}

template <class Mode>
bool read_mode(const char* name, std::span<const std::string_view> words, std::string_view problem,
               Mode& mode) {
  const std::string_view value = keep(name);
  if (value.empty()) return true;
  const auto index = abi::find_word(value, words);
  if (!index) complain(name, problem, value);
  if (index) mode = static_cast<Mode>(*index);
  return index.has_value();
}

bool read_policy(std::string_view folder, abi::Policy& policy) {
  const std::string_view given = value_of(abi::kEnvIo);
  if (given.empty()) return true;
  if (const auto error = abi::parse_policy(given, policy)) {
    complain(abi::kEnvIo, error->problem, error->word);
    return false;
  }
  settings.policy_text = keep(abi::kEnvIo, [&](Text& text) {
    abi::anchor_policy(given, policy, folder, [&](char c) { text << c; });
  });
  if (abi::parse_policy(settings.policy_text, policy)) return false;
  for (const abi::Rule& rule : policy.rules()) {
    settings.uses_globs |= !rule.glob.empty();
    settings.uses_advice |= rule.advice != abi::Advice::unset;
  }
  return true;
}

bool read_trace_settings(std::string_view folder) {
  static constexpr std::array<std::string_view, 2> kSwitch{"0", "1"};
  auto log = abi::LogMode::calls;
  auto touch = abi::TouchMode::bound;
  bool stacks = false;
  if (!read_mode(abi::kEnvLog, abi::kLogModeNames, "expected calls, counts or off, not", log) ||
      !read_mode(abi::kEnvTouch, abi::kTouchModeNames, "expected bound, exact or off, not", touch) ||
      !read_mode(abi::kEnvStacks, kSwitch, "expected 0 or 1, not", stacks) ||
      !read_mode(abi::kEnvKeepCache, kSwitch, "expected 0 or 1, not", settings.keep_cache) ||
      !read_mode(abi::kEnvFollow, kSwitch, "expected 0 or 1, not", settings.follow) ||
      !read_mode(abi::kEnvStandby, kSwitch, "expected 0 or 1, not", settings.standby)) {
    return false;
  }
  for (const char* other : {abi::kEnvIo, abi::kEnvTrace}) {
    if (!settings.standby || value_of(other).empty()) continue;
    complain(abi::kEnvStandby, "the controller gives the policy and the folder, so unset", other);
    return false;
  }
  if (const std::string_view cap = keep(abi::kEnvMaxTrace); !cap.empty()) {
    const auto size = abi::parse_size(cap);
    if (!size) complain(abi::kEnvMaxTrace, "expected a size such as 100M, not", cap);
    if (!size) return false;
    settings.max_trace = *size;
  }
  std::string_view trace = value_of(abi::kEnvTrace);
  if (trace.empty() || log == abi::LogMode::off) return true;
  while (trace.size() > 1 && trace.back() == '/') trace.remove_suffix(1);
  settings.trace_folder = keep(abi::kEnvTrace, [&](Text& text) {
                            if (trace.front() != '/') text << folder << '/';
                            text << trace;
                          }).data();
  if (const std::string_view annex = keep(abi::kEnvAnnex); !annex.empty()) settings.annex = annex.data();
  settings.log = log;
  settings.touch = touch;
  settings.stacks = stacks && log == abi::LogMode::calls;
  if (const std::string_view board = keep(abi::kEnvLive); !board.empty())
    switchboard = attach_segment<abi::Switchboard>(board);
  if (const std::string_view id = keep(abi::kEnvEvict); !id.empty())
    settings.evicted = attach_segment<abi::EvictedFiles>(id);
  return true;
}

}  // namespace

bool read_settings() {
  size_t given = 0;
  for (const char* name : abi::kVariables) given += value_of(name).size();
  if (given == 0) return false;
  // Room for each glob and the trace folder to gain an escaped current folder. Untouched pages are free.
  const size_t room = given + (abi::Policy::kMaxRules + 2) * 2 * PATH_MAX;
  char* memory = sys::allocate(sizeof(abi::Policy) + room + PATH_MAX);
  if (memory == nullptr) return false;
  auto* policy = new (memory) abi::Policy;
  settings.policy = policy;
  spare = {memory + sizeof(abi::Policy), room};
  const bool needs_folder =
      value_of(abi::kEnvIo).find('/') != std::string_view::npos ||
      !(value_of(abi::kEnvTrace).empty() || abi::has_prefix(value_of(abi::kEnvTrace), "/"));
  const std::string_view folder = needs_folder ? sys::current_folder({spare.data() + room, PATH_MAX}) : "";
  settings.safe_calls = keep(abi::kEnvSafeCalls);
  if (!read_policy(folder, *policy) || !read_trace_settings(folder)) return false;
  settings.until_ns = abi::parse_size(keep(abi::kEnvUntil)).value_or(0) * 1000;
  settings.allows_quick_reads = !settings.logging() && !settings.standby && settings.until_ns == 0;
  return true;
}

void complain(std::string_view variable, std::string_view problem, std::string_view word) {
  std::array<char, 400> buffer{};
  Text line(buffer);
  line << "readshim: " << variable << ": " << problem << " '";
  for (const char c : abi::before(word, 200)) line << (c >= ' ' && c <= '~' ? c : '?');
  line << "'; the program runs untouched\n";
  sys::call(SYS_write, STDERR_FILENO, line.c_str(), line.view().size());
}

}  // namespace readshim::shim
