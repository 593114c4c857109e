#include "analyzer/replay/player.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <deque>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "analyzer/base/error.h"
#include "analyzer/base/machine.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/text.h"
#include "analyzer/replay/script.h"
#include "shim/abi/policy.h"

namespace readshim {
namespace {

constexpr std::string_view kTimeLabel = "seconds in reads: ";

// Ends the process at once, since other workers are running.
void require(bool condition, const char* action, const char* path) {
  if (condition) return;
  fmt::print(stderr, "cannot {} '{}': {}\n", action, printable(path), describe_errno());
  _exit(1);
}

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

// A byte of each cache line, as a program would use what it has read.
uint64_t use_bytes(const unsigned char* bytes, uint64_t length) {
  uint64_t sum = length;
  for (uint64_t at = 0; at < length; at += 64) sum += bytes[at];
  return sum;
}

class Slot {
 public:
  void prepare(const char* path, Opening opening, bool maps) {
    path_ = path;
    opening_ = opening;
    maps_ = maps;
  }

  uint64_t take(Step step, unsigned char* buffer) {
    if (step.action == Step::close) {
      close_file();
      return 0;
    }
    if (fd_.load(std::memory_order_acquire) < 0) [[unlikely]]
      open_file();
    const int fd = fd_.load(std::memory_order_relaxed);
    if (step.action != Step::read) {
      advise(fd, static_cast<int>(step.action - Step::advise), step.offset, step.length);
      return 0;
    }
    if (mapping_ != nullptr) {
      const uint64_t offset = std::min(step.offset, size_);
      return use_bytes(mapping_ + offset, std::min<uint64_t>(step.length, size_ - offset));
    }
    const ssize_t got = pread(fd, buffer, step.length, static_cast<off_t>(step.offset));
    require(got >= 0, "read", path_);
    return use_bytes(buffer, static_cast<uint64_t>(got));
  }

 private:
  void open_file() {
    const std::lock_guard lock(opening_lock_);
    if (fd_ >= 0) return;
    // It was an ordinary file a moment ago. If it no longer is, the open must not wait, and nothing is read.
    const int fd =
        open(path_, O_RDONLY | O_NONBLOCK | O_NOCTTY | (opening_.is_direct != 0 && !maps_ ? O_DIRECT : 0));
    struct stat status {};
    require(fd >= 0 && fstat(fd, &status) == 0, "open", path_);
    errno = EINVAL;
    require(S_ISREG(status.st_mode) || S_ISBLK(status.st_mode), "replay", path_);
    size_ = static_cast<uint64_t>(S_ISBLK(status.st_mode) ? lseek(fd, 0, SEEK_END) : status.st_size);
    if (maps_ && size_ >= abi::Rule{}.min_size) {
      void* mapping = mmap(nullptr, size_, PROT_READ, MAP_SHARED, fd, 0);
      require(mapping != MAP_FAILED, "map", path_);
      mapping_ = static_cast<unsigned char*>(mapping);
    }
    if (opening_.advice != POSIX_FADV_NORMAL) advise(fd, opening_.advice, 0, 0);
    fd_.store(fd, std::memory_order_release);
  }

  void advise(int fd, int advice, uint64_t offset, uint64_t length) const {
    // The hints for a pattern have the same numbers in both calls.
    if (mapping_ != nullptr && advice <= POSIX_FADV_SEQUENTIAL) madvise(mapping_, size_, advice);
    // A page cannot leave the cache while it is mapped.
    if (const uint64_t first = offset / page_size() * page_size();
        mapping_ != nullptr && advice == POSIX_FADV_DONTNEED && first < size_)
      madvise(mapping_ + first, (length != 0 ? std::min(offset + length, size_) : size_) - first,
              MADV_DONTNEED);
    posix_fadvise(fd, static_cast<off_t>(offset), static_cast<off_t>(length), advice);
  }

  void close_file() {
    if (mapping_ != nullptr) munmap(mapping_, size_);
    mapping_ = nullptr;
    close(fd_.exchange(-1));
  }

  std::atomic<int> fd_ = -1;
  bool maps_ = false;
  unsigned char* mapping_ = nullptr;
  uint64_t size_ = 0;
  const char* path_ = nullptr;
  Opening opening_;
  std::mutex opening_lock_;
};

struct alignas(64) Worker {
  // Aligned for O_DIRECT, and takes memory only as far as it is used.
  void* buffer =
      mmap(nullptr, kLongestStep, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  std::span<const Step> steps;
  uint64_t sum = 0;

  void run(std::deque<Slot>& slots) {
    for (const Step step : steps) sum += slots[step.slot].take(step, static_cast<unsigned char*>(buffer));
  }
};

}  // namespace

void play_script(const std::string& path, bool is_zero_copy) {
  raise_descriptor_limit();
  struct stat status {};
  require(stat(path.c_str(), &status) == 0, "open", path.c_str());
  const ScriptHead head = *ScriptPart(path.c_str(), 0, sizeof head).at<ScriptHead>(0);
  const ScriptPart paths(path.c_str(), sizeof head, head.path_bytes);
  std::deque<Slot> slots;
  std::vector<Worker> workers(head.workers);
  std::barrier<> barrier(static_cast<ptrdiff_t>(workers.size()));
  bool is_over = false;
  std::vector<std::thread> threads;
  for (Worker& worker : std::span(workers).subspan(1)) {
    threads.emplace_back([&, own = &worker] {
      for (; barrier.arrive_and_wait(), !is_over; barrier.arrive_and_wait()) own->run(slots);
    });
  }
  double seconds = 0;
  for (uint64_t at = sizeof head + head.path_bytes; at < static_cast<uint64_t>(status.st_size);) {
    const BatchHead batch = *ScriptPart(path.c_str(), at, sizeof batch).at<BatchHead>(0);
    const ScriptPart part(path.c_str(), at, batch.bytes);
    for (const Opening opening : std::span(part.at<Opening>(sizeof batch), batch.openings)) {
      while (slots.size() <= opening.slot) slots.emplace_back();
      slots[opening.slot].prepare(paths.at<char>(opening.path), opening, is_zero_copy);
    }
    const Step* steps = part.at<Step>(sizeof batch + batch.openings * sizeof(Opening));
    for (size_t i = 0; i < workers.size(); steps += batch.steps[i++])
      workers[i].steps = {steps, batch.steps[i]};
    const Stopwatch watch;
    barrier.arrive_and_wait();
    workers[0].run(slots);
    barrier.arrive_and_wait();
    seconds += watch.seconds();
    at += batch.bytes;
  }
  is_over = true;
  barrier.arrive_and_wait();
  for (std::thread& thread : threads) thread.join();
  uint64_t sum = 0;
  for (const Worker& worker : workers) sum += worker.sum;
  fmt::print("{}\n", sum);
  fmt::print(stderr, "{}{:.9f}\n", kTimeLabel, seconds);
}

std::optional<double> seconds_played(const std::string& printed) {
  const size_t at = printed.rfind(kTimeLabel);
  return at != std::string::npos ? std::optional(std::strtod(&printed[at + kTimeLabel.size()], nullptr))
                                 : std::nullopt;
}

}  // namespace readshim
