#include "analyzer/run/process/preload.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "analyzer/base/error.h"
#include "analyzer/base/file.h"
#include "analyzer/base/optional_calls.h"
#include "analyzer/base/text.h"
#include "analyzer/trace/program_kind.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPreload = "LD_PRELOAD=";

// A folder that all can read and only we can write. What is put there stays, since a daemon's children and a
// printed LD_PRELOAD line need it.
bool make_public_folder(const fs::path& folder) {
  struct stat status {};
  mkdir(folder.c_str(), 0755);
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 && chmod(folder.c_str(), 0755) == 0;
}

std::string copy_for(const User& user, const std::string& library) {
  const std::string content = read_text(library, SIZE_MAX).value_or("");
  for (const char* parent : {"/tmp", "/var/tmp"}) {
    const std::string folder = fmt::format("{}/readshim-{}", parent, geteuid());
    std::string copy = fmt::format("{}/libreadshim-{:x}.so", folder, std::hash<std::string>()(content));
    if (!make_public_folder(folder)) continue;
    if (access(copy.c_str(), F_OK) != 0) {
      const std::string part = fmt::format("{}.{}", copy, getpid());
      const File file(part, O_WRONLY | O_CREAT | O_TRUNC);
      if (!file.write_all(content) || fchmod(file.fd(), 0755) != 0 || rename(part.c_str(), copy.c_str()) != 0)
        unlink(part.c_str());
    }
    // The right to execute it is refused where the mount would not let it be loaded.
    if (user.may_access(copy, R_OK | X_OK)) return copy;
  }
  fail("{} can load neither '{}' nor a copy of it under /tmp or /var/tmp; run make install",
       printable(user.name), printable(library));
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

std::string library_path(const std::optional<User>& user) {
  std::error_code error;
  const fs::path folder = fs::read_symlink("/proc/self/exe", error).parent_path();
  for (const fs::path& candidate : {folder / "libreadshim.so", folder.parent_path() / "lib/libreadshim.so"}) {
    if (access(candidate.c_str(), R_OK) != 0) continue;
    if (user && !user->may_access(candidate, R_OK)) return copy_for(*user, candidate);
    return candidate.string().find_first_of(" :$") == std::string::npos ? candidate.string()
                                                                        : link_to(candidate);
  }
  fail("libreadshim.so is neither in '{}' nor in ../lib from there; run make, or install again",
       printable(folder.string()));
}

std::vector<std::string> plain_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name = std::string_view(*entry).substr(0, std::string_view(*entry).find('='));
    if (std::ranges::find(abi::kVariables, name) == abi::kVariables.end()) entries.emplace_back(*entry);
  }
  return entries;
}

std::vector<std::string> shim_environment(const ShimOptions& options, const std::string& program,
                                          const std::optional<User>& user) {
  std::vector<std::string> entries = plain_environment();
  // The 32-bit loader would complain on the program's stderr.
  if (inspect_program(program).kind == ProgramKind::other_machine) return entries;
  const char* others = getenv("LD_PRELOAD");
  std::erase_if(entries, [](const std::string& entry) { return entry.starts_with(kPreload); });
  const bool has_others = others != nullptr && *others != '\0';
  entries.push_back(
      fmt::format("{}{}{}{}", kPreload, library_path(user), has_others ? ":" : "", has_others ? others : ""));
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
  if (options.log == abi::LogMode::off) return entries;
  set(abi::kEnvTrace, options.trace_folder);
  set(abi::kEnvTouch, abi::kTouchModeNames[static_cast<size_t>(options.touch)]);
  set(abi::kEnvMaxTrace, options.max_trace);
  if (options.stacks) set(abi::kEnvStacks, 1);
  if (!options.may_evict) set(abi::kEnvKeepCache, 1);
  if (options.switchboard) set(abi::kEnvLive, *options.switchboard);
  if (options.evicted_files) set(abi::kEnvEvict, *options.evicted_files);
  return entries;
}

}  // namespace readshim
