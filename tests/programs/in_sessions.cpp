// in_sessions LIBRARIES FOLDER POLICY COMMAND...: runs a command on standby, and is its controller. It
// switches among the policy's rules as fast as it can, and every few milliseconds lets the session lapse or
// starts another. Leaves the bytes that were read in sessions, those that were rewritten, and the number of
// sessions, in "../sessions".
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <random>
#include <string>

#include "shim/abi/doorbell.h"
#include "shim/abi/switchboard.h"
#include "tests/programs/observe.h"

using readshim::abi::Doorbell;
using readshim::abi::Switchboard;

static char* map_doorbell_of(pid_t pid) {
  constexpr size_t kSize = Doorbell::kSwitchboardOffset + sizeof(Switchboard);
  for (const auto& entry : std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/fd")) {
    if (!read_symlink(entry).filename().string().starts_with('#')) continue;
    const int fd = open(entry.path().c_str(), O_RDWR);
    if (posix_fallocate(fd, 0, kSize) == 0)
      return static_cast<char*>(mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
  }
  _exit(77);
}

int main(int /*argc*/, char** argv) {
  const pid_t child = fork();
  if (child == 0) {
    setenv("LD_PRELOAD", argv[1], 1);
    setenv("READSHIM_STANDBY", "1", 1);
    setenv("STOP_AT_START", "1", 1);
    _exit(execvp(argv[4], argv + 4));
  }
  int status = 0;
  waitpid(child, &status, WUNTRACED);
  char* memory = map_doorbell_of(child);
  auto& bell = *reinterpret_cast<Doorbell*>(memory);
  auto& board = *reinterpret_cast<Switchboard*>(memory + Doorbell::kSwitchboardOffset);
  const std::string policy = argv[3];
  const auto rules = static_cast<uint64_t>(std::ranges::count(policy, ';') + 1);
  bell.request.max_trace = 1 << 20;
  std::filesystem::canonical(argv[2]).string().copy(bell.request.folder.data(),
                                                    bell.request.folder.size() - 1);
  policy.copy(bell.request.policy.data(), bell.request.policy.size() - 1);
  std::mt19937_64 random(strlen(argv[4]));
  uint64_t sessions = 0;
  bool lets_lapse = false;
  const auto step = [&](bool starts_session) {
    const auto now = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch());
    board.order = uint64_t{1} << random() % rules | (random() & Switchboard::kLogReads);
    board.lease_ns = lets_lapse ? 0 : now.count() + Switchboard::kLeaseNs;
    if (!starts_session) return;
    sessions += bell.answered_serial == bell.serial && bell.answer == Doorbell::Answer::joined ? 1 : 0;
    bell.serial = ++board.serial;
  };
  step(true);
  kill(child, SIGCONT);
  for (; waitpid(child, &status, WNOHANG) == 0; usleep(10)) {
    const bool is_due = random() % 64 == 0;
    if (is_due) lets_lapse = !lets_lapse && random() % 3 == 0;
    step(is_due && !lets_lapse);
  }
  step(true);
  uint64_t bytes = 0;
  uint64_t rewritten = 0;
  for (const Switchboard::Counter& counter : board.counters) {
    bytes += counter.bytes;
    rewritten += counter.rewritten_bytes;
  }
  dprintf(open("../sessions", O_WRONLY | O_CREAT | O_TRUNC, 0644), "[%lu, %lu, %lu]\n", bytes, rewritten,
          sessions);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
