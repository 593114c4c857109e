#include "analyzer/replay/manner.h"

#include <algorithm>
#include <array>

#include "analyzer/replay/script.h"

namespace readshim {
namespace {

constexpr std::array<std::pair<std::string_view, bool Manner::*>, 4> kSwitches{
    {{kZeroCopy, &Manner::maps_reads},
     {kPread, &Manner::reads_touches},
     {"warm", &Manner::warms},
     {"shim-maps", &Manner::shim_maps}}};

}  // namespace

std::vector<std::string> Manner::words() const {
  std::vector<std::string> words;
  for (const auto& [word, member] : kSwitches) {
    if (this->*member) words.emplace_back(word);
  }
  if (queue != Queue::none) words.emplace_back(queue == Queue::ring ? "ring" : "threads");
  if (depth > 0) words.push_back(std::string(kDepthIs) + std::to_string(depth));
  return words;
}

Manner Manner::of_words(std::span<const std::string> words) {
  Manner manner;
  for (const std::string& word : words) {
    for (const auto& [name, member] : kSwitches) manner.*member = manner.*member || word == name;
    if (word == "ring") manner.queue = Queue::ring;
    if (word == "threads") manner.queue = Queue::threads;
    if (word.starts_with(kDepthIs))
      manner.depth = std::min<uint64_t>(kMostDepth, std::strtoul(&word[kDepthIs.size()], nullptr, 10));
  }
  return manner;
}

}  // namespace readshim
