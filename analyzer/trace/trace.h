// A trace folder: every process image in it, from any number of hosts, and the files that they name.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/trace/image.h"
#include "analyzer/trace/policy.h"
#include "analyzer/trace/run_notes.h"

namespace readshim {

struct TracedFile : FileNames {
  std::string_view host;     // lasts as long as the program
  bool is_replaced = false;  // a later file has its path
  abi::FileKind kind = abi::FileKind::regular;
  uint64_t size = 0;  // the largest seen
  std::optional<uint64_t> resident_at_first_use;
  uint64_t inode = 0;
  const ForeignMounts* mounts = nullptr;  // if the process had its own; lasts as long as the program

  // The path by which we can open it. Empty if it is known that none leads to it.
  std::string path_here() const { return mounts != nullptr ? mounts->find(path, inode).value_or("") : path; }
};

// A part of a trace, in nanoseconds from its start.
struct Window {
  double from_ns = 0;
  double to_ns = 0;

  double seconds() const { return (to_ns - from_ns) / 1e9; }
};

struct Trace {
  static constexpr uint32_t kNoFile = 0;

  std::string folder;         // where the notes are
  std::vector<Image> images;  // by start time
  std::vector<RunNotes> runs;
  std::vector<TracedFile> files;  // files[kNoFile] stands for calls that name none
  std::vector<std::string> problems;
  uint64_t start_realtime_ns = 0;
  const ForeignMounts* mounts = nullptr;  // as for a file

  static uint32_t file_index(const Image& image, uint32_t id) {
    // Ids count up from 1, and few are skipped.
    if (id - 1 < image.file_indexes.size() && image.file_indexes[id - 1].id == id)
      return image.file_indexes[id - 1].index;
    const auto found = std::ranges::lower_bound(image.file_indexes, id, {}, &Image::FileIndex::id);
    return found != image.file_indexes.end() && found->id == id ? found->index : kNoFile;
  }
  // Nanoseconds from the start of the trace.
  double time_of(const Image& image, uint64_t ticks) const {
    return static_cast<double>(image.header.start_realtime_ns - start_realtime_ns) + image.since_start(ticks);
  }
  // When its servers were under their load. Nothing if it has no server.
  std::optional<Window> load_window() const;
};

// `path` is a folder or one trace file. Reads what it can; throws Error if that is nothing.
Trace load_trace(const std::string& path);

// The folder in which the run's processes went on writing after its trace was copied to `folder`. Empty if
// there is none, or it is gone.
std::string continuation_of(const RunNotes& run, const std::string& folder);

// In a trace folder, a symbolic link to where processes of other users are writing: see run/tracing/annex.h.
inline constexpr std::string_view kAnnexLink = "annex";
// The paths of the trace files in the folder and its annex, in the order of their names.
std::vector<std::string> list_trace_files(const std::string& folder);
// Visits each trace file of the folder that can be read. A report names the others.
void for_each_image(const std::string& folder, const std::function<void(const Image&)>& visit);
// The paths of the folder's entries that end in `suffix`, sorted.
std::vector<std::string> list_files(const std::string& folder, std::string_view suffix);

}  // namespace readshim
