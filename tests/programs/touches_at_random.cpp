// touches_at_random SEED STEPS: maps the files "a" and "b" at random, touches, protects, advises, locks,
// splits and moves the mappings, forks and dies. Prints as JSON what it really mapped and touched. A third
// argument prints every step.
//
// touches_at_random small|huge: makes the files, cached in folios of that size. Exits with 77 if it cannot.
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <csetjmp>
#include <random>
#include <string_view>

#include "tests/programs/observe.h"

namespace {

constexpr long kHuge = 2 << 20;
constexpr long kSector = 512;
constexpr long kFileSize = 3 * kHuge + 20 * 4096L + 3 * kSector;
constexpr long kArenaSize = 12 * kHuge;
constexpr std::array kNames{"a", "b"};
constexpr int kPopulateRead = 22, kPopulateWrite = 23, kDontneedLocked = 24, kCollapse = 25;
const long kPage = sysconf(_SC_PAGESIZE);
const long kFilePages = (kFileSize + kPage - 1) / kPage;
const long kArenaPages = kArenaSize / kPage;
const long kHugePages = kHuge / kPage;
// Far below where the kernel puts anything by itself, so that holes in it stay empty.
char* const kArena = reinterpret_cast<char*>(64L << 30);

// Shared by all the processes, of which only one runs at a time.
struct Truth {
  std::array<std::bitset<kFileSize / kSector>, 2> mapped, touched;
  bool was_killed;
  bool was_emptied;   // by O_TRUNC
  bool may_hide_use;  // by a prefault that could not be undone without risk
};

struct Page {
  int file = -1;  // none
  long index = 0;
  long mapping = 0;
  int protection = 0;
  bool is_private = false;
  bool may_be_copy = false;
  bool stays_in_parent = false;
};

sigjmp_buf after_fault;

class Walk {
 public:
  Walk(unsigned seed, bool verbose, Truth& truth) : random_(seed), verbose_(verbose), truth_(truth) {
    for (size_t i = 0; i < kNames.size(); ++i) {
      readers_[i] = open(kNames[i], O_RDONLY);
      writers_[i] = open(kNames[i], O_RDWR);
    }
    signal(SIGSEGV, [](int) { siglongjmp(after_fault, 1); });
  }

  [[noreturn]] void live(long steps) {
    for (; steps > 0; --steps) step();
    if (uses_threads_ && below(2) == 0) outlive_first_thread();
    die();
  }

 private:
  struct Span {
    long first, count;

    char* address() const { return kArena + first * kPage; }
    size_t length() const { return static_cast<size_t>(count * kPage); }
  };

  long below(long limit) { return static_cast<long>(random_() % static_cast<uint64_t>(limit)); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(static_cast<long>(choices.size()))];
  }
  bool did(const char* what, Span span, long argument, bool succeeded = true) const {
    if (verbose_)
      dprintf(STDERR_FILENO, "%d: %s %ld+%ld (file %d page %ld) %#lx%s\n", depth_, what, span.first,
              span.count, pages_[span.first].file, pages_[span.first].index, argument,
              succeeded ? "" : " failed");
    return succeeded;
  }
  template <class Visit>
  void for_each(Span span, Visit visit) {
    std::for_each_n(pages_.begin() + span.first, span.count, visit);
  }
  static void mark(std::bitset<kFileSize / kSector>& sectors, long offset, long length) {
    for (long at = offset; at < std::min(offset + length, kFileSize); at += kSector)
      sectors.set(at / kSector);
  }

  // It starts in a mapping, if one is found, and may reach over others and over holes.
  Span any_span() {
    long first = below(kArenaPages);
    for (int tries = 0; tries < 50 && pages_[first].file < 0; ++tries) first = below(kArenaPages);
    return {first, std::min(1 + below(one_of({1L, 8L, 100L, 3 * kHugePages})), kArenaPages - first)};
  }
  // A part of one mapping. It may be empty.
  Span part_of_mapping() {
    Span span = any_span();
    const auto is_same = [&](const Page& page) {
      return page.file >= 0 && page.mapping == pages_[span.first].mapping;
    };
    const auto begin = pages_.begin() + span.first;
    span.count = std::find_if_not(begin, begin + span.count, is_same) - begin;
    return span;
  }

