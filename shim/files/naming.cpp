#include "shim/files/naming.h"

#include "shim/base/hash.h"
#include "shim/base/settings.h"
#include "shim/base/switchboard.h"
#include "shim/base/text.h"
#include "shim/files/descriptors.h"
#include "shim/files/eviction.h"
#include "shim/files/residency.h"
#include "shim/trace/facts.h"
#include "shim/trace/trace_file.h"
#include "shim/trace/trace_guard.h"

namespace readshim::shim {
namespace {

using abi::FileFact;
using abi::FileKind;

// Asking the kernel for a path costs more than opening a small file. Past this many, small files keep the
// program's spelling, which the analyzer resolves, and tiny ones are not looked for in the page cache.
constexpr uint32_t kAlwaysResolved = 256;
using abi::kSmallFile;
constexpr uint64_t kTinyFile = 64 << 10;

// A file that is opened again under the same name keeps its fact and its rule. A value's top byte holds the
// rule's index + 1, and the rest the fact's address.
using Names = HashCache<32768, 64, 2>;
READSHIM_PER_PROCESS(Names, names);
// Under a switchboard, all the rules that match it too.
READSHIM_PER_PROCESS(Names, rule_sets);
READSHIM_PER_PROCESS(std::atomic<uint32_t>, last_id);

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

FileFact* append_copy(FileFact fact, std::string_view path, uint64_t birth_ns) {
  fact.id = ++last_id;
  fact.folder = 0;
  return writer.append_file(fact, path, birth_ns);
}

FileFact fact_of(const OpenFile& file) {
  return {{}, 0, 0, 0, file.kind, false, file.mount.device, file.inode, file.size, FileFact::kUnknown};
}

// Returns the value to keep in `names`.
uint64_t name_new_file(const Entry& entry, int fd, const Opening* opening, OpenFile& file) {
  FileFact fact = fact_of(file);
  fact.id = ++last_id;
  const bool cheaply = opening != nullptr && !settings.uses_globs && settings.evicted == nullptr &&
                       fact.id > kAlwaysResolved && fact.size < kSmallFile;
  std::string_view path = cheaply ? spelled_path(entry, *opening, fact.folder) : "";
  if (path.empty()) {
    fact.folder = 0;
    path = resolved_path(entry, fd, file.unlinked);
    fact.resolved = !path.empty();
    if (path.empty() && opening != nullptr) path = spelled_path(entry, *opening, fact.folder);  // no /proc
  }
  const bool has_name =
      opening != nullptr && opening->path != nullptr && (opening->flags & O_TMPFILE) != O_TMPFILE;
  const std::string_view alias = has_name ? abi::alias_of(opening->path, path) : "";
  if (switchboard != nullptr) file.matching_rules = rules_matching(path, alias);
  const abi::Rule* rule = settings.policy->match(path, alias);
  const uint64_t rule_number = rule != nullptr ? rule - settings.policy->rules().data() + 1 : 0;
  if (!settings.logging()) return rule_number << 56;
  if (settings.evicted != nullptr) evict_at_first_use(file, fd, path);
  if (!writer.may_name(fact, path)) return rule_number << 56;
  if (file.kind == FileKind::regular && (!cheaply || fact.size >= kTinyFile))
    fact.resident = resident_bytes(file, fd, 0, fact.size).value_or(FileFact::kUnknown);
  return rule_number << 56 | reinterpret_cast<uint64_t>(writer.append_file(fact, path, file.birth_ns, alias));
}

}  // namespace

const abi::Rule* name_file(const Entry& entry, int fd, const Opening* opening, OpenFile& file) {
  const uint32_t session = session_number.load(kAcquire);
  if (!settings.logging() && !settings.uses_globs) return settings.policy->match("");
  // The birth time tells a new file from an old one whose inode number it reuses.
  uint64_t key = mix(mix(file.inode_key + session, file.birth_ns),
                     opening != nullptr && opening->path != nullptr ? opening->path : "");
  // One that got no name while it was small has another try once it is large.
  if (file.size >= kSmallFile && settings.logging() && names.find(key).value_or(1) << 8 == 0)
    key = mix(key, 1);
  const auto matching = switchboard != nullptr ? rule_sets.find(key) : std::optional<uint64_t>(0);
  const auto known = matching ? names.find(key) : std::nullopt;
  file.matching_rules = static_cast<uint32_t>(matching.value_or(0));
  const uint64_t value = known ? *known : name_new_file(entry, fd, opening, file);
  if (!known) names.insert(key, value);
  if (!matching) rule_sets.insert(key, file.matching_rules);
  file.fact = reinterpret_cast<FileFact*>(value << 8 >> 8);
  if (const auto* fact = reinterpret_cast<FileFact*>(value << 8 >> 8)) file.id = fact->id;
  record_size(file);
  file.named_in_session.store(session, kRelease);
  if (switchboard != nullptr) return rule_in_force(file.matching_rules, switchboard->order.load(kRelaxed));
  return value >> 56 != 0 ? &settings.policy->rules()[(value >> 56) - 1] : nullptr;
}

uint32_t name_missing_file(const Entry& entry, const Opening& opening) {
  FileFact fact{{}, 0, 0, 0, FileKind::missing, false, 0, 0, 0, FileFact::kUnknown};
  std::string_view path = spelled_path(entry, opening, fact.folder);
  if (path.empty() && opening.path != nullptr) path = abi::before(opening.path, PATH_MAX);
  const uint64_t key = mix(fact.folder, path);
  if (const auto known = names.find(key)) return static_cast<uint32_t>(*known);
  fact.id = ++last_id;
  if (!writer.may_name(fact, path) || writer.append_fact(fact, path) == nullptr) return 0;
  names.insert(key, fact.id);
  return fact.id;
}

void record_size(const OpenFile& file) {
  FileFact* const fact = shared(const_cast<OpenFile&>(file).fact).load(kRelaxed);  // a new session changes it
  if (fact == nullptr || shared(fact->size).load(kRelaxed) >= file.size.load(kRelaxed)) return;
  const TraceWrite write;
  raise_to(shared(fact->size), file.size.load(kRelaxed));
}

void start_naming_afresh() {
  last_id = 0;
  session_number.fetch_add(1);
}

FileFact* self_contained_fact(const Entry& entry, int fd, const OpenFile& file) {
  if (!settings.logging() || (file.fact != nullptr && file.fact->folder == 0)) return file.fact;
  return append_copy(file.fact != nullptr ? *file.fact : fact_of(file), resolved_path(entry, fd, false),
                     file.birth_ns);
}

FileFact* inherit_fact(const FileFact& fact, uint64_t birth_ns) {
  const uint64_t key = mix(0, reinterpret_cast<uint64_t>(&fact));
  if (const auto known = names.find(key)) return reinterpret_cast<FileFact*>(*known);
  FileFact* copy = append_copy(fact, {reinterpret_cast<const char*>(&fact + 1), fact.length}, birth_ns);
  names.insert(key, reinterpret_cast<uint64_t>(copy));
  return copy;
}

}  // namespace readshim::shim
