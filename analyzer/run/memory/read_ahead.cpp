#include "analyzer/run/memory/read_ahead.h"

#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "analyzer/base/error.h"
#include "analyzer/base/storage.h"
#include "analyzer/base/units.h"

namespace readshim {
namespace {

[[noreturn]] void fail_to_change(const std::string& file) {
  fail("cannot change the read-ahead: {}: {}; it needs root, and a writable /sys and /run", printable(file),
       describe_errno());
}

// Named after the setting, whose whole path may be too long for a name.
std::string note_for(std::string setting) {
  constexpr size_t kMostKept = 100;
  std::ranges::replace(setting, '/', '-');
  return "/run/readshim-" + setting.substr(excess(setting.size(), kMostKept));
}

}  // namespace

std::string read_ahead_setting_of(const std::string& path) {
  const Storage storage = storage_of(path).value_or(Storage{});
  if (storage.read_ahead_setting.empty())
    fail(
        "cannot change the read-ahead of {}, since its file system ({}) has no such setting; use files on a "
        "disk",
        printable(path), printable(storage.file_system));
  return storage.read_ahead_setting;
}

void require_right_to_read_ahead() {
  if (geteuid() != 0)
    fail(
        "the read-ahead is a setting of the whole device, and only root can change it; run readshim as root, "
        "and the command with --user");
}

void ReadAhead::set(const std::set<std::string>& settings, std::optional<uint64_t> bytes) {
  for (const std::string& setting : bytes ? settings : std::set<std::string>()) {
    const auto [entry, is_new] = guarded_.try_emplace(setting, setting);
    if (is_new)
      say_(fmt::format("changing {} for all that use this device; it goes back to {} afterwards",
                       printable(setting), entry->second.old_kib()));
  }
  for (const auto& [setting, guarded] : guarded_) {
    if (!guarded.set(bytes ? *bytes / units::kKiB : guarded.old_kib())) fail_to_change(setting);
  }
}

ReadAhead::Guarded::Guarded(const std::string& setting)
    : setting_(setting), value_(setting, O_WRONLY), note_(note_for(setting), O_RDWR | O_CREAT | O_NOFOLLOW) {
  if (!value_) fail_to_change(setting);
  if (!note_) fail_to_change(note_for(setting));
  if (flock(note_.fd(), LOCK_EX | LOCK_NB) != 0)
    fail("another readshim is changing {}; wait until it has ended", printable(setting));
  const auto now = read_number(setting);
  if (!now) fail_to_change(setting);
  const bool was_left_changed = read_number(note_for(setting), "set ") == now;
  old_kib_ = was_left_changed ? read_number(note_for(setting), "old ").value_or(*now) : *now;
  start_guardian();
}

void ReadAhead::Guarded::start_guardian() {
  File read_end;
  lifeline_ = make_pipe(read_end);
  File started;
  File starting = make_pipe(started);
  const std::string old = std::to_string(old_kib_);
  guardian_ = fork();
  if (guardian_ < 0) fail("cannot start a process: {}; check ulimit -u and free memory", describe_errno());
  if (guardian_ == 0) {
    setsid();
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) std::signal(signal, SIG_IGN);
    // The note is its stderr, so that it keeps the lock and can void the note.
    std::array streams{read_end.fd(), value_.fd(), note_.fd()};
    for (int& fd : streams) fd = fcntl(fd, F_DUPFD_CLOEXEC, streams.size());
    for (size_t i = 0; i < streams.size(); ++i) dup2(streams[i], static_cast<int>(i));
    execle("/bin/sh", "sh", "-c", R"(read -r line; echo "$0" && echo none >&2)", old.c_str(), nullptr,
           std::array<char*, 1>{}.data());
    starting.write_all("!");
    _exit(kOwnFailure);
  }
  starting = File();
  if (char failed = 0; read(started.fd(), &failed, 1) == 0) return;
  waitpid(guardian_, nullptr, 0);
  fail("the read-ahead is not changed without /bin/sh, which puts it back after a crash; install a shell");
}

bool ReadAhead::Guarded::set(uint64_t kib) const {
  // Of one length, so that each note covers the last.
  const std::string note = fmt::format("old {:20}\nset {:20}\n", old_kib_, kib);
  const auto put = [](const File& file, const std::string& text) {
    return pwrite(file.fd(), text.data(), text.size(), 0) > 0;
  };
  // The note must tell of our value for as long as the device has it.
  if (kib != old_kib_ && !put(note_, note)) return false;
  return (read_number(setting_) == kib || put(value_, std::to_string(kib))) && put(note_, note);
}

ReadAhead::Guarded::~Guarded() {
  if (!set(old_kib_))
    fputs(fmt::format("readshim: cannot put {} back to {}: {}\n", printable(setting_), old_kib_,
                      describe_errno())
              .c_str(),
          stderr);
  kill(guardian_, SIGKILL);
  waitpid(guardian_, nullptr, 0);
}

}  // namespace readshim
