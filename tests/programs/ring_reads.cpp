// ring_reads WAY: reads "data" through an io_uring, and prints the sum of the results. Exits 77 if the kernel
// lacks that way.
#include <linux/io_uring.h>
#include <sys/uio.h>

#include <atomic>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "tests/programs/observe.h"

static std::string_view way;
static io_uring_params layout;
static int ring = -1;
static unsigned enter_flags = IORING_ENTER_GETEVENTS;
static char* queues;
static char* requests;
static unsigned unpublished = 0;
static char buffer[8192];

static long require(long result) {
  if (result == -1) _exit(77);
  return result;
}

static unsigned& word(unsigned offset) { return *reinterpret_cast<unsigned*>(queues + offset); }

static char* map_part(int fd, size_t length, off_t offset) {
  const int flags = MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0);
  return static_cast<char*>(mmap(nullptr, length, PROT_READ | PROT_WRITE, flags, fd, offset));
}

static void set_up() {
  constexpr unsigned kWide = 3U << 10, kOwnMemory = 1U << 14, kNoArray = 1U << 16;
  layout.flags = way == "wide"                 ? kWide
                 : way.ends_with("own-memory") ? kOwnMemory
                 : way == "no-array"           ? kNoArray
                                               : 0;
  if (way.ends_with("own-memory")) {
    queues = map_part(-1, 4096, 0);
    requests = map_part(-1, 4096, 0);
    memcpy(reinterpret_cast<char*>(&layout.cq_off) + 32, static_cast<void*>(&queues), 8);
    memcpy(reinterpret_cast<char*>(&layout.sq_off) + 32, static_cast<void*>(&requests), 8);
  }
  ring = static_cast<int>(require(syscall(SYS_io_uring_setup, 8, &layout)));
  if (queues == nullptr) {
    queues = map_part(ring, 4096, IORING_OFF_SQ_RING);
    requests = map_part(ring, 1024, IORING_OFF_SQES);
  }
  if (way == "copied") ring = dup(ring);
  if (way != "registered-ring") return;
  io_uring_rsrc_update update{~0U, 0, static_cast<unsigned>(ring)};
  require(syscall(SYS_io_uring_register, ring, 20, &update, 1));
  close(ring);
  ring = static_cast<int>(update.offset);
  enter_flags |= 1U << 4;
}

static io_uring_sqe& add(uint8_t operation, int fd, const void* address, unsigned length, uint64_t offset) {
  const unsigned position = word(layout.sq_off.tail) + unpublished++;
  // Backwards, so that the array is needed to find it.
  const unsigned index = way == "no-array" ? position % 8 : 7 - position % 8;
  if (way != "no-array") word(layout.sq_off.array + position % 8 * 4) = index;
  auto& request = *reinterpret_cast<io_uring_sqe*>(requests + size_t{index} * (way == "wide" ? 128 : 64));
  memset(&request, 0, sizeof request);
  request.opcode = operation;
  request.flags = way.ends_with("files") && fd == 1 ? IOSQE_FIXED_FILE : 0;
  request.fd = fd;
  request.addr = reinterpret_cast<uint64_t>(address);
  request.len = length;
  request.off = offset;
  request.user_data = way == "unnamed" ? 0 : position;
  return request;
}

static unsigned load(unsigned offset) { return __atomic_load_n(&word(offset), __ATOMIC_ACQUIRE); }

static void publish() {
  __atomic_fetch_add(&word(layout.sq_off.tail), std::exchange(unpublished, 0), __ATOMIC_RELEASE);
}

static long enter(unsigned count, unsigned results) {
  return require(syscall(SYS_io_uring_enter, ring, count, results, enter_flags, nullptr, 0));
}

// Returns the sum of the results that are not errors.
static long take_results(unsigned count) {
  long sum = 0;
  for (unsigned& head = word(layout.cq_off.head); count-- > 0; ++head) {
    const auto result =
        static_cast<int>(word(layout.cq_off.cqes + head % 16 * (way == "wide" ? 32 : 16) + 8));
    sum += result > 0 ? result : 0;
  }
  return sum;
}

static long submit(unsigned count) {
  publish();
  enter(count, count);
  return take_results(count);
}

// Puts the file in slot 1, where another was before.
static void register_file(int fd) {
  const int first[] = {-1, open("other", O_RDWR | O_CREAT, 0644)};
  require(syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES, first, 2));
  const io_uring_files_update update{1, 0, reinterpret_cast<uint64_t>(&fd)};
  const bool by_call = way != "requested-files" && way != "opened-files";
  if (by_call) syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES_UPDATE, &update, 1);
  if (way == "requested-files") add(IORING_OP_FILES_UPDATE, -1, &fd, 1, 1);
  if (way == "opened-files") {
    const unsigned slot_plus_one = 2;
    memcpy(reinterpret_cast<char*>(&add(IORING_OP_OPENAT, AT_FDCWD, "data", 0, 0)) + 44, &slot_plus_one, 4);
  }
  if (!by_call) submit(1);
  if (way != "position-files") close(fd);
}

