#include "analyzer/run/process/preload.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "analyzer/base/error.h"
#include "analyzer/base/file.h"
#include "analyzer/base/installation.h"
#include "analyzer/base/optional_calls.h"
#include "analyzer/base/text.h"
#include "analyzer/trace/program_kind.h"
#include "shim/abi/glob.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPreload = "LD_PRELOAD=";

// A folder that all can pass through, and only we can list or write to. What is put there stays, since a
// daemon's children and a printed LD_PRELOAD line need it.
bool make_public_folder(const fs::path& folder) {
  struct stat status {};
  mkdir(folder.c_str(), 0711);
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 && chmod(folder.c_str(), 0711) == 0;
}

// Another run may be making the same copy.
void copy_once(const fs::path& from, const fs::path& to) {
  if (access(to.c_str(), F_OK) == 0 || !make_public_folder(to.parent_path())) return;
  const std::string part = fmt::format("{}.{}", to.string(), getpid());
  std::error_code error;
  if (!fs::copy_file(from, part, error) || chmod(part.c_str(), 0755) != 0 ||
      rename(part.c_str(), to.c_str()) != 0)
    unlink(part.c_str());
}

// The name comes from its content, so only those find it who have it already, or are told.
std::optional<std::string> copy_for_others(const fs::path& library) {
  static const size_t kHash = std::hash<std::string>()(read_text(library, SIZE_MAX).value_or(""));
  // Sandboxes hide /tmp more often.
  for (const char* parent : {"/var/tmp", "/tmp", "/dev/shm"}) {
    const fs::path folder = fmt::format("{}/readshim-{}/{:x}", parent, geteuid(), kHash);
    if (!make_public_folder(folder.parent_path())) continue;
    fs::path copy = folder / library.filename();
    copy_once(library, copy);
    // The right to execute it is refused where the mount would not let it be loaded.
    if (!is_open_to_all(copy, S_IROTH) || access(copy.c_str(), X_OK) != 0) continue;
    for (const char* name : {"libunwind.so.8", "liblzma.so.5"}) {
      if (const auto bundle = bundle_folder()) copy_once(*bundle / name, folder / abi::kBundleFolder / name);
    }
    return copy;
  }
  return std::nullopt;
}

// LD_PRELOAD splits at spaces and colons and has no escape.
std::string link_to(const fs::path& library) {
  const fs::path folder = fmt::format("/tmp/readshim-{}", geteuid());
  const fs::path link = folder / fmt::format("libreadshim-{:x}.so", fs::hash_value(library));
  std::error_code error;
  const bool ours = make_public_folder(folder);
  if (ours) fs::create_symlink(library, link, error);
  if (!ours || fs::read_symlink(link, error) != library) {
    fail(
        "LD_PRELOAD cannot take '{}', and no link to it can be made in {}; install under a path with no "
        "space or colon",
        printable(library.string()), folder.string());
  }
  return link;
}

}  // namespace

Policy checked_policy(const std::string& text) { return Policy::parse(text).anchored_at(current_folder()); }

std::string anchored_glob(const std::string& glob) {
  std::string anchored;
  abi::anchor_glob(glob, current_folder(), [&](char c) { anchored += c; });
  return anchored;
}

std::string library_path() {
  const std::string library = own_library();
  return library.find_first_of(" :$") == std::string::npos ? library : link_to(library);
}

std::string library_path_for(const std::optional<User>& user) {
  const fs::path library = own_library();
  if (user ? user->may_access(library, R_OK) : !may_change_user() || is_open_to_all(library, S_IROTH))
    return library_path();
  const auto copy = copy_for_others(library);
  if (!copy && user)
    fail("{} can load neither '{}' nor a copy of it under /var/tmp, /tmp or /dev/shm; run make install",
         printable(user->name), printable(library.string()));
  return copy ? *copy : library_path();
}

std::string other_preloads() {
  const char* given = getenv("LD_PRELOAD");
  std::string list = given != nullptr ? given : "";
  std::string spelled = list;
  std::ranges::replace(spelled, ' ', ':');
  std::vector<std::string> libraries = split(spelled, ':');
  const size_t ours = std::erase_if(
      libraries, [](const std::string& library) { return abi::glob_matches("libreadshim*.so", library); });
  return ours > 0 ? join(libraries, ":") : list;
}

std::vector<std::string> plain_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name = std::string_view(*entry).substr(0, std::string_view(*entry).find('='));
    if (name != "LD_PRELOAD" && std::ranges::count(abi::kVariables, name) == 0) entries.emplace_back(*entry);
  }
  if (const std::string others = other_preloads(); !others.empty())
    entries.push_back(std::string(kPreload) + others);
  return entries;
}

std::vector<std::string> shim_environment(const ShimOptions& options, const std::string& program,
                                          const std::optional<User>& user) {
  std::vector<std::string> entries = plain_environment();
  // The 32-bit loader would complain on the program's stderr.
  if (inspect_program(program).kind == ProgramKind::other_machine) return entries;
  const std::string others = other_preloads();
  std::erase_if(entries, [](const std::string& entry) { return entry.starts_with(kPreload); });
  entries.push_back(
      fmt::format("{}{}{}{}", kPreload, library_path_for(user), others.empty() ? "" : ":", others));
  const auto set = [&](const char* name, const auto& value) {
    entries.push_back(fmt::format("{}={}", name, value));
  };
  set(abi::kEnvFollow, 1);
  if (const std::string calls = safe_calls_setting(); !calls.empty()) set(abi::kEnvSafeCalls, calls);
  if (options.standby) {
    set(abi::kEnvStandby, 1);
    return entries;
  }
  set(abi::kEnvIo, options.policy.spelling());
  set(abi::kEnvLog, abi::kLogModeNames[static_cast<size_t>(options.log)]);
  if (options.until_ns != 0) set(abi::kEnvUntil, options.until_ns / 1000 + 1);
  if (options.log == abi::LogMode::off) return entries;
  set(abi::kEnvTrace, options.trace_folder);
  set(abi::kEnvTouch, abi::kTouchModeNames[static_cast<size_t>(options.touch)]);
  set(abi::kEnvMaxTrace, options.max_trace);
  if (options.stacks) set(abi::kEnvStacks, 1);
  if (!options.may_evict) set(abi::kEnvKeepCache, 1);
  if (!options.switchboard.empty()) set(abi::kEnvLive, options.switchboard);
  if (!options.evicted_files.empty()) set(abi::kEnvEvict, options.evicted_files);
  if (!options.annex.empty()) set(abi::kEnvAnnex, options.annex);
  return entries;
}

}  // namespace readshim
