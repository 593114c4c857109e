#include "analyzer/run/tracing/doorbell.h"

#include <fmt/format.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "analyzer/base/error.h"
#include "analyzer/base/machine.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;
using Board = abi::Switchboard;
constexpr uint64_t kBoard = abi::Doorbell::kSwitchboardOffset;
constexpr uint64_t kWholeSize = kBoard + sizeof(Board);

std::pair<dev_t, ino_t> inode_at(const std::string& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return {status.st_dev, status.st_ino};
}

bool may_be_doorbell(const File& file) {
  struct stat status {};
  return fstat(file.fd(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 0 &&
         (status.st_size == sizeof(abi::Doorbell) || status.st_size == kWholeSize);
}

}  // namespace

std::unique_ptr<Doorbell> Doorbell::of(pid_t pid) {
  std::error_code error;
  for (fs::directory_iterator entry(proc_path(pid, "fd"), error), end; entry != end; entry.increment(error)) {
    // That is how the kernel names a file that never had a name.
    std::error_code ignored;
    if (!fs::read_symlink(*entry, ignored).filename().string().starts_with('#')) continue;
    const File found(entry->path(), O_PATH);
    if (!may_be_doorbell(found)) continue;
    File file(path_of(found), O_RDWR | O_NONBLOCK);
    uint64_t magic = 0;
    file.read_at(&magic, sizeof magic, 0);
    if (magic == abi::Doorbell::kMagic) return std::make_unique<Doorbell>(std::move(file), entry->path());
  }
  return nullptr;
}

Doorbell::Doorbell(File file, std::string link)
    : file_(std::move(file)),
      link_(std::move(link)),
      inode_(inode_at(path_of(file_))),
      bell_(static_cast<abi::Doorbell*>(
          mmap(nullptr, kWholeSize, PROT_READ | PROT_WRITE, MAP_SHARED, file_.fd(), 0))) {
  if (bell_ == MAP_FAILED)
    fail("cannot map the file by which a process on standby is controlled: {}", describe_errno());
}

Doorbell::~Doorbell() { munmap(bell_, kWholeSize); }

bool Doorbell::is_held() const { return inode_at(link_) == inode_; }

bool Doorbell::claim() const { return flock(file_.fd(), LOCK_EX | LOCK_NB) == 0; }

bool Doorbell::has_serial(uint64_t serial) const { return bell_->serial == serial; }

bool Doorbell::ring(uint64_t serial, const abi::Doorbell::Request& request, uint64_t order) {
  // A store to a hole could raise SIGBUS in the process.
  errno = posix_fallocate(file_.fd(), kBoard, sizeof(Board));
  if (errno != 0) return false;
  board_ = reinterpret_cast<Board*>(reinterpret_cast<char*>(bell_) + kBoard);
  board_->serial = serial;
  board_->order = order;
  board_->lease_ns = monotonic_ns() + Board::kLeaseNs;
  bell_->request = request;
  bell_->serial = serial;
  return true;
}

abi::Doorbell::Answer Doorbell::answer_to(uint64_t serial) const {
  return bell_->answered_serial == serial ? bell_->answer : abi::Doorbell::Answer::none;
}

}  // namespace readshim