static long read_a_round(int fd, uint64_t round) {
  const iovec pieces[] = {{buffer, 100}, {buffer + 100, 200}};
  add(IORING_OP_READ, fd, buffer, 4096, round * 8192);
  add(IORING_OP_NOP, -1, nullptr, 0, 0);
  add(IORING_OP_READV, fd, pieces, 2, round * 8192 + 4096);
  add(IORING_OP_READ, fd, buffer, 4096, kSize - 10);
  // Only its real result shows that this reads nothing.
  add(way == "unnamed" ? IORING_OP_NOP : IORING_OP_READ, fd, nullptr, 4096, 0);
  return submit(5);
}

// The parent makes every third round, and a new child each of the others.
static long read_in_rounds(int fd) {
  auto& total = *reinterpret_cast<long*>(map_part(-1, 4096, 0));
  for (uint64_t round = 0; round < 20; ++round) {
    const auto work = [&] { total += read_a_round(fd, round); };
    if (way.starts_with("inherited") && round % 3 != 1) {
      in_child(work);
    } else {
      work();
    }
  }
  return total;
}

// This thread queues 1,000 reads, while others submit whatever is there.
static long read_while_others_submit(int fd, size_t submitters) {
  constexpr unsigned kReads = 1000;
  std::atomic<bool> is_done = false;
  std::vector<std::thread> threads(submitters);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      while (!is_done) enter(8, 0);
    });
  }
  long total = 0;
  for (unsigned queued = 0, ended = 0; ended < kReads; usleep(20)) {
    if (queued < kReads && queued - ended < 8 && queued - load(layout.sq_off.head) < 8) {
      add(IORING_OP_READ, fd, buffer, 1000, uint64_t{1000} * queued++);
      publish();
    }
    const unsigned results = load(layout.cq_off.tail) - ended;
    total += take_results(results);
    ended += results;
  }
  is_done = true;
  for (std::thread& thread : threads) thread.join();
  return total;
}

// A call that asks for more than the queue has returns without a wait, and with its registers as they were.
static long ask_for_too_much(int fd) {
  add(IORING_OP_READ, fd, buffer, 1000, 0);
  publish();
#ifdef __x86_64__
  long taken = SYS_io_uring_enter;
  long count = 8;
  register long flags asm("r10") = IORING_ENTER_GETEVENTS;
  register long mask asm("r8") = 0;
  asm volatile("syscall"
               : "+a"(taken), "+S"(count), "+r"(flags)
               : "D"(long{ring}), "d"(8L), "r"(mask)
               : "rcx", "r11", "memory");
  if (count != 8 || flags != IORING_ENTER_GETEVENTS) _exit(1);
#else
  const long taken = enter(8, 8);
#endif
  if (taken != 1) _exit(1);
  enter(0, 1);
  return take_results(1);
}

// `named` is how requests name the file that `fd` leads to.
static long read_at_position(int fd, int named) {
  constexpr uint64_t kAtPosition = UINT64_MAX;
  const auto queue = [&](unsigned length) -> io_uring_sqe& {
    return add(IORING_OP_READ, named, buffer, length, kAtPosition);
  };
  queue(100);
  long total = submit(1);
  total += read(fd, buffer, 50);
  queue(200).flags |= IOSQE_IO_LINK;
  queue(300);
  total += submit(2);
  lseek(fd, kSize - 10, SEEK_SET);
  queue(400);
  total += submit(1);

  // This one waits for a pipe, and so begins only after the position has moved from where it was queued.
  int ends[2];
  pipe(ends);
  add(IORING_OP_READ, ends[0], buffer, 1, 0).flags |= IOSQE_IO_LINK;
  queue(500);
  publish();
  enter(2, 0);
  lseek(fd, 5000, SEEK_SET);
  write(ends[1], "!", 1);
  enter(0, 2);
  return total + take_results(2) - 1;
}

static long read_by_way(int fd) {
  const int named = way.ends_with("files") ? 1 : fd;
  if (way == "raced") return read_while_others_submit(fd, 1);
  if (way == "crowded") return read_while_others_submit(fd, 3);
  if (way == "too-much") return ask_for_too_much(fd);
  return way.starts_with("position") ? read_at_position(fd, named) : read_in_rounds(named);
}

int main(int argc, char** argv) {
  way = argc > 1 ? argv[1] : "";
  const int fd = open_data();
  const auto work = [&] {
    set_up();
    if (way.ends_with("files")) register_file(fd);
    printf("%ld\n", read_by_way(fd));
  };
  if (way != "own-table") return work(), 0;
  // The first thread gets another ring under the same number.
  std::atomic<int> step = 0;
  std::thread second([&] {
    unshare(CLONE_FILES);
    for (step = 1; step != 2;) usleep(100);
    work();
  });
  while (step != 1) usleep(100);
  io_uring_params other{};
  syscall(SYS_io_uring_setup, 8, &other);
  step = 2;
  second.join();
}
