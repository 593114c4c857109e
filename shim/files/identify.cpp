#include "shim/files/identify.h"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "shim/abi/kernel.h"
#include "shim/base/hash.h"
#include "shim/base/settings.h"
#include "shim/base/text.h"
#include "shim/files/descriptors.h"
#include "shim/trace/facts.h"

namespace readshim::shim {
namespace {

using abi::FileKind;

// Asking the kernel for a path costs more than opening a small file. Past this many, small files keep the
// program's spelling, which the analyzer resolves, and tiny ones are not looked for in the page cache.
constexpr uint32_t kAlwaysResolved = 256;
constexpr uint64_t kSmallFile = 1 << 20;
constexpr uint64_t kTinyFile = 64 << 10;

// A file opened again under the same name keeps its fact and its rule: the top byte holds the rule's index
// + 1.
constinit HashCache<32768> names;
constinit HashCache<256> file_systems;
constinit std::atomic<uint32_t> last_id{0};

// struct statx, of which older headers lack the direct I/O fields.
struct Status {
  static constexpr unsigned kDirectAlignment = 0x2000;
  struct statx fields;
  std::array<uint32_t, 2> direct_alignment() const {  // of memory, and of offsets
    std::array<uint32_t, 2> alignment{};
    std::memcpy(alignment.data(), reinterpret_cast<const char*>(&fields) + 0x98, sizeof alignment);
    return alignment;
  }
  uint64_t device() const { return makedev(fields.stx_dev_major, fields.stx_dev_minor); }
};

uint64_t inode_key(uint64_t device, uint64_t inode) { return mix(mix(0, device), inode); }

uint64_t file_system_type(int fd, const Status& status) {
  if (status.fields.stx_dev_major != 0) return 0;  // on a block device, so nothing special
  const uint64_t key = mix(0, status.device());
  if (const auto known = file_systems.find(key)) return *known;
  struct statfs system {};
  sys::call(SYS_fstatfs, fd, &system);
  const auto type = static_cast<uint32_t>(system.f_type);
  file_systems.insert(key, type);
  return type;
}

// Their files make up content as it is read, and mapping one can reach hardware.
bool is_pseudo(uint64_t type) {
  constexpr uint64_t kConfigfs = 0x62656570, kMqueue = 0x19800202, kFuseControl = 0x65735543;
  static constexpr std::array<uint64_t, 19> kTypes{
      PROC_SUPER_MAGIC, SYSFS_MAGIC,      CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, DEBUGFS_MAGIC,
      TRACEFS_MAGIC,    SECURITYFS_MAGIC, SELINUX_MAGIC,      EFIVARFS_MAGIC,      BPF_FS_MAGIC,
      NSFS_MAGIC,       PSTOREFS_MAGIC,   BINFMTFS_MAGIC,     HUGETLBFS_MAGIC,     ANON_INODE_FS_MAGIC,
      kConfigfs,        kMqueue,          kFuseControl,       0x5345434d /* secretmem */};
  return std::ranges::find(kTypes, type) != kTypes.end();
}

FileKind kind_of(const Status& status, uint64_t type) {
  const mode_t mode = status.fields.stx_mode;
  if (S_ISREG(mode) && type != ANON_INODE_FS_MAGIC)
    return is_pseudo(type) ? FileKind::pseudo : FileKind::regular;
  if (S_ISBLK(mode)) return FileKind::block_device;
  return S_ISDIR(mode) ? FileKind::directory : FileKind::stream;
}

// Nothing tells which layer holds a file. But a container's root is the top of its writable layer, and a
// file born after that was made there.
bool is_in_upper_layer(const struct statx& file) {
  struct statx root {};
  constexpr unsigned kNeeded = STATX_BTIME | STATX_MNT_ID;
  return sys::call(SYS_statx, AT_FDCWD, "/", 0, kNeeded, &root) == 0 &&
         (root.stx_mask & file.stx_mask & kNeeded) == kNeeded && root.stx_mnt_id == file.stx_mnt_id &&
         std::pair(file.stx_btime.tv_sec, file.stx_btime.tv_nsec) >
             std::pair(root.stx_btime.tv_sec, root.stx_btime.tv_nsec);
}

void set_alignment(const Status& status, OpenFile& file) {
  const bool reported = (status.fields.stx_mask & Status::kDirectAlignment) != 0;
  // tmpfs accepts O_DIRECT and ignores it. Elsewhere a guess that is too small is corrected at the first
  // read.
  const uint32_t guess = file.in_memory ? 0 : 4096;
  file.memory_alignment = reported ? status.direct_alignment()[0] : guess;
  file.alignment = reported ? status.direct_alignment()[1] : guess;
}

// The path as the program spelled it, made absolute or tied to its folder's fact. Empty if neither can be
// done.
std::string_view spelled_path(const Entry& entry, const Opening& opening, uint32_t& folder) {
  auto& buffer = entry.lane().scratch;
  if (opening.path == nullptr || (opening.flags & O_TMPFILE) == O_TMPFILE) return {};
  const std::string_view path = abi::before(opening.path, buffer.size() - 1);
  if (abi::has_prefix(path, "/"))
    return abi::has_prefix(path, "/proc/") || abi::has_prefix(path, "/dev/") ? "" : path;
  if (opening.folder_fd != AT_FDCWD) {
    const OpenFile* open_folder = Descriptors::pin(entry, opening.folder_fd).file();
    folder = open_folder != nullptr ? open_folder->id : 0;
    return folder != 0 ? path : "";
  }
  const size_t length = sys::current_folder(buffer).size();
  Text rest({buffer.data() + length, buffer.size() - length});
  rest << '/' << path;
  return {buffer.data(), length > 0 && !rest.overflowed() ? length + rest.view().size() : 0};
}

std::string_view resolved_path(const Entry& entry, int fd, bool unlinked) {
  constexpr std::string_view kSuffix = " (deleted)";
  std::string_view path = sys::path_of(fd, entry.lane().scratch);
  if (unlinked && abi::from(path, path.size() - kSuffix.size()) == kSuffix)
    path.remove_suffix(kSuffix.size());
  return path;
}

uint64_t name_new_file(const Entry& entry, int fd, const Opening* opening, const Status& status,
                       FileKind kind) {
  abi::FileFact fact{{},
                     ++last_id,
                     0,
                     0,
                     kind,
                     false,
                     status.device(),
                     status.fields.stx_ino,
                     status.fields.stx_size,
                     abi::FileFact::kUnknown};
  const bool regular = kind == FileKind::regular;
  const bool cheaply =
      opening != nullptr && !settings.uses_globs && fact.id > kAlwaysResolved && fact.size < kSmallFile;
  std::string_view path = cheaply ? spelled_path(entry, *opening, fact.folder) : "";
  if (path.empty()) {
    fact.folder = 0;
    path = resolved_path(entry, fd, status.fields.stx_nlink == 0);
    fact.resolved = !path.empty();
    if (path.empty() && opening != nullptr) path = spelled_path(entry, *opening, fact.folder);  // no /proc
  }
  const abi::Rule* rule = settings.policy->match(path);
  const uint64_t rule_number = rule != nullptr ? rule - settings.policy->rules().data() + 1 : 0;
  if (!settings.logging()) return rule_number << 56;
  if (regular && (!cheaply || fact.size >= kTinyFile))
    fact.resident = resident_bytes(fd, 0, fact.size).value_or(abi::FileFact::kUnknown);
  return rule_number << 56 | reinterpret_cast<uint64_t>(append_fact(fact, path));
}

void name(const Entry& entry, int fd, const Opening* opening, const Status& status, OpenFile& file) {
  if (!settings.logging() && !settings.uses_globs) {
    file.rule = settings.policy->match("");
    return;
  }
  // The birth time tells a new file from an old one whose inode number it reuses.
  const auto& birth = status.fields.stx_btime;
  const uint64_t key = mix(mix(mix(file.inode_key, birth.tv_sec), birth.tv_nsec),
                           opening != nullptr && opening->path != nullptr ? opening->path : "");
  const auto known = names.find(key);
  const uint64_t value = known ? *known : name_new_file(entry, fd, opening, status, file.kind);
  if (!known) names.insert(key, value);
  if (value >> 56 != 0) file.rule = &settings.policy->rules()[(value >> 56) - 1];
  file.fact = reinterpret_cast<abi::FileFact*>(value << 8 >> 8);
  if (file.fact == nullptr) return;
  file.id = file.fact->id;
  raise_to(shared(file.fact->size), file.size.load(kRelaxed));
}

abi::FileFact* append_copy(abi::FileFact fact, std::string_view path) {
  fact.id = ++last_id;
  fact.folder = 0;
  return append_fact(fact, path);
}

}  // namespace

Identity identify(const Entry& entry, int fd, const Opening* opening, OpenFile& file) {
  Status status{};
  // Cached attributes do: a network file system need not be asked.
  if (sys::call(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID | Status::kDirectAlignment,
                &status.fields) != 0) {
    return Identity::closed;
  }
  const bool special = !S_ISREG(status.fields.stx_mode);
  const uint64_t type = special ? 0 : file_system_type(fd, status);
  file.kind = kind_of(status, type);
  if (file.kind == FileKind::stream && opening == nullptr) return Identity::stream;

  const long flags = opening != nullptr ? opening->flags : sys::call(SYS_fcntl, fd, F_GETFL);
  const long mode = (flags & O_PATH) != 0 ? O_ACCMODE : flags & O_ACCMODE;
  file.readable = mode == O_RDONLY || mode == O_RDWR;
  file.writable = mode == O_WRONLY || mode == O_RDWR;
  file.direct = (flags & O_DIRECT) != 0;
  file.may_set_flags = opening != nullptr;
  file.in_memory = type == TMPFS_MAGIC || type == RAMFS_MAGIC;
  file.may_be_copied_up = settings.uses_views && type == OVERLAYFS_SUPER_MAGIC && !file.writable &&
                          !is_in_upper_layer(status.fields);
  file.size = status.fields.stx_size;
  file.inode_key = inode_key(status.device(), status.fields.stx_ino);
  set_alignment(status, file);
  name(entry, fd, opening, status, file);
  return file.kind == FileKind::stream ? Identity::stream : Identity::file;
}

uint32_t name_missing_file(const Entry& entry, const Opening& opening) {
  abi::FileFact fact{{}, 0, 0, 0, FileKind::missing, false, 0, 0, 0, abi::FileFact::kUnknown};
  std::string_view path = spelled_path(entry, opening, fact.folder);
  if (path.empty() && opening.path != nullptr) path = abi::before(opening.path, PATH_MAX);
  const uint64_t key = mix(fact.folder, path);
  if (const auto known = names.find(key)) return static_cast<uint32_t>(*known);
  fact.id = ++last_id;
  if (append_fact(fact, path) == nullptr) return 0;
  names.insert(key, fact.id);
  return fact.id;
}

abi::FileFact* self_contained_fact(const Entry& entry, int fd, const OpenFile& file) {
  if (file.fact == nullptr || file.fact->folder == 0) return file.fact;
  return append_copy(*file.fact, resolved_path(entry, fd, false));
}

abi::FileFact* inherit_fact(const abi::FileFact& fact) {
  const uint64_t key = mix(0, reinterpret_cast<uint64_t>(&fact));
  if (const auto known = names.find(key)) return reinterpret_cast<abi::FileFact*>(*known);
  abi::FileFact* copy = append_copy(fact, {reinterpret_cast<const char*>(&fact + 1), fact.length});
  names.insert(key, reinterpret_cast<uint64_t>(copy));
  return copy;
}

bool is_same_inode(const OpenFile& file, int fd) {
  struct stat status {};
  return sys::call(SYS_fstat, fd, &status) == 0 && inode_key(status.st_dev, status.st_ino) == file.inode_key;
}

uint64_t refresh_size(OpenFile& file, int fd) {
  struct stat status {};
  if (sys::call(SYS_fstat, fd, &status) != 0) return 0;
  const auto size = static_cast<uint64_t>(status.st_size);
  file.size.store(size, kRelaxed);
  if (file.fact != nullptr) raise_to(shared(file.fact->size), size);
  return size;
}

std::optional<uint64_t> resident_bytes(int fd, uint64_t offset, uint64_t length) {
  if (length == 0) return 0;
  const abi::CachestatRange range{offset, length};
  abi::Cachestat state{};
  if (sys::is_filtered() || sys::call(abi::kSysCachestat, fd, &range, &state) != 0) return std::nullopt;
  return std::min(state.cached * sys::page_size(), length);
}

void reset_names_in_child() {
  names.clear();
  last_id = 0;
}

}  // namespace readshim::shim
