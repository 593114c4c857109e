// differential SEED OPERATIONS: a random sequence of file operations, with a running digest of all that
// they return. A third argument prints every operation, to find the first that differs. With LONG_RUNS in
// the environment, it often reads far enough in sequence for reads to be put in flight.
//
// Some calls are made inline or taken straight from libc, unless LIBC_ONLY is in the environment. Some
// changes are made by a second process, unless STABLE is.
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>

#include <array>
#include <atomic>
#include <random>

#include "tests/programs/inline.h"

namespace {

constexpr std::array kNames{"data", "data1", "data2"};
constexpr size_t kLongest = 70'000;

// Where the shim scans a program's code, one inline call anywhere in it would leave nothing to test.
template <class... Arguments>
long pass_by(long number, Arguments... arguments) {
#ifdef __x86_64__
  return inline_call(number, arguments...);
#else
  return syscall(number, arguments...);
#endif
}

// A process that shares no descriptor with the walk, and changes a file when it is asked to.
class Writer {
 public:
  struct Change {
    size_t file;
    off_t offset;
    size_t length;  // 0 to cut the file there
    int byte;
  };

  Writer() {
    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends_.data());
    const bool is_child = fork() == 0;
    close(ends_[is_child ? 0 : 1]);
    if (!is_child) return;
    for (Change change{}; recv(ends_[1], &change, sizeof change, 0) == sizeof change;) {
      static char bytes[kLongest];
      memset(bytes, change.byte, change.length);
      const int fd = open(kNames[change.file], O_WRONLY);
      const long result =
          change.length > 0 ? pwrite(fd, bytes, change.length, change.offset) : ftruncate(fd, change.offset);
      close(fd);
      send(ends_[1], &result, sizeof result, 0);
    }
    _exit(0);
  }

  // Returns once the change has been made.
  long make(const Change& change) const {
    long result = -1;
    send(ends_[0], &change, sizeof change, 0);
    recv(ends_[0], &result, sizeof result, 0);
    return result;
  }

 private:
  std::array<int, 2> ends_{};
};

class Walk {
 public:
  Walk(unsigned seed, bool verbose, const Writer& writer)
      : random_(seed), writer_(writer), verbose_(verbose) {
    descriptors_.fill(-1);
  }

