// paired_runs ROUNDS [NAME=VALUE...] FIRST... --vs [NAME=VALUE...] SECOND...
// Runs two commands in alternating order. Prints the median ratio of their times, and the first one's peak
// memory in MiB.
#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace {

// `words` ends in a null pointer.
double seconds_to_run(char** words, long& peak_kib) {
  std::vector<char*> environment;
  for (; strchr(*words, '=') != nullptr; ++words) environment.push_back(*words);
  for (char** entry = environ; *entry != nullptr; ++entry) environment.push_back(*entry);
  environment.push_back(nullptr);
  posix_spawn_file_actions_t quiet;
  posix_spawn_file_actions_init(&quiet);
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&quiet, fd, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  int status = 0;
  rusage usage{};
  const auto start = std::chrono::steady_clock::now();
  if (posix_spawnp(&child, *words, &quiet, nullptr, words, environment.data()) != 0 ||
      wait4(child, &status, 0, &usage) < 0 || status != 0) {
    (void)fprintf(stderr, "paired_runs: %s failed\n", *words);
    exit(1);
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  posix_spawn_file_actions_destroy(&quiet);
  peak_kib = std::max(peak_kib, usage.ru_maxrss);
  return taken.count();
}

}  // namespace

int main(int argc, char** argv) {
  char** separator =
      std::find_if(argv, argv + argc, [](const char* word) { return strcmp(word, "--vs") == 0; });
  if (separator < argv + 3 || separator >= argv + argc - 1) return 2;
  *separator = nullptr;
  long peak_kib = 0;
  long ignored = 0;
  std::vector<double> ratios;
  for (long round = 0; round < std::max(1L, strtol(argv[1], nullptr, 10)); ++round) {
    const double before = round % 2 == 0 ? seconds_to_run(separator + 1, ignored) : 0;
    const double first = seconds_to_run(argv + 2, peak_kib);
    ratios.push_back(first / (round % 2 == 0 ? before : seconds_to_run(separator + 1, ignored)));
  }
  std::ranges::sort(ratios);
  printf("%.3f %ld\n", ratios[ratios.size() / 2], peak_kib / 1024);
}
