#include "analyzer/trace/file_table.h"

#include <dirent.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <utility>

namespace readshim {
namespace {

namespace fs = std::filesystem;

bool is_same(const struct stat& status, const abi::FileFact& fact) {
  return status.st_dev == fact.device && status.st_ino == fact.inode;
}

void add_other_name(TracedFile& file, const std::string& name) {
  constexpr size_t kMostNames = 64;
  if (name.empty() || name == file.path || file.other_names.size() >= kMostNames) return;
  if (std::ranges::count(file.other_names, name) == 0) file.other_names.push_back(name);
}

// Nothing if the folder cannot be listed, or has more entries than that.
std::optional<std::set<std::string>> links_in(const std::string& folder, size_t most_entries) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  std::set<std::string> links;
  for (size_t seen = 0; listing && seen < most_entries; ++seen) {
    const dirent* entry = readdir(listing.get());
    if (entry == nullptr) return links;
    if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) links.insert(entry->d_name);
  }
  return std::nullopt;
}

std::string_view lasting_name(const std::string& host) {
  static std::set<std::string> hosts;
  return *hosts.insert(host).first;
}

}  // namespace

FileTable::FileTable(std::vector<TracedFile>& files, size_t expected) : files_(files) {
  files_.reserve(expected + 1);
  by_identity_.reserve(expected);
  files_.emplace_back().path = "(unknown file)";
}

void FileTable::add(Image& image) {
  // Threads may have written the facts a little out of order.
  if (!std::ranges::is_sorted(image.files, {}, &Fact::id)) std::ranges::sort(image.files, {}, &Fact::id);
  if (!std::ranges::is_sorted(image.origins, {}, &abi::OriginFact::file))
    std::ranges::sort(image.origins, {}, &abi::OriginFact::file);
  const std::string_view host = lasting_name(image.host);
  for (; !image.files.empty(); image.files.pop_front()) {
    const Fact& fact = image.files.front();
    while (!image.origins.empty() && image.origins.front().file < fact.id) image.origins.pop_front();
    const auto* origin =
        !image.origins.empty() && image.origins.front().file == fact.id ? &image.origins.front() : nullptr;
    const std::string path = full_path(image, fact);
    const uint32_t index = index_of(host, fact, path, origin != nullptr ? origin->birth_ns : 0);
    TracedFile& file = files_[index];
    file.size = std::max(file.size, fact.size);
    if (!fact.tail.empty()) add_name(index, fact, path);
    const std::string opened_as = origin != nullptr && !origin->tail.empty() ? origin->tail
                                  : fact.resolved == 0 ? fact.tail.substr(fact.tail.rfind('/') + 1)
                                                       : "";
    if (fact.kind == abi::FileKind::regular && !file.path.ends_with("/" + opened_as))
      add_other_name(file, opened_as);
    image.file_indexes.push_back({fact.id, index});
  }
  image.origins.clear();
}

uint32_t FileTable::index_of(std::string_view host, const Fact& fact, const std::string& path,
                             uint64_t birth_ns) {
  // Inode numbers are reused, so without a birth time a file under another name is taken for another file.
  const std::hash<std::string> hash;
  const Identity identity =
      fact.kind != abi::FileKind::regular
          ? Identity{host.data(), UINT64_MAX, fact.kind == abi::FileKind::missing ? 1U : 0U, hash(path)}
          : Identity{host.data(), fact.device, fact.inode, birth_ns != 0 ? birth_ns : hash(path)};
  const auto [found, is_new] = by_identity_.try_emplace(identity, files_.size());
  if (!is_new) return found->second;
  TracedFile& file = files_.emplace_back();
  file.host = host;
  file.path = path;
  file.kind = fact.kind;
  file.inode = fact.inode;
  if (fact.resident != abi::FileFact::kUnknown) file.resident_at_first_use = fact.resident;
  return found->second;
}

// A file keeps its first name if that still leads to it, and otherwise takes the later one, as after a
// rename.
void FileTable::add_name(uint32_t index, const Fact& fact, const std::string& path) {
  TracedFile& file = files_[index];
  if (path == file.path) return;
  struct stat status {};
  const bool first_holds =
      file.host == host_ && stat(file.path.c_str(), &status) == 0 && is_same(status, fact);
  if (!first_holds) std::erase(file.other_names, path);
  add_other_name(file, first_holds ? path : std::exchange(file.path, path));
}

std::string FileTable::full_path(const Image& image, const Fact& fact) {
  if (fact.tail.empty()) return fmt::format("(inode {} on device {})", fact.inode, fact.device);
  if (fact.resolved != 0) return fact.tail;
  std::string path = fact.tail;
  if (fact.folder != 0)
    path = files_[Trace::file_index(image, fact.folder)].path.substr(0, PATH_MAX) + "/" + path;
  if (image.host == host_ && fact.kind != abi::FileKind::missing) {
    if (const auto resolved = resolve(path, fact)) return *resolved;
  }
  path = fs::path(path).lexically_normal();
  if (path.size() > 1 && path.back() == '/') path.pop_back();
  return path;
}

// Follows symbolic links, if the path still leads to the same file.
std::optional<std::string> FileTable::resolve(const std::string& path, const abi::FileFact& fact) {
  // To list a folder takes a tenth as long as to look at each of its files.
  constexpr size_t kManyFiles = 500;
  const size_t name = path.rfind('/') + 1;
  Folder& folder = folders_[path.substr(0, name)];
  if (folder.links && fact.kind == abi::FileKind::regular && !folder.links->contains(&path[name]))
    return folder.resolved + &path[name];
  struct stat status {};
  std::error_code error;
  if (lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && is_same(status, fact)) {
    if (folder.plain_files++ == 0) folder.resolved = fs::canonical(path.substr(0, name), error) / "";
    if (folder.plain_files == kManyFiles && !folder.resolved.empty())
      folder.links = links_in(folder.resolved, 10 * files_.capacity());
    if (!folder.resolved.empty()) return folder.resolved + &path[name];
  }
  if (stat(path.c_str(), &status) != 0 || !is_same(status, fact)) return std::nullopt;
  const fs::path resolved = fs::canonical(path, error);
  return error ? std::nullopt : std::optional<std::string>(resolved);
}

void mark_replaced_files(std::vector<TracedFile>& files) {
  std::vector<std::pair<size_t, TracedFile*>> by_path;  // its hash, which is quicker to sort by
  by_path.reserve(files.size());
  for (TracedFile& file : files) {
    if (file.kind == abi::FileKind::regular)
      by_path.emplace_back(std::hash<std::string>()(file.path) ^ std::hash<const void*>()(file.host.data()),
                           &file);
  }
  std::ranges::sort(by_path);
  for (size_t i = 1; i < by_path.size(); ++i) {
    const auto [hash, earlier] = by_path[i - 1];
    earlier->is_replaced = hash == by_path[i].first && earlier->path == by_path[i].second->path;
  }
}

}  // namespace readshim
