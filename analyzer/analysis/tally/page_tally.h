#pragma once

#include <functional>

#include "analyzer/analysis/tally/file_tally.h"

namespace readshim {

// Hands each file its mappings, and the pages that the shim counted or the launcher sampled in them.
class PageTally {
 public:
  explicit PageTally(const Trace& trace);

  // `tally_of` takes a file id of the image, and may return null.
  void add(const Image& image, const std::function<FileTally*(uint32_t)>& tally_of) const;

 private:
  const Trace& trace_;
  std::map<std::string, std::map<uint32_t, const SampledPages*>> samples_;  // by image, then mapping
};

}  // namespace readshim
