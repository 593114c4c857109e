#include "analyzer/run/tracing/annex.h"

#include <unistd.h>

#include "analyzer/run/tracing/trace_folder.h"
#include "analyzer/trace/trace.h"

namespace readshim {

namespace fs = std::filesystem;

Annex::Annex(const std::string& trace_folder)
    : link_(fs::path(trace_folder) / kAnnexLink), folder_(temporary_parents(true)) {
  std::error_code ignored;
  if (folder_) fs::create_symlink(folder_.path(), link_, ignored);
}

Annex::~Annex() {
  if (folder_) unlink(link_.c_str());
}

bool Annex::hand_over(bool is_still_written) {
  if (!folder_) return false;
  bool has_files = false;
  bool must_stay = is_still_written;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder_.path(), error)) {
    if (entry.path().extension() != abi::kTraceSuffix) continue;
    has_files = true;
    try {
      copy_regular_file(entry, link_.parent_path() / entry.path().filename());
    } catch (const fs::filesystem_error&) {
      must_stay = true;
    }
  }
  if (must_stay) {
    folder_.keep();
  } else {
    remove(link_.parent_path());
  }
  return has_files;
}

void Annex::remove(const std::string& trace_folder) {
  const fs::path link = fs::path(trace_folder) / kAnnexLink;
  std::error_code error;
  const fs::path folder = fs::read_symlink(link, error);
  if (!SecretFolder::has_such_a_name(folder)) return;
  SecretFolder::remove(folder);
  unlink(link.c_str());
}

}  // namespace readshim
