// Where the command's processes write their traces once they have changed user.
//
// A trace folder is closed to all but its owner, and may lie where other users cannot go at all. So a command
// that may change user also gets a SecretFolder, which a link in the trace folder leads to.
#pragma once

#include <string>

#include "analyzer/run/process/secret_folder.h"

namespace readshim {

class Annex {
 public:
  explicit Annex(const std::string& trace_folder);
  ~Annex();
  Annex(const Annex&) = delete;
  Annex& operator=(const Annex&) = delete;

  // Empty if none could be made.
  std::string path() const { return folder_.path(); }
  // Copies its files to the trace folder, and returns whether there were any. It stays, with its link, if it
  // is still written to or they cannot be copied.
  bool hand_over(bool is_still_written);

  // Removes the one that stayed with an earlier trace.
  static void remove(const std::string& trace_folder);

 private:
  std::filesystem::path link_;
  SecretFolder folder_;
};

}  // namespace readshim
