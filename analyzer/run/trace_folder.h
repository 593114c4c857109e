// Trace folders. Nothing here removes or replaces anything but readshim's own files.
#pragma once

#include <string>

namespace readshim {

// A private folder outside the current one, removed with its traces unless it is moved or kept.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::string& path() const { return path_; }
  // Moves the trace to a folder that passed check_trace_folder(). On failure it stays, and the Error says
  // where.
  void move_to(const std::string& folder);

 private:
  std::string path_;
  bool keep_ = false;
};

// The absolute path. Throws Error unless a trace can go there with nothing lost.
std::string check_trace_folder(const std::string& folder);

// Moves an earlier trace to FOLDER.old, and leaves the folder empty and private.
void make_trace_folder(const std::string& folder);

}  // namespace readshim