  void step() {
    const long dice = below(100);
    if (dice < 12 || mappings_ == 0) return map();
    if (dice < 45) return touch(any_span());
    if (dice < 48) return read_part();
    if (dice < 54) return unmap(any_span());
    if (dice < 61) return protect(part_of_mapping());
    if (dice < 79) return advise(any_span());
    if (dice < 85) return lock(any_span());
    if (dice < 92) return remap(part_of_mapping());
    if (dice < 94) return cut_file();
    if (dice < 97) return fork_child();
    if (uses_threads_) in_thread([](Walk& walk) { walk.touch(walk.any_span()); });
  }

  void note_prefault(Span span) {
    for_each(span, [&](const Page& page) {
      truth_.may_hide_use |= page.file >= 0 && (page.may_be_copy || uses_threads_);
    });
  }

  void map() {
    const int file = static_cast<int>(below(2));
    const long index = below(2) * below(kFilePages);
    const long count = below(3) > 0 ? kFilePages - index + below(3) : 1 + below(kFilePages - index);
    // A huge page can be mapped only where the address and the offset agree.
    const long slot = below((kArenaPages - count) / kHugePages - 1) * kHugePages;
    const Span span{slot + (below(4) > 0 ? index % kHugePages : below(kHugePages)), count};
    const bool is_private = below(3) == 0;
    const int protection = below(3) == 0 ? PROT_READ | PROT_WRITE : PROT_READ;
    const int prefault = prefaults_ ? one_of({0, 0, 0, MAP_POPULATE, MAP_POPULATE, MAP_LOCKED}) : 0;
    const int flags = (is_private ? MAP_PRIVATE : MAP_SHARED) | MAP_FIXED | prefault;
    const int fd = (protection != PROT_READ || below(3) == 0 ? writers_ : readers_)[file];
    const void* result = mmap(span.address(), span.length(), protection, flags, fd, index * kPage);
    if (result == MAP_FAILED) return unmap(span);
    ++mappings_;
    for (long i = 0; i < count; ++i)
      pages_[span.first + i] = {file,       index + i,  mappings_,
                                protection, is_private, is_private && protection != PROT_READ};
    mark(truth_.mapped[file], index * kPage, count * kPage);
    truth_.may_hide_use |= prefault != 0 && pages_[span.first].may_be_copy;
    has_locked_ |= prefault == MAP_LOCKED;
    did("mmap", span, flags << 8 | protection);
  }

  // By a load or a store of its own, or by a system call, whose faults have no events.
  void touch(Span span) {
    const long stride = one_of({1L, 1L, 3L, 17L, 200L});
    const char how = one_of({'l', 'l', 'l', 's', 'k'});
    did("touch", span, stride << 8 | how);
    for (long at = span.first; at < span.first + span.count; at += stride) {
      const Page& page = pages_[at];
      if (page.file < 0 || page.index >= kFilePages) continue;
      char* byte = kArena + at * kPage;
      if (page.protection == PROT_NONE) return touch_in_vain(byte);
      if (how == 'k') {
        pwrite(scratch_, byte, 1, 0);
      } else if (how == 's' && page.protection != PROT_READ) {
        *static_cast<volatile char*>(byte) = 1;
      } else {
        (void)*static_cast<volatile char*>(byte);
      }
      mark(truth_.touched[page.file], page.index * kPage, kPage);
    }
  }
  static void touch_in_vain(const volatile char* byte) {
    if (sigsetjmp(after_fault, 1) == 0) (void)*byte;
  }

  void read_part() {
    static std::array<char, 64 * kSector> buffer;
    const long file = below(2);
    const long offset = below(kFileSize / kSector) * kSector;
    const long length = (1 + below(64)) * kSector;
    mark(truth_.touched[file], offset, pread(readers_[file], buffer.data(), length, offset));
  }

