#include "analyzer/replay/player.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <barrier>
#include <sstream>
#include <thread>

#include "analyzer/base/error.h"
#include "analyzer/base/machine.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/units.h"
#include "analyzer/replay/worker.h"
#include "analyzer/run/process/keeper.h"

namespace readshim {
namespace {

constexpr std::string_view kTimeLabel = "seconds in reads, and untimed usage: ";

// A part of the script. It is reached through libc's own functions, past the shim, so that it is not taken
// for one of the program's files.
class ScriptPart {
 public:
  ScriptPart(const char* path, uint64_t offset, uint64_t length)
      : slack_(offset % page_size()), length_(slack_ + length) {
    static const int kFd = own("__open64_nocancel", open)(path, O_RDONLY);
    base_ = own("__mmap", mmap)(nullptr, length_, PROT_READ, MAP_SHARED | MAP_POPULATE, kFd,
                                static_cast<off_t>(offset - slack_));
    require(base_ != MAP_FAILED, "map", path);
  }
  ~ScriptPart() { own("__munmap", munmap)(base_, length_); }
  ScriptPart(const ScriptPart&) = delete;
  ScriptPart& operator=(const ScriptPart&) = delete;

  template <class Item>
  const Item* at(uint64_t offset) const {
    return reinterpret_cast<const Item*>(static_cast<const char*>(base_) + slack_ + offset);
  }

 private:
  // The shim stands in for libc's public names however they are looked up, so these are its private ones.
  template <class Function>
  static Function* own(const char* name, Function* /*type*/) {
    static void* const kLibc = dlopen(LIBC_SO, RTLD_LAZY);
    return reinterpret_cast<Function*>(dlsym(kLibc, name));
  }

  uint64_t slack_;
  uint64_t length_;
  void* base_;
};

Usage own_usage() {
  rusage now{};
  getrusage(RUSAGE_SELF, &now);
  return usage_of(now);
}

// Returns what they cost.
Usage take_untimed(std::span<const Step> steps, std::deque<Slot>& slots, const Manner& manner) {
  if (steps.empty()) return {};
  const Usage before = own_usage();
  for (const Step step : steps) {
    Slot& slot = slots[step.slot];
    if (step.action == Step::madvise) slot.advise_once_open(step);
    if (step.action == Step::warm && manner.warms) slot.warm(step);
    if (step.action == Step::close) slot.close();
  }
  return usage_between(before, own_usage());
}

}  // namespace

void play_script(const std::string& path, const Manner& manner) {
  raise_descriptor_limit();
  struct stat status {};
  require(stat(path.c_str(), &status) == 0, "open", path.c_str());
  const ScriptHead head = *ScriptPart(path.c_str(), 0, sizeof head).at<ScriptHead>(0);
  const ScriptPart paths(path.c_str(), sizeof head, head.path_bytes);
  std::deque<Slot> slots;
  std::deque<Worker> workers;
  while (workers.size() < std::max(head.workers, 1U)) workers.emplace_back(manner, head.depth);
  std::vector<std::span<const Step>> shares(workers.size());
  std::barrier<> barrier(static_cast<ptrdiff_t>(workers.size()));
  bool is_over = false;
  std::vector<std::thread> threads;
  for (size_t i = 1; i < workers.size(); ++i) {
    threads.emplace_back([&, i] {
      for (; barrier.arrive_and_wait(), !is_over; barrier.arrive_and_wait()) workers[i].run(shares[i], slots);
    });
  }
  double seconds = 0;
  Usage untimed;
  for (uint64_t at = sizeof head + head.path_bytes; at < static_cast<uint64_t>(status.st_size);) {
    const BatchHead batch = *ScriptPart(path.c_str(), at, sizeof batch).at<BatchHead>(0);
    const ScriptPart part(path.c_str(), at, batch.bytes);
    for (const Opening opening : std::span(part.at<Opening>(sizeof batch), batch.openings)) {
      while (slots.size() <= opening.slot) slots.emplace_back();
      slots[opening.slot].prepare(paths.at<char>(opening.path), opening, manner);
    }
    const Step* steps = part.at<Step>(sizeof batch + batch.openings * sizeof(Opening));
    add_usage(untimed, take_untimed({steps, batch.untimed_steps}, slots, manner));
    steps += batch.untimed_steps;
    for (size_t i = 0; i < workers.size(); steps += batch.steps[i++]) shares[i] = {steps, batch.steps[i]};
    const Stopwatch watch;
    barrier.arrive_and_wait();
    workers[0].run(shares[0], slots);
    barrier.arrive_and_wait();
    seconds += watch.seconds();
    at += batch.bytes;
  }
  is_over = true;
  barrier.arrive_and_wait();
  for (std::thread& thread : threads) thread.join();
  uint64_t sum = 0;
  for (const Worker& worker : workers) sum += worker.sum();
  fmt::print("{}\n", sum);
  fmt::print(stderr, "{}{:.9f} {:.6f} {:.6f} {}\n", kTimeLabel, seconds, untimed.user_seconds,
             untimed.system_seconds, untimed.minor_faults);
}

std::optional<Usage> usage_of_reads(Usage usage, const std::string& printed) {
  const size_t at = printed.rfind(kTimeLabel);
  if (at == std::string::npos) return std::nullopt;
  std::istringstream numbers(printed.substr(at + kTimeLabel.size()));
  Usage untimed;
  if (!(numbers >> usage.wall_seconds >> untimed.user_seconds >> untimed.system_seconds >>
        untimed.minor_faults))
    return std::nullopt;
  return usage_between(untimed, usage);
}

}  // namespace readshim
