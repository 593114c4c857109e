#include "shim/trace/trace_file.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "shim/abi/kernel.h"
#include "shim/abi/record_writer.h"
#include "shim/base/clock.h"
#include "shim/base/lock.h"
#include "shim/base/own_fd.h"
#include "shim/base/settings.h"
#include "shim/base/sys.h"
#include "shim/base/text.h"

namespace readshim::shim {
namespace {

READSHIM_INHERITED std::array<char, PATH_MAX> path{};
// Held, so that the file can still grow after chroot or a change of user.
READSHIM_INHERITED OwnFd held;

bool make_folders() {
  Text folder(path);
  for (const char c : std::string_view(settings.trace_folder)) {
    if (c == '/' && !folder.view().empty()) sys::call(SYS_mkdirat, AT_FDCWD, folder.c_str(), 0700);
    folder << c;
  }
  const long result = sys::call(SYS_mkdirat, AT_FDCWD, settings.trace_folder, 0700);
  return result == 0 || result == -EEXIST;
}

// Blocks are reserved first, because a store to a hole on a full disk raises SIGBUS.
bool reserve(int fd, uint64_t offset, uint64_t size) {
  if (offset + size > sys::soft_limit(RLIMIT_FSIZE)) return false;  // passing it raises SIGXFSZ
  long result = sys::call(SYS_fallocate, fd, 0, offset, size);
  if (result != -EOPNOTSUPP) return result == 0;
  char* zeros = sys::allocate(size);
  if (zeros == nullptr) return false;
  result = sys::call(SYS_pwrite64, fd, zeros, size, offset);
  sys::unmap(zeros, size);
  return result == static_cast<long>(size);
}

// Writing reserves space too, and leaves the choice of a block to the kernel's own threads. For the one page
// of a short process, that is quicker.
bool write_first_page(int fd, uint64_t size) {
  const std::array<char, 256> zeros{};
  std::array<iovec, 16> pieces{};
  pieces.fill({const_cast<char*>(zeros.data()), zeros.size()});
  return size == zeros.size() * pieces.size() && size <= sys::soft_limit(RLIMIT_FSIZE) &&
         sys::call(SYS_pwritev, fd, pieces.data(), pieces.size(), 0, 0) == static_cast<long>(size);
}

char* extend(int fd, uint64_t offset, uint64_t size, abi::ChunkKind kind) {
  if (fd >= 0 && offset == 0 && write_first_page(fd, size)) return map_trace(fd, offset, size, kind);
  if (fd < 0 || !reserve(fd, offset, size)) return nullptr;
  // Cached beforehand, our pages do not count among the program's major faults.
  sys::call(SYS_readahead, fd, offset, size);
  char* memory = map_trace(fd, offset, size, kind);
  // A process that needs this much is busy, and one call is cheaper than a fault for each page.
  constexpr uint64_t kBusy = 64 << 10;
  if (memory != nullptr && size >= kBusy) sys::call(SYS_madvise, memory, size, abi::kMadvPopulateWrite);
  return memory;
}

template <class Use>
void with_file(Use use) {
  const Lock lock;
  const int held_fd = held.verified_number();
  const int fd = held_fd >= 0 ? held_fd : sys::open(lock, path.data(), O_RDWR | O_NOFOLLOW);
  use(fd);
  if (fd >= 0 && fd != held_fd) held.adopt(fd);
}

// The count after this read of it.
uint64_t read_chars() {
  std::array<char, 32> text{};
  const Lock lock;
  const int fd = sys::open(lock, "/proc/self/io", O_RDONLY);
  if (fd < 0) return abi::Usage::kUnknown;
  const long length = sys::call(SYS_read, fd, text.data(), text.size() - 1);
  sys::close(fd);
  const std::string_view line = abi::before(text.data(), std::string_view(text.data()).find('\n'));
  const auto count = abi::has_prefix(line, "rchar:") ? abi::parse_size(abi::from(line, 6)) : std::nullopt;
  return count ? *count + static_cast<uint64_t>(count_known_read(length)) : abi::Usage::kUnknown;
}

abi::Usage read_usage() {
  rusage usage{};
  sys::call(SYS_getrusage, RUSAGE_SELF, &usage);
  // A child that is waited for in a session adds all that it read before.
  return {settings.standby ? abi::Usage::kUnknown : read_chars(),
          static_cast<uint64_t>(usage.ru_inblock) * 512, static_cast<uint64_t>(usage.ru_minflt),
          static_cast<uint64_t>(usage.ru_majflt)};
}

}  // namespace

std::string_view prepare_trace_folder() {
  struct stat status {};
  if (std::strlen(settings.trace_folder) + 128 > path.size()) return "too long a name:";
  if (sys::call(SYS_newfstatat, AT_FDCWD, settings.trace_folder, &status, AT_SYMLINK_NOFOLLOW) != 0) {
    return make_folders() ? "" : "cannot create the folder";
  }
  if (S_ISLNK(status.st_mode)) return "name the folder itself, not the symbolic link";
  if (!S_ISDIR(status.st_mode)) return "not a folder:";
  return sys::call(SYS_faccessat, AT_FDCWD, settings.trace_folder, W_OK | X_OK) == 0
             ? ""
             : "cannot write to the folder";
}

abi::Chunk* create_trace_file(abi::Header& header, abi::Chunk first) {
  // Otherwise it is null, or blank and perhaps in use by another thread.
  abi::Header* const parent =
      header.origin == abi::Origin::fork ? std::exchange(trace_header, nullptr) : nullptr;
  header.start = read_clocks();
  header.start_realtime_ns = nanoseconds(CLOCK_REALTIME);
  header.pid = sys::pid();

  const Lock lock;
  const auto create_in = [&](const char* folder) {
    Text name(path);
    abi::print_trace_name(name << folder << '/', header);
    return sys::open(lock, path.data(), O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW, 0600);
  };
  int fd = create_in(settings.trace_folder);
  const bool needs_annex = fd == -EACCES && settings.annex != nullptr;
  if (needs_annex) fd = create_in(settings.annex);
  // Any other child has the folder of its parent.
  if (fd >= 0 && (header.origin == abi::Origin::exec || needs_annex)) guard_trace(fd, with_file);
  char* memory = extend(fd, 0, header.file_size, first.kind);
  const TraceWrite write;
  if (memory == nullptr) {
    if (fd >= 0) sys::close(fd);
    if (parent != nullptr) shared(parent->lost_children).fetch_add(1);
    return nullptr;
  }
  held.adopt(fd);

  header.parent_pid = parent != nullptr ? parent->pid : static_cast<uint32_t>(sys::call(SYS_getppid));
  header.gaps = parent != nullptr ? parent->gaps & (abi::kGapStdio | abi::kGapNoUnwinder) : 0;
  if (settings.standby) header.gaps |= abi::kAttached;
  if (header.origin == abi::Origin::exec) header.start_usage = read_usage();
  header.descriptor_limit = sys::soft_limit(RLIMIT_NOFILE);
  auto* chunk = reinterpret_cast<abi::Chunk*>(memory + sizeof header);
  *chunk = first;
  header.latest = read_clocks();
  std::memcpy(memory, &header, sizeof header);
  trace_header = reinterpret_cast<abi::Header*>(memory);
  return chunk;
}

abi::Chunk* grow_trace_file(abi::Chunk head) {
  const Lock lock;
  abi::Chunk* chunk = nullptr;
  with_file([&](int fd) {
    chunk = reinterpret_cast<abi::Chunk*>(extend(fd, trace_header->file_size, head.size, head.kind));
  });
  if (chunk == nullptr) return nullptr;
  const TraceWrite write;
  *chunk = head;
  shared(trace_header->file_size).fetch_add(head.size, kRelease);
  trace_header->latest = read_clocks();
  return chunk;
}

void end_trace(abi::Ending ending) {
  if (trace_header == nullptr || !settings.logging()) return;
  const Lock lock;
  const TraceWrite write;
  if (ending != abi::Ending::none) {
    trace_header->end_usage = read_usage();
    trace_header->latest = read_clocks();
    trace_header->descriptor_limit = sys::soft_limit(RLIMIT_NOFILE);
  }
  shared(trace_header->ending).store(ending, kRelease);
}

void abandon_trace_file(const Lock& lock) {
  blank_trace(lock);
  held.close();
}

void note_gap(abi::Gap gap) {
  if (trace_header == nullptr) return;
  const TraceWrite write;
  shared(trace_header->gaps).fetch_or(gap, kRelaxed);
}

void count_known_read_guarded(uint64_t bytes) {
  const TraceWrite write;
  shared(trace_header->explained_chars[stripe()].value).fetch_add(bytes, kRelaxed);
}

unsigned next_stripe() {
  static READSHIM_INHERITED std::atomic<unsigned> threads{0};
  return ++threads;
}

}  // namespace readshim::shim