  void step() {
    // Runs of calls on one descriptor, so that read-ahead gets going.
    if (below(4) == 0) slot_ = below(descriptors_.size());
    const size_t dice = below(1000);
    errno = 0;
    if (has_long_runs_ && dice < 40) {
      read_a_long_run();
    } else if (dice < 520 || (dice < 600 && (dice < 585 ? is_libc_only_ : is_stable_))) {
      read_somehow();
    } else if (dice < 585) {
      pass_the_wrappers_by();
    } else if (dice < 600) {
      note("other's write", writer_.make({below(kNames.size()), offset(), below(8) == 0 ? 0 : length(),
                                          static_cast<int>(below(256))}));
    } else if (dice < 720) {
      use_stream();
    } else if (dice < 820) {
      const std::array whences{SEEK_SET, SEEK_SET, SEEK_CUR, SEEK_END};
      const int whence = whences[below(whences.size())];
      note("lseek", lseek(fd(), offset() - (whence == SEEK_SET ? 0 : 150'000), whence));
    } else if (dice < 880) {
      change_file();
    } else if (dice < 990 || in_child_) {
      change_descriptors();
    } else if (dice < 996) {
      step_in_handler();
    } else if (dice < 998) {
      if (may_start_threads) read_in_threads();
    } else {
      fork_and_walk();
    }
  }

  // A process that has ever had a second thread takes other paths through the shim.
  bool may_start_threads = false;

  long digest() const { return static_cast<long>(digest_ >> 1); }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  int& fd() { return descriptors_[slot_]; }
  off_t offset() { return static_cast<off_t>(below(2) == 0 ? below(80) * 4096 : below(330'000)); }
  size_t length() {
    return std::array{below(100), below(5000), size_t{4096}, below(20) == 0 ? below(kLongest) : 1}[below(4)];
  }

  void note(const char* what, long result) {
    const int error = result < 0 ? errno : 0;
    digest_ = (digest_ + static_cast<uint64_t>(result)) * 1'000'003 + error;
    if (verbose_) show(what, result, error);
  }

  void note_read(const char* what, long result, const char* bytes) {
    note(what, result);
    if (result > 0) note("bytes", checksum(bytes, result));
  }

  void read_somehow() {
    char* into = buffer_ + (below(2) == 0 ? 0 : below(600));
    const size_t wanted = length();
    const std::array<iovec, 2> pieces{{{into, wanted / 3}, {into + wanted / 3, wanted - wanted / 3}}};
    const size_t way = below(40);
    if (way < 22) return note_read("read", read(fd(), into, wanted), into);
    if (way < 34) return note_read("pread", pread(fd(), into, wanted, offset()), into);
    if (way < 37) return note_read("readv", readv(fd(), pieces.data(), 2), into);
    if (way < 39) return note_read("preadv", preadv(fd(), pieces.data(), 2, offset()), into);
    note("sendfile", below(10) == 0 ? sendfile(sink_, fd(), nullptr, wanted) : 0);
  }

  void pass_the_wrappers_by() {
    static const auto libc_read = FROM_LIBC(read);
    static const auto libc_lseek = FROM_LIBC(lseek);
    static const auto libc_close = FROM_LIBC(close);
    const size_t wanted = length();
    const size_t way = below(16);
    if (way < 4) return note_read("inline read", pass_by(SYS_read, fd(), buffer_, wanted), buffer_);
    if (way < 8) return note_read("libc's read", libc_read(fd(), buffer_, wanted), buffer_);
    if (way < 10) return note("inline lseek", pass_by(SYS_lseek, fd(), offset(), SEEK_SET));
    if (way < 11) return note("libc's lseek", libc_lseek(fd(), 100, SEEK_CUR));
    memset(buffer_, static_cast<int>(below(256)), wanted);
    if (way < 12) return note("inline pwrite", pass_by(SYS_pwrite64, fd(), buffer_, wanted, offset()));
    if (fd() < 0) return;
    if (way < 13)
      return note("inline dup3", pass_by(SYS_dup3, descriptors_[below(descriptors_.size())], fd(), 0));
    note("unseen close", way < 15 ? pass_by(SYS_close, fd()) : libc_close(fd()));
    fd() = static_cast<int>(pass_by(SYS_openat, AT_FDCWD, kNames[below(kNames.size())], O_RDONLY));
    note("inline open", fd());
  }

  void read_a_long_run() {
    if (below(8) == 0) make_file(kNames[below(kNames.size())], 300'001);
    note("lseek", lseek(fd(), static_cast<off_t>(below(100'000)), SEEK_SET));
    const size_t wanted = 1 + below(6000);
    for (int i = 0; i < 20; ++i) note_read("read", read(fd(), buffer_, wanted), buffer_);
  }

  void use_stream() {
    FILE*& stream = streams_[below(streams_.size())];
    const size_t way = below(30);
    if (stream == nullptr) {
      stream = way < 10 ? fdopen(dup(fd()), "r") : fopen(kNames[below(kNames.size())], way < 15 ? "r+" : "r");
      if (stream == nullptr) close_lost_copies();
    } else if (way == 0) {
      note("fclose", fclose(stream));
      stream = nullptr;
    } else if (way == 1) {
      stream = freopen(kNames[below(kNames.size())], "r", stream);
    } else if (way < 6) {
      note("fseek", fseek(stream, offset(), SEEK_SET));
      if (way == 2) note("fputs", fputs("stream", stream) + fflush(stream));
    } else {
      clearerr(stream);
      note_read("fread", static_cast<long>(fread(buffer_, 1, length(), stream)), buffer_);
      note("ftell", ftell(stream));
    }
  }

  // fdopen refuses a write-only descriptor, and leaves the copy open.
  void close_lost_copies() {
    for (int number = sink_ + 1; number < 40; ++number) {
      bool ours = false;
      for (const int held : descriptors_) ours = ours || held == number;
      for (FILE* stream : streams_) ours = ours || (stream != nullptr && fileno(stream) == number);
      if (!ours) close(number);
    }
  }

  void change_file() {
    const size_t wanted = length();
    memset(buffer_, static_cast<int>(below(256)), wanted);
    const size_t way = below(20);
    if (way < 8) return note("write", lseek(fd(), 0, SEEK_CUR) < 400'000 ? write(fd(), buffer_, wanted) : 0);
    if (way < 16) return note("pwrite", pwrite(fd(), buffer_, wanted, offset()));
    if (way < 18) return note("ftruncate", ftruncate(fd(), offset()));
    if (way < 19) return note("truncate", truncate(kNames[below(kNames.size())], offset()));
    // One POSIX lock would keep AIO from the file for good.
    note("lock", lock_file(fd(), below(2) == 0 ? F_RDLCK : F_UNLCK, has_long_runs_ ? F_OFD_SETLK : F_SETLK));
  }

  void change_descriptors() {
    const int other = descriptors_[below(descriptors_.size())];
    const size_t way = below(10);
    if (way == 0 && fd() >= 0) return note("dup2", dup2(other, fd()));
    if (way > 3 && fd() >= 0) return;
    if (fd() >= 0) note("close", close(fd()));
    constexpr std::array kFlags{O_RDONLY, O_RDONLY, O_RDONLY, O_RDONLY,
                                O_RDWR,   O_RDWR,   O_WRONLY, O_RDWR | O_APPEND};
    fd() = way == 1 ? dup(other) : open(kNames[below(kNames.size())], kFlags[below(kFlags.size())]);
    note("open", fd());
  }

  void step_in_handler() {
    static Walk* walk = nullptr;
    walk = this;
    struct sigaction action {};
    action.sa_handler = [](int) {
      for (int i = 0; i < 5; ++i) walk->step();
    };
    action.sa_flags = SA_NODEFER;
    if (below(2) == 0) sigaddset(&action.sa_mask, SIGBUS);
    sigaction(SIGUSR1, &action, nullptr);
    raise(SIGUSR1);
  }

  // Which thread gets which piece varies, but the pieces do not, so their checksums are added up.
  void read_in_threads() {
    const size_t wanted = 1 + below(5000);
    const off_t start = offset();
    std::atomic<long> sum{0};
    in_threads(3, [&] {
      char piece[5000];
      for (off_t i = 0; i < 20; ++i) {
        const long got = i % 2 == 0 ? read(fd(), piece, wanted) : pread(fd(), piece, wanted, start + i * 999);
        sum += got > 0 ? checksum(piece, got) : got;
      }
    });
    note("threads", sum + 1000);
  }

  void fork_and_walk() {
    const auto seed = static_cast<unsigned>(random_());
    note("child", in_child([&] {
           random_.seed(seed);
           in_child_ = true;
           for (int i = 0; i < 30; ++i) step();
           _exit(static_cast<int>(digest() % 251));
         }));
  }

  alignas(4096) char buffer_[kLongest + 4096] = {};
  std::mt19937 random_;
  const Writer& writer_;
  uint64_t digest_ = 0;
  size_t slot_ = 0;
  std::array<FILE*, 2> streams_{};
  std::array<int, 6> descriptors_{};
  int sink_ = open("/dev/null", O_WRONLY);
  bool has_long_runs_ = getenv("LONG_RUNS") != nullptr;
  bool is_libc_only_ = getenv("LIBC_ONLY") != nullptr;
  bool is_stable_ = getenv("STABLE") != nullptr;
  bool verbose_;
  bool in_child_ = false;
};

// A timer reads a file that never changes, in the midst of whatever the walk is doing.
std::atomic<long> wrong_in_timer{0};
void start_timer() {
  static int fd = -1;
  make_file("steady", kSize);
  fd = open("steady", O_RDONLY);
  signal(SIGPROF, [](int) {
    static std::atomic<off_t> next{0};
    const int saved_errno = errno;
    const off_t offset = (next += 4099) % 1'000'000;
    char piece[100];
    if (pread(fd, piece, sizeof piece, offset) != sizeof piece || piece[99] != byte_at(offset + 99))
      ++wrong_in_timer;
    errno = saved_errno;
  });
  const itimerval often{{0, 1000}, {0, 1000}};
  setitimer(ITIMER_PROF, &often, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  for (const char* name : kNames) make_file(name, 300'001);
  static const Writer writer;
  start_timer();
  static Walk walk(strtoul(argv[1], nullptr, 10), argc > 3, writer);
  for (long i = 1, operations = strtol(argv[2], nullptr, 10); i <= operations; ++i) {
    walk.may_start_threads = i > operations / 2;
    walk.step();
    if (i % 1000 == 0 || i == operations) SHOW(walk.digest());
  }
  SHOW(wrong_in_timer.load());
}
