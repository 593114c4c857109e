// Gives the files of one image their ids, densely from 1, and writes their facts. Past the cap, a file has
// the id 0.
#pragma once

#include <unordered_map>

#include "analyzer/ptrace/descriptors.h"
#include "analyzer/ptrace/trace_writer.h"

namespace readshim::outside {

// A file that has a fact in the trace.
struct NamedFile {
  abi::FileFact fact = {};
  std::string path = {};
  uint64_t birth_ns = 0;
  uint64_t position = 0;  // of the fact
};

class FileNames {
 public:
  using Name = std::shared_ptr<NamedFile>;

  FileNames(TraceWriter& trace, FileSystems& systems) : trace_(trace), systems_(systems) {}

  // Null unless it is a file that holds data, as a pipe or a folder does not.
  Name of_data(Descriptor descriptor, const Inode& inode);
  // For whatever has just been opened by this path.
  Name of_opened(Descriptor descriptor, const Inode& inode, std::string_view spelled);
  // For a path that could not be opened, which starts at `folder` if it is relative.
  Name of_missing(Descriptor folder, const std::string& spelled);
  // For a file that another image has named, such as the one that this was forked from.
  Name of_inherited(const NamedFile& file);
  // Null if it has no id yet.
  Name find(const Inode& inode) const;

 private:
  Name append(NamedFile file, std::string_view alias = {});
  Name name(Descriptor descriptor, const Inode& inode, abi::FileKind kind, std::string_view spelled);
  void note_size(NamedFile& file, uint64_t size);

  TraceWriter& trace_;
  FileSystems& systems_;
  uint32_t last_id_ = 0;
  // Both forget all when they are full. A reader joins the facts of a file that was named twice.
  std::unordered_map<uint64_t, Name> by_inode_;
  std::unordered_map<uint64_t, Name> by_name_;
};

}  // namespace readshim::outside
