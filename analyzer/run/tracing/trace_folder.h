// Trace folders. Nothing here removes or replaces anything but readshim's own files.
//
// A launcher holds an flock on the folder that its command writes to, which is how another sees that the run
// is live. The lock ends with the launcher, however that ends.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "analyzer/base/file.h"
#include "analyzer/run/process/running.h"

namespace readshim {

// A private folder outside the current one, removed with its traces unless it is moved or kept.
class TemporaryFolder {
 public:
  // `user` may write to it too. `destination`, from check_trace_folder(), lets find_run_in_progress() find
  // it.
  explicit TemporaryFolder(const std::optional<User>& user, const std::string& destination = "",
                           bool prefers_disk = false);
  // One that a running process can write to, although it may have a /tmp of its own.
  TemporaryFolder(const RunningProcess& process, const std::string& destination);
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::string& path() const { return path_; }
  const std::string& path_for_process() const { return inner_path_.empty() ? path_ : inner_path_; }
  // Moves the trace to its destination. If processes still write to it, it is copied and also stays, and a
  // reader finds it by RunNotes::written_in. On failure it stays, and the Error says where.
  void move_to_destination(bool is_still_written);

 private:
  bool make_in(const std::string& parent, const std::optional<User>& user);

  std::string destination_;
  bool is_shared_;
  std::string path_;
  std::string inner_path_;
  File inner_parent_;
  File lock_;
  bool keep_ = false;
};

// The folders to try for temporary files, in order. They are outside the current one, which the program may
// search, unless that is allowed.
std::vector<std::filesystem::path> temporary_parents(bool prefers_disk, bool may_be_here = false);
// The default for --max-trace, which is lower where the folder is in memory.
uint64_t room_for_trace(const std::string& folder);
// Does nothing for any other kind of file. Throws std::filesystem::filesystem_error.
void copy_regular_file(const std::filesystem::path& from, const std::filesystem::path& to);

// The absolute path. Throws Error unless a trace can go there with nothing lost.
std::string check_trace_folder(const std::string& folder);

// Moves an earlier trace to FOLDER.old, and leaves the folder empty and private. Keep the result for as long
// as the run lasts. Throws Error if another run has the folder.
[[nodiscard]] File claim_trace_folder(const std::string& folder);

// Where a live run that will end up in `folder` is writing now: the folder itself, or a temporary one.
std::optional<std::string> find_run_in_progress(const std::string& folder);

}  // namespace readshim
