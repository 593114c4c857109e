#include "analyzer/trace/trace.h"

#include <sys/stat.h>

#include <deque>
#include <filesystem>
#include <map>

#include "analyzer/base/error.h"
#include "analyzer/base/text.h"
#include "analyzer/trace/file_table.h"

namespace readshim {
namespace {

namespace fs = std::filesystem;

std::string problem_with(const std::string& path, std::string_view problem) {
  return fmt::format("{}: {}", printable(fs::path(path).filename().string()), problem);
}

// Returns the problem with a file that is too new to read, if there is one.
template <class T>
std::string load_all(const std::vector<std::string>& paths, T (*load)(const std::string&),
                     std::vector<T>& loaded, Trace& trace) {
  std::string too_new;
  for (const std::string& path : paths) {
    try {
      loaded.push_back(load(path));
    } catch (const Error& error) {
      trace.problems.push_back(problem_with(path, error.what()));
      if (too_new.empty() && dynamic_cast<const NewerFormat*>(&error) != nullptr)
        too_new = trace.problems.back();
    }
  }
  return too_new;
}

// The folder's trace files, and those of processes that outlived a run and went on writing elsewhere.
std::vector<std::string> list_images(const std::string& folder, Trace& trace) {
  std::map<fs::path, std::string> by_name;
  const auto add = [&](const std::string& from) {
    for (const std::string& path : list_trace_files(from)) by_name[fs::path(path).filename()] = path;
  };
  add(folder);
  for (const RunNotes& run : trace.runs) {
    std::error_code ignored;
    if (run.written_in.empty() || fs::equivalent(run.written_in, folder, ignored)) continue;
    if (const std::string other = continuation_of(run, folder); !other.empty()) {
      add(other);
    } else {
      trace.problems.push_back(
          fmt::format("processes outlived the command and went on writing to {}, which no longer holds this "
                      "trace, so their later reads may be missing",
                      printable(run.written_in)));
    }
  }
  return map_to(by_name, [](const auto& entry) { return entry.second; });
}

// A process in a container has a host name and mounts of its own, but what was attached to ran on our
// machine.
void place_attached_processes(Trace& trace) {
  if (trace.runs.size() != 1) return;
  const RunNotes& run = trace.runs[0];
  if (!run.attachment) return;
  for (Image& image : trace.images) image.host = run.host;
  static std::deque<ForeignMounts> lasting;
  if (run.attachment->mounts && run.host == host_name())
    trace.mounts = &lasting.emplace_back(run.attachment->mounts);
}

void index_files(Trace& trace) {
  size_t most = 0;
  for (const Image& image : trace.images) most = std::max(most, image.files.size());
  FileTable table(trace.files, most);
  for (Image& image : trace.images) {
    table.add(image);
    if (!image.damage.empty()) trace.problems.push_back(problem_with(image.path, image.damage));
  }
  for (TracedFile& file : trace.files) file.mounts = trace.mounts;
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

// A file that is in both has grown in the annex since it was copied.
std::vector<std::string> list_trace_files(const std::string& folder) {
  std::map<fs::path, std::string> by_name;
  for (const std::string& path : list_files(folder, abi::kTraceSuffix))
    by_name[fs::path(path).filename()] = path;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(fs::path(folder) / kAnnexLink, error)) {
    if (entry.path().extension() == abi::kTraceSuffix && !entry.is_symlink(error))
      by_name[entry.path().filename()] = entry.path();
  }
  return map_to(by_name, [](const auto& entry) { return entry.second; });
}

void for_each_image(const std::string& folder, const std::function<void(const Image&)>& visit) {
  for (const std::string& path : list_trace_files(folder)) {
    try {
      visit(load_image(path));
    } catch (const Error&) {
      continue;
    }
  }
}

std::string continuation_of(const RunNotes& run, const std::string& folder) {
  std::error_code ignored;
  const bool is_elsewhere = !run.written_in.empty() && !fs::equivalent(run.written_in, folder, ignored);
  return is_elsewhere && fs::is_regular_file(run.written_in / fs::path(file_name_of(run)), ignored)
             ? run.written_in
             : "";
}

std::optional<Window> Trace::load_window() const {
  std::optional<Window> all;
  for (const RunNotes& run : runs) {
    if (!run.load) continue;
    const Window own{static_cast<double>(run.load->from_realtime_ns - start_realtime_ns),
                     static_cast<double>(run.load->to_realtime_ns - start_realtime_ns)};
    all = all ? Window{std::min(all->from_ns, own.from_ns), std::max(all->to_ns, own.to_ns)} : own;
  }
  return all;
}

Trace load_trace(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    fail("no trace at '{}': {}; make one with `readshim run`, or name its folder", printable(path),
         describe_errno());
  }
  const bool is_folder = S_ISDIR(status.st_mode);
  Trace trace;
  trace.folder = path;
  const std::string new_notes =
      is_folder ? load_all(list_files(path, kNotesSuffix), load_notes, trace.runs, trace) : "";
  const std::string new_image =
      load_all(is_folder ? list_images(path, trace) : std::vector{path}, load_image, trace.images, trace);
  if (trace.images.empty()) {
    if (!new_notes.empty() || !new_image.empty())
      fail("cannot read {}", new_notes.empty() ? new_image : new_notes);
    if (trace.runs.empty() && !trace.problems.empty())
      fail("cannot read {}; trace the program again", trace.problems[0]);
    if (trace.runs.empty()) fail("'{}' holds no trace; make one with `readshim run`", printable(path));
  }
  std::ranges::stable_sort(trace.images, {},
                           [](const Image& image) { return image.header.start_realtime_ns; });
  trace.start_realtime_ns = trace.images.empty() ? UINT64_MAX : trace.images[0].header.start_realtime_ns;
  for (const RunNotes& run : trace.runs)
    trace.start_realtime_ns = std::min(trace.start_realtime_ns, run.start_realtime_ns);
  place_attached_processes(trace);
  index_files(trace);
  mark_replaced_files(trace.files);
  return trace;
}

}  // namespace readshim