  void unmap(Span span) {
    constexpr int kFlags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS;
    const bool replaced =
        below(3) == 0 && mmap(span.address(), span.length(), PROT_READ, kFlags, -1, 0) != MAP_FAILED;
    did("unmap", span, replaced ? 1 : 0);
    munmap(span.address(), span.length());
    for_each(span, [](Page& page) { page = {}; });
  }

  void protect(Span span) {
    const int protection = one_of({PROT_NONE, PROT_READ, PROT_READ, PROT_READ | PROT_WRITE});
    // The kernel prefaults a locked private mapping when it becomes writable.
    truth_.may_hide_use |= has_locked_ && pages_[span.first].is_private && (protection & PROT_WRITE) != 0;
    if (did("mprotect", span, protection, mprotect(span.address(), span.length(), protection) == 0))
      for_each(span, [&](Page& page) {
        page.protection = protection;
        page.may_be_copy |= page.is_private && (protection & PROT_WRITE) != 0;
      });
  }

  void advise(Span span) {
    int hint = one_of({MADV_NORMAL, MADV_RANDOM, MADV_SEQUENTIAL, MADV_WILLNEED, MADV_DONTNEED,
                       kDontneedLocked, MADV_COLD, MADV_PAGEOUT, MADV_DONTFORK, MADV_DOFORK, MADV_DONTDUMP,
                       MADV_HUGEPAGE, MADV_NOHUGEPAGE, kCollapse, MADV_REMOVE});
    // A hole in the file would take pages from the waiting parents, which cannot know.
    if (hint == MADV_REMOVE && depth_ > 0) return;
    if (prefaults_ && below(5) == 0) hint = one_of({kPopulateRead, kPopulateRead, kPopulateWrite});
    did("madvise", span, hint, madvise(span.address(), span.length(), hint) == 0);
    if (hint == kPopulateRead || hint == kPopulateWrite) note_prefault(span);
    if (hint == MADV_DONTFORK || hint == MADV_DOFORK)
      for_each(span, [&](Page& page) { page.stays_in_parent = hint == MADV_DONTFORK; });
  }

  void lock(Span span) {
    const long dice = below(prefaults_ ? 4 : 2);
    if (dice == 0) did("munlock", span, 0, munlock(span.address() + 1, span.length() - 1) == 0);
    if (dice == 1) did("mlock2", span, 0, mlock2(span.address(), span.length(), MLOCK_ONFAULT) == 0);
    if (dice < 2) return;
    did("mlock", span, 0, mlock(span.address() + 1, span.length() - 1) == 0);
    note_prefault(span);
    has_locked_ = true;
  }

  void remap(Span from) {
    if (from.count == 0) return;
    const bool moves = below(2) == 0;
    Span to{from.first, one_of({from.count, 1 + below(from.count), from.count + below(600)})};
    if (moves) to.first = below(kArenaPages / kHugePages) * kHugePages + below(2) * (from.first % kHugePages);
    if (to.first + to.count > kArenaPages ||
        (moves && to.first < from.first + from.count && from.first < to.first + to.count))
      return;
    const int flags = moves ? MREMAP_MAYMOVE | MREMAP_FIXED : 0;
    const void* result = mremap(from.address(), from.length(), to.length(), flags, to.address());
    if (!did("mremap", from, to.first << 16 | to.count, result != MAP_FAILED)) {
      // A move that fails may have done a part of its work.
      if (moves) unmap(from), unmap(to);
      return;
    }
    static std::array<Page, kArenaSize / 4096> moved;
    for (long i = 0; i < to.count; ++i) {
      moved[i] = pages_[from.first + std::min(i, from.count - 1)];
      moved[i].index = pages_[from.first].index + i;
    }
    for_each(from, [](Page& page) { page = {}; });
    ++mappings_;
    for (long i = 0; i < to.count; ++i) (pages_[to.first + i] = moved[i]).mapping = mappings_;
    // It also prefaults what a locked mapping grows by.
    truth_.may_hide_use |= has_locked_ && to.count > from.count && moved[0].may_be_copy;
    mark(truth_.mapped[moved[0].file], moved[0].index * kPage, to.count * kPage);
  }

