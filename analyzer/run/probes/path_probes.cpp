#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <memory>

#include "analyzer/base/machine.h"
#include "analyzer/run/probes/probes.h"
#include "analyzer/trace/assurances.h"
#include "shim/abi/kernel.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;
using Views = abi::FileSystem::Views;
using Direct = abi::FileSystem::Direct;

constexpr size_t kLargestAlignment = 64 << 10;

fs::file_type type_of(const std::string& path) {
  std::error_code ignored;
  return fs::status(path, ignored).type();
}

File open_or_make(const std::string& path, int flags) {
  if (type_of(path) == fs::file_type::directory) return {path, O_TMPFILE | O_RDWR | flags};
  return type_of(path) == fs::file_type::block ? File(path, O_RDONLY | flags)
                                               : File::regular(path, O_RDONLY | flags);
}

bool reports_alignment(const File& file) {
  struct statx status {};
  return statx(file.fd(), "", AT_EMPTY_PATH, abi::kStatxDirectAlignment, &status) == 0 &&
         (status.stx_mask & abi::kStatxDirectAlignment) != 0;
}

// A real direct read goes to the device every time. One that was buffered does so the first time at most.
bool is_really_buffered(const File& file, char* buffer) {
  const off_t data = lseek(file.fd(), 0, SEEK_DATA);
  if (data < 0 || !read_number("/proc/self/io", "read_bytes:"))
    return false;  // only holes, or no count is kept
  const auto blocks_after_a_read = [&] {
    file.read_at(buffer, kLargestAlignment,
                 static_cast<uint64_t>(data) / kLargestAlignment * kLargestAlignment);
    rusage used{};
    getrusage(RUSAGE_SELF, &used);
    return used.ru_inblock;
  };
  const long before = blocks_after_a_read();
  return blocks_after_a_read() == before;
}

}  // namespace

Probe probe_views(const std::string& path, const Storage& storage) {
  const fs::file_type type = type_of(path);
  if (storage.allows.place == abi::FileSystem::Place::nowhere ||
      (type != fs::file_type::regular && type != fs::file_type::directory))
    return {false, "only ordinary files are rewritten"};
  if (storage.allows.views == Views::if_stable)
    return {false,
            "a mapping could show old bytes here; add stable if nobody changes the file while it is open"};
  if (struct stat status{}; storage.in_memory && type == fs::file_type::regular &&
                            stat(path.c_str(), &status) == 0 && status.st_blocks * 512 < status.st_size)
    return {false, "the file is sparse and in memory, so mmap would fill its holes"};
  const bool is_overlay = storage.allows.views == Views::upper_layer;
  if (is_overlay && !stays_in_its_layer(open_or_make(path, 0))) {
    return {false,
            "unless it is opened for writing, it may be in a lower layer of the overlay; add stable if "
            "nobody changes it while it is open"};
  }
  if (storage.has_atomic_reads) {
    return {
        false,
        "on XFS, and on an overlay that may lie on it, a copy could see half of a write; add no-races if " +
            kNoRaces.meaning()};
  }
  if (!is_overlay) return {true, ""};
  return {true, type == fs::file_type::directory ? "for new files; those of a lower layer need stable"
                                                 : "the file cannot move to another layer"};
}

Probe probe_direct_io(const std::string& path, const Storage& storage) {
  if (storage.in_memory) return {false, "the files are in memory, so O_DIRECT changes nothing"};
  const fs::file_type type = type_of(path);
  const bool is_folder = type == fs::file_type::directory;
  if (type != fs::file_type::block && storage.allows.direct == Direct::ignored)
    return {false, "these are not ordinary files"};
  if (type != fs::file_type::block && storage.allows.direct == Direct::if_stable)
    return {false,
            "a direct read could miss what is cached here; add stable if nobody changes the file while it is "
            "open"};
  const File file = open_or_make(path, O_DIRECT);
  if (!file) return refused(is_folder ? "cannot try a file in this folder" : "open with O_DIRECT");
  if (storage.allows.direct == Direct::if_reported && !reports_alignment(file))
    return {false, "this version of the file system accepts O_DIRECT and ignores it"};
  const std::unique_ptr<char, decltype(&std::free)> buffer(
      static_cast<char*>(std::aligned_alloc(kLargestAlignment, kLargestAlignment)), std::free);
  std::fill_n(buffer.get(), kLargestAlignment, 1);
  if (is_folder && !file.write_all({buffer.get(), kLargestAlignment})) return refused("write with O_DIRECT");
  if (lseek(file.fd(), 0, SEEK_END) == 0) return {true, "the file is empty, so its alignment is unknown"};
  for (size_t alignment = 512; alignment <= kLargestAlignment; alignment *= 2) {
    if (pread(file.fd(), buffer.get(), alignment, 0) < 0) continue;
    if (is_really_buffered(file, buffer.get()))
      return {false, "the read came from the page cache all the same, as for a compressed file on btrfs"};
    return {true, fmt::format("aligned to {} bytes", alignment)};
  }
  return refused("read with O_DIRECT");
}

}  // namespace readshim
