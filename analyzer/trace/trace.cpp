#include "analyzer/trace/trace.h"

#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "analyzer/base/error.h"
#include "analyzer/base/machine.h"
#include "analyzer/base/text.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;

// Gives one index to each path on each host.
class FileTable {
 public:
  explicit FileTable(std::vector<TracedFile>& files) : files_(files) {
    files_.push_back({"", "(unknown file)", {}, 0, {}});
  }

  void add(Image& image) {
    for (const auto& fact : image.files) {
      const std::string path = full_path(image, fact);
      const bool missing = fact.kind == abi::FileKind::missing;
      const auto [found, is_new] =
          indexes_.try_emplace(image.host + (missing ? '\1' : '\0') + path, files_.size());
      if (is_new) {
        files_.push_back({image.host, path, fact.kind, 0, {}});
        if (fact.resident != abi::FileFact::kUnknown) files_.back().resident_at_first_use = fact.resident;
      }
      TracedFile& file = files_[found->second];
      file.size = std::max(file.size, fact.size);
      image.file_indexes[fact.id] = found->second;
    }
    image.files = {};
  }

 private:
  std::string full_path(const Image& image, const Image::With<abi::FileFact, std::string>& fact) {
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
  std::optional<std::string> resolve(const fs::path& path, const abi::FileFact& fact) {
    struct stat status {};
    const auto is_same = [&] { return status.st_dev == fact.device && status.st_ino == fact.inode; };
    std::error_code error;
    if (lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && is_same()) {
      const auto [folder, is_new] = folders_.try_emplace(path.parent_path());
      if (is_new) folder->second = fs::canonical(path.parent_path(), error);
      if (!folder->second.empty()) return folder->second / path.filename();
    }
    if (stat(path.c_str(), &status) != 0 || !is_same()) return std::nullopt;
    const fs::path resolved = fs::canonical(path, error);
    return error ? std::nullopt : std::optional<std::string>(resolved);
  }

  std::vector<TracedFile>& files_;
  std::unordered_map<std::string, uint32_t> indexes_;
  std::unordered_map<std::string, fs::path> folders_;
  std::string host_ = host_name();
};

std::string problem_with(const std::string& path, std::string_view problem) {
  return fmt::format("{}: {}", printable(fs::path(path).filename().string()), problem);
}

template <class T>
void load_all(const std::vector<std::string>& paths, T (*load)(const std::string&), std::vector<T>& loaded,
              Trace& trace) {
  for (const std::string& path : paths) {
    try {
      loaded.push_back(load(path));
    } catch (const Error& error) {
      trace.problems.push_back(problem_with(path, error.what()));
    }
  }
}

}  // namespace

std::vector<std::string> list_files(const std::string& folder, std::string_view suffix) {
  std::error_code error;
  std::vector<std::string> paths;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().string().ends_with(suffix)) paths.push_back(entry.path());
  }
  if (error)
    fail("cannot read the folder '{}': {}; check its name and permissions", printable(folder),
         error.message());
  std::ranges::sort(paths);
  return paths;
}

Trace load_trace(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    fail("no trace at '{}': {}; make one with `readshim run`, or name its folder", printable(path),
         describe_errno());
  }
  const bool is_folder = S_ISDIR(status.st_mode);
  Trace trace;
  load_all(is_folder ? list_files(path, abi::kTraceSuffix) : std::vector{path}, load_image, trace.images,
           trace);
  if (is_folder) load_all(list_files(path, kNotesSuffix), load_notes, trace.runs, trace);
  if (trace.images.empty()) {
    const auto newer =
        std::ranges::find_if(trace.problems, [](auto& text) { return text.ends_with("upgrade readshim"); });
    if (newer != trace.problems.end()) fail("cannot read {}", *newer);
    if (trace.runs.empty() && !trace.problems.empty())
      fail("cannot read {}; trace the program again", trace.problems[0]);
    if (trace.runs.empty()) fail("'{}' holds no trace; make one with `readshim run`", printable(path));
  }
  std::ranges::stable_sort(trace.images, {},
                           [](const Image& image) { return image.header.start_realtime_ns; });
  trace.start_realtime_ns = trace.images.empty() ? UINT64_MAX : trace.images[0].header.start_realtime_ns;
  for (const RunNotes& run : trace.runs)
    trace.start_realtime_ns = std::min(trace.start_realtime_ns, run.start_realtime_ns);
  FileTable table(trace.files);
  for (Image& image : trace.images) {
    table.add(image);
    if (!image.damage.empty()) trace.problems.push_back(problem_with(image.path, image.damage));
  }
  return trace;
}

}  // namespace readshim
