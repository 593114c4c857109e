#include "analyzer/attach/watched.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "analyzer/base/text.h"
#include "analyzer/ptrace/tracee.h"
#include "analyzer/run/memory/page_cache.h"
#include "analyzer/run/process/running.h"

namespace readshim::outside {
namespace {

constexpr std::string_view kDeleted = " (deleted)";
constexpr size_t kLongestMaps = 1 << 30;

// A line of /proc/PID/maps. Nothing for a line of figures in smaps.
std::optional<FaultEvent> parse_mapping(const std::string& line, pid_t pid) {
  FaultEvent mapping;
  std::istringstream fields(line);
  uint64_t end = 0;
  char dash = 0;
  std::string rights;
  std::string device;
  if (!(fields >> std::hex >> mapping.address >> dash >> end >> rights >> mapping.offset >> device >>
        std::dec >> mapping.inode) ||
      dash != '-' || rights.size() < 4)
    return std::nullopt;
  std::getline(fields >> std::ws, mapping.path);
  mapping.kind = FaultEvent::Kind::mapping;
  mapping.pid = static_cast<uint32_t>(pid);
  mapping.length = end - mapping.address;
  mapping.protection = (rights[0] == 'r' ? PROT_READ : 0) | (rights[1] == 'w' ? PROT_WRITE : 0) |
                       (rights[2] == 'x' ? PROT_EXEC : 0);
  mapping.flags = rights[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
  return mapping;
}

std::vector<FaultEvent> mappings_of(pid_t pid) {
  std::vector<FaultEvent> mappings;
  for (const std::string& line : split(read_text(proc_path(pid, "maps"), kLongestMaps).value_or(""), '\n')) {
    if (const auto mapping = line.find('/') != std::string::npos ? parse_mapping(line, pid) : std::nullopt)
      mappings.push_back(*mapping);
  }
  return mappings;
}

// The kernel's names for memory that is no file's, the library's own files, and the loader's.
bool holds_no_data(std::string_view path) {
  const bool never_had_a_name = path.ends_with(kDeleted) && abi::base_name(path).starts_with('#');
  return !path.starts_with('/') || path.starts_with("//") || path.starts_with("/dev/zero") ||
         path.starts_with("/SYSV") || path.starts_with("/[") || path.starts_with("/anon_hugepage") ||
         path.find(abi::kTraceSuffix) != std::string_view::npos || never_had_a_name ||
         path == "/etc/ld.so.cache";
}

// Opening a file breaks a lease on it, which signals the holder.
bool is_leased(uint64_t inode) {
  return std::ranges::any_of(
      split(read_text("/proc/locks", kLongestMaps).value_or(""), '\n'), [&](const std::string& line) {
        return (line.find("LEASE") != std::string::npos || line.find("DELEG") != std::string::npos) &&
               line.find(fmt::format(":{} ", inode)) != std::string::npos;
      });
}

// A program's first page is cached. Where that cannot be told, this fetches no more than that page.
bool is_program(const FaultEvent& mapping, const File& file) {
  std::array<char, 4> start{};
  posix_fadvise(file.fd(), 0, 0, POSIX_FADV_RANDOM);
  if (resident_bytes(file, {{0, page_size()}}) != 0U) file.read_at(start.data(), start.size(), 0);
  return (mapping.protection & PROT_EXEC) != 0 || std::string_view(start.data(), start.size()) == "\177ELF";
}

}  // namespace

Watched::Watched(const TraceSettings& settings, FileSystems& systems, pid_t pid, pid_t parent)
    : trace(settings, pid, parent, abi::Origin::exec),
      log(trace),
      names(trace, systems),
      pid_(pid),
      mappings_(trace) {
  trace.append_fact(abi::CommandFact{},
                    read_text(proc_path(pid, "cmdline"), abi::kLongestCommand).value_or(""));
  // Only the notes have the kernel's counts, since a process may be gone before we look.
  trace.header().start_usage.read_chars = trace.header().end_usage.read_chars = abi::Usage::kUnknown;
  trace.header().descriptor_limit = read_number(proc_path(pid, "limits"), "Max open files").value_or(0);
  trace.save_header();
}

// Only root may open a mapping's file through /proc, so it is looked for by its name.
FileNames::Name Watched::name_mapped(const FaultEvent& mapping) {
  const auto [known, is_new] = mapped_files_.try_emplace({mapping.path, mapping.inode});
  if (!is_new) return known->second;
  NamedFile named{.path = mapping.path};
  abi::FileFact& fact = named.fact;
  fact.resolved = 1;
  fact.inode = mapping.inode;
  fact.size = mapping.offset + mapping.length;
  fact.resident = abi::FileFact::kUnknown;
  if (mapping.path.ends_with(kDeleted)) {
    named.path.resize(named.path.size() - kDeleted.size());
    return known->second = named.path.find(".so") != std::string::npos ? nullptr : names.of_inherited(named);
  }
  // If the process is gone, our own root folder is most likely the same.
  File handle(proc_path(pid_, "root") + mapping.path, O_PATH);
  if (!handle) handle = File(mapping.path, O_PATH);
  const std::optional<Inode> inode = Descriptor{getpid(), handle.fd()}.inode();
  if (!inode) return known->second = names.of_inherited(named);
  if (!S_ISREG(inode->mode)) return nullptr;
  // By now the name may lead to another file, which is not ours to open.
  const bool may_open = inode->number == mapping.inode && !is_leased(inode->number);
  const File file = may_open ? File::regular(path_of(handle)) : File();
  fact.device = inode->device;
  fact.inode = inode->number;
  fact.size = inode->size;
  if (file) fact.resident = resident_bytes(file).value_or(fact.resident);
  named.birth_ns = inode->birth_ns;
  return known->second = is_program(mapping, file) ? nullptr : names.of_inherited(named);
}

void Watched::log_call(abi::Op op, const Mapping& mapping, uint64_t detail, int argument) {
  abi::Call call = Syscall{.thread = pid_, .start = monotonic_ns()}.as(
      op, mapping.offset, mapping.range.end - mapping.range.begin);
  call.file = mapping.file_id();
  call.detail = detail;
  call.kind.argument = static_cast<uint8_t>(argument);
  log.add_later(call);
}

void Watched::add_mapping(const FaultEvent& mapping) {
  const Range range{mapping.address, mapping.address + mapping.length};
  const FileNames::Name file = holds_no_data(mapping.path) ? nullptr : name_mapped(mapping);
  // mprotect has an event too, and the kernel joins neighbours.
  uint64_t known_bytes = 0;
  for (const Mapping& part : mappings_.within(range)) {
    if (part.file == file && part.offset - part.range.begin == mapping.offset - mapping.address)
      known_bytes += part.range.end - part.range.begin;
  }
  if (!file) return mappings_.forget(range);
  if (known_bytes == mapping.length) return;
  const Mapping added{range, mapping.offset, file, (mapping.flags & MAP_SHARED) == 0};
  mappings_.add(added);
  newest_mapping_ns_ = std::max(newest_mapping_ns_, mapping.time_ns);
  log_call(
      abi::Op::mmap, added,
      abi::mmap_detail(added.is_private ? MAP_PRIVATE : MAP_SHARED, static_cast<int>(mapping.protection)), 0);
}

void Watched::keep_only(const std::vector<FaultEvent>& mappings, uint64_t as_of) {
  if (newest_mapping_ns_ >= as_of) return;
  uint64_t end = 0;
  for (const FaultEvent& mapping : mappings) {
    if (end < mapping.address) mappings_.forget({end, mapping.address});
    end = mapping.address + mapping.length;
    add_mapping(mapping);
  }
  mappings_.forget({end, UINT64_MAX});
}

void Watched::note_open_files() {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(proc_path(pid_, "fd"), error), end; entry != end;
       entry.increment(error)) {
    const Descriptor descriptor{pid_, std::stoi(entry->path().filename())};
    const std::optional<Inode> inode = descriptor.inode();
    if (!inode || (S_ISREG(inode->mode) && holds_no_data(descriptor.path() + std::string(kDeleted))))
      continue;
    trace.header().peak_descriptors =
        std::max(trace.header().peak_descriptors, static_cast<uint32_t>(descriptor.fd) + 1);
    const FileNames::Name file = names.of_data(descriptor, *inode);
    if (!file) continue;
    const int flags = descriptor.state().flags;
    log_call(abi::Op::open, {.file = file}, static_cast<uint32_t>(flags), (flags & O_DIRECT) != 0 ? 1 : 0);
  }
}

void Watched::note_hints() {
  if (mappings_.within(kAllAddresses).empty()) return;
  Range range{};
  for (const std::string& line :
       split(read_text(proc_path(pid_, "smaps"), kLongestMaps).value_or(""), '\n')) {
    if (!line.starts_with("VmFlags:")) {
      if (const auto mapping = line.find('-') != std::string::npos ? parse_mapping(line, pid_) : std::nullopt)
        range = {mapping->address, mapping->address + mapping->length};
      continue;
    }
    for (const auto& [flag, hint] : {std::pair{" rr", MADV_RANDOM}, {" sr", MADV_SEQUENTIAL}}) {
      if (line.find(flag) == std::string::npos) continue;
      for (const Mapping& part : mappings_.within(range)) log_call(abi::Op::madvise, part, 0, hint);
    }
  }
}

std::vector<FaultEvent> Watched::take_stock() {
  note_open_files();
  std::vector<FaultEvent> events = mappings_of(pid_);
  for (const FaultEvent& mapping : events) add_mapping(mapping);
  note_hints();
  mappings_.count_earlier_pages(pid_);
  log.flush();
  FaultEvent thread;
  thread.kind = FaultEvent::Kind::new_thread;
  thread.pid = static_cast<uint32_t>(pid_);
  events.insert(events.end(), std::max<size_t>(threads_of(pid_).size(), 1) - 1, thread);
  return events;
}

void Watched::end(abi::Ending ending) {
  log.flush();
  if (ending == abi::Ending::none) {
    keep_only(mappings_of(pid_), UINT64_MAX);
    mappings_.count_for_the_last_time(pid_);
    log.flush();
  }
  trace.header().ending = ending;
  trace.save_header();
  trace.close();
}

Watched& WatchedFamily::of(pid_t pid, pid_t parent) {
  if (const auto known = processes_.find(pid); known != processes_.end()) return known->second;
  if (parent == 0) parent = describe_process(pid).value_or(Descendant{}).parent;
  return processes_.try_emplace(pid, settings_, systems_, pid, parent).first->second;
}

void WatchedFamily::receive(const FaultEvent& event) {
  const auto pid = static_cast<pid_t>(event.pid);
  const auto known = processes_.find(pid);
  if (event.kind == FaultEvent::Kind::mapping && (known != processes_.end() || !holds_no_data(event.path)))
    of(pid).add_mapping(event);
  if (event.kind == FaultEvent::Kind::exec && known != processes_.end()) {
    known->second.end(abi::Ending::exec);
    processes_.erase(known);
  }
}

void WatchedFamily::catch_up(const std::vector<Descendant>& running) {
  for (const Descendant& process : running) {
    const uint64_t as_of = realtime_ns();
    const std::vector<FaultEvent> mappings = mappings_of(process.pid);
    const std::scoped_lock lock(mutex);
    if (!mappings.empty()) of(process.pid, process.parent).keep_only(mappings, as_of);
  }
  // Its last events may still be on their way when a process is first missed.
  const std::scoped_lock lock(mutex);
  const std::set<pid_t> missed = std::exchange(missed_once_, {});
  for (auto& [pid, process] : processes_) {
    if (missed.contains(pid)) {
      process.end(abi::Ending::exit);
    } else if (std::ranges::count(running, pid, &Descendant::pid) == 0 && !describe_process(pid)) {
      missed_once_.insert(pid);
    }
  }
  for (const pid_t pid : missed) processes_.erase(pid);
  flush();
}

void WatchedFamily::flush() {
  for (auto& [pid, process] : processes_) process.log.flush();
}

void WatchedFamily::finish() {
  for (auto& [pid, process] : processes_) {
    const std::optional<Descendant> now = describe_process(pid);
    process.end(now && !now->is_zombie ? abi::Ending::none : abi::Ending::exit);
  }
}

}  // namespace readshim::outside
