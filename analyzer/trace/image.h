// One trace file: a process from one exec or fork to the next. Nothing in it is trusted.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/base/error.h"
#include "shim/abi/trace_format.h"

namespace readshim {

inline constexpr uint64_t kMaxOffset = uint64_t{1} << 62;

struct Image {
  template <class Fact, class Tail>
  struct With : Fact {
    using Head = Fact;
    Tail tail;
  };
  struct Mapping : abi::MappingFact {
    uint64_t position;  // of the fact in the trace file
  };
  struct Prefault : abi::PrefaultFact {
    size_t pages_before;  // the index in `pages` at which its own begin
  };
  struct CallChunk {
    uint64_t position;  // of its first record
    uint32_t length;
  };

  std::string path;
  abi::Header header{};
  std::string host;
  std::vector<std::string> command;
  std::string policy;
  // There may be millions of these, and a deque grows and shrinks with no second copy.
  std::deque<With<abi::FileFact, std::string>> files;
  std::deque<With<abi::OriginFact, std::string>> origins;
  std::deque<abi::TallyFact> tallies;
  std::vector<Mapping> mappings;
  std::vector<With<abi::PagesFact, std::vector<abi::Extent>>> pages;
  std::vector<With<abi::PagesFact, std::vector<abi::Extent>>> cached_pages;
  std::vector<With<abi::PagesFact, std::vector<abi::Extent>>> earlier_pages;
  std::vector<Prefault> prefaults;
  std::vector<abi::VouchedFact> vouched;
  std::vector<abi::CopyFact> copies;
  std::vector<abi::AheadFact> read_ahead;
  std::vector<With<abi::ModuleFact, std::string>> modules;
  std::vector<With<abi::StackFact, std::vector<abi::Frame>>> stacks;
  std::vector<With<abi::ExecFact, std::string>> execs;
  std::vector<abi::ObstacleFact> obstacles;
  std::vector<With<abi::ForbiddenFact, std::string>> forbidden;
  abi::FailureFact failure{};
  double eviction_seconds = 0;
  std::vector<CallChunk> call_chunks;
  std::string damage;  // empty if the file is whole

  struct FileIndex {
    uint32_t id;
    uint32_t index;  // in Trace::files
  };
  std::vector<FileIndex> file_indexes;  // by id

  double ns_per_tick() const;
  // Nanoseconds from the image's start.
  double since_start(uint64_t ticks) const {
    return static_cast<double>(static_cast<int64_t>(ticks - header.start.ticks)) * ns_per_tick();
  }
};

// A file of a trace that a later version wrote.
struct NewerFormat : Error {
  using Error::Error;
};

// Reads the header and the facts. Throws Error if the file is not a trace that this version can read.
Image load_image(const std::string& path);

// Whether the file starts as a trace does, or has the name of one and was cut off before it could.
bool looks_like_image(const std::string& path);

}  // namespace readshim
