#include "analyzer/trace/inspector.h"

#include <unistd.h>

#include "analyzer/base/storage.h"

namespace readshim {

Inspector::Inspector(const Trace& trace, bool takes_changed_files)
    : takes_changed_files_(takes_changed_files) {
  for (const RunNotes& run : trace.runs) {
    for (const FinalState& state : run.files) final_states_[state.path] = &state;
    end_ns_ = std::max(end_ns_, run.start_realtime_ns + static_cast<uint64_t>(run.usage.wall_seconds * 1e9));
  }
  for (const Image& image : trace.images) {
    end_ns_ = std::max(end_ns_, image.header.start_realtime_ns +
                                    (image.header.latest.monotonic_ns - image.header.start.monotonic_ns));
  }
}

// A path from a trace is never opened before its kind is known.
std::string_view Inspector::fault_of(const TracedFile& file, uint64_t read_end) const {
  if (file.is_replaced) return "replaced";
  const std::string path = file.path_here();
  if (path.empty() && file.mounts != nullptr) return kOutOfReach;
  const File handle(path, O_PATH);
  struct stat status {};
  if (!path.starts_with('/') || !handle || fstat(handle.fd(), &status) != 0)
    return errno == EACCES ? "unreadable" : "missing";
  const bool is_device = S_ISBLK(status.st_mode) && file.kind == abi::FileKind::block_device;
  if (!is_device &&
      (!S_ISREG(status.st_mode) || file_system_of(handle).place == abi::FileSystem::Place::nowhere))
    return "not an ordinary file";
  if (access(path.c_str(), R_OK) != 0) return "unreadable";
  if (is_device) return "";
  const auto size = static_cast<uint64_t>(status.st_size);
  if (size < read_end) return kShorter;
  return !takes_changed_files_ && has_changed(file, status) ? kChanged : "";
}

bool Inspector::has_changed(const TracedFile& file, const struct stat& status) const {
  const auto size = static_cast<uint64_t>(status.st_size);
  const auto state = final_states_.find(file.path);
  const bool has_state = state != final_states_.end();
  // A copy on another machine has times of its own.
  if (file.host != host_) return has_state ? size != state->second->size : size < file.size;
  const uint64_t modified_ns = in_ns(status.st_mtim);
  if (has_state && state->second->modified_ns)
    return size != state->second->size || modified_ns != state->second->modified_ns;
  return modified_ns > end_ns_;
}

}  // namespace readshim