  void cut_file() {
    if (depth_ > 0) return;
    const long file = below(2);
    const long offset = below(kFileSize);
    const long dice = below(4);
    did("cut", {0, 0}, offset << 8 | file << 4 | dice);
    if (dice == 0) ftruncate(writers_[file], offset);
    if (dice == 1) truncate(kNames[file], offset);
    truth_.was_emptied |= dice == 2;
    if (dice == 2) close(open(kNames[file], O_WRONLY | O_TRUNC));
    if (dice == 3)
      fallocate(writers_[file], FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, 1 + below(kHuge));
    ftruncate(writers_[file], kFileSize);
  }

  void fork_child() {
    if (depth_ == 2) return;
    const auto seed = static_cast<unsigned>(random_());
    if (const pid_t child = fork(); child != 0) return void(waitpid(child, nullptr, 0));
    random_.seed(seed);
    ++depth_;
    for (Page& page : pages_) page = page.stays_in_parent ? Page{} : page;
    live(below(12));
  }

  void in_thread(void (*work)(Walk&)) {
    in_threads(1, [&] { work(*this); });
  }

  [[noreturn]] void outlive_first_thread() {
    first_thread_ = pthread_self();
    const auto go_on = [](void* given) -> void* {
      Walk& walk = *static_cast<Walk*>(given);
      pthread_join(walk.first_thread_, nullptr);
      for (int i = 0; i < 8; ++i) walk.step();
      walk.die();
    };
    pthread_t thread;
    pthread_create(&thread, nullptr, go_on, this);
    pthread_exit(nullptr);
  }

  [[noreturn]] void die() {
    const long dice = below(is_mortal_ ? 6 : 3);
    did("die", {0, 0}, dice);
    if (dice == 0) exit(0);
    if (dice == 1) execlp("true", "true", nullptr);
    truth_.was_killed |= dice > 2;
    if (dice > 2) kill(getpid(), one_of({SIGTERM, SIGKILL, SIGABRT}));
    _exit(0);
  }

  std::mt19937 random_;
  bool verbose_;
  Truth& truth_;
  // Each of these makes some figures less sure, so many walks do without it.
  bool prefaults_ = below(2) == 0;
  bool uses_threads_ = below(3) == 0;
  bool is_mortal_ = below(3) == 0;
  std::array<int, 2> readers_{}, writers_{};
  int scratch_ = memfd_create("scratch", 0);
  std::array<Page, kArenaSize / 4096> pages_{};
  long mappings_ = 0;
  int depth_ = 0;
  bool has_locked_ = false;
  pthread_t first_thread_{};
};

int make_files(bool huge) {
  for (const char* name : kNames) {
    unlink(name);
    const int fd = open(name, O_RDWR | O_CREAT, 0644);
    ftruncate(fd, kFileSize);
    char* bytes = map_file(fd, kFileSize, PROT_READ);
    madvise(bytes, kFileSize, huge ? MADV_HUGEPAGE : MADV_RANDOM);
    for (long at = 0; at < kFileSize; at += kPage) (void)*static_cast<volatile char*>(bytes + at);
  }
  return !huge || system("grep -q 'FilePmdMapped: *[1-9]' /proc/$PPID/smaps_rollup") == 0 ? 0 : 77;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 0;
  if (argc == 2) return make_files(std::string_view(argv[1]) == "huge");
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  auto& truth = *static_cast<Truth*>(
      mmap(nullptr, sizeof(Truth), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const int status = in_child([&] {
    static Walk walk(static_cast<unsigned>(atol(argv[1])), argc > 3, truth);
    walk.live(atol(argv[2]));
  });
  if (status != 0 && !truth.was_killed) return 1;
  printf(R"({"was_killed": %s, "was_emptied": %s, "may_hide_use": %s)", truth.was_killed ? "true" : "false",
         truth.was_emptied ? "true" : "false", truth.may_hide_use ? "true" : "false");
  for (size_t i = 0; i < kNames.size(); ++i) {
    printf(R"(, "%s": {"mapped": %zu, "touched": %zu})", kNames[i], truth.mapped[i].count() * kSector,
           truth.touched[i].count() * kSector);
  }
  puts("}");
}
