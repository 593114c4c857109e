// How one arm plays a script.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace readshim {

// The `io` of the arms that are not policies. That of a depth ends in its number.
inline constexpr const char* kZeroCopy = "zero-copy";
inline constexpr const char* kPread = "pread";
inline constexpr std::string_view kDepthIs = "depth=";

struct Manner {
  // What keeps reads in flight. With `none`, each is waited for, whatever its depth.
  enum class Queue : uint8_t { none, ring, threads };

  bool maps_reads = false;     // the bytes of a read are used in a mapping
  bool reads_touches = false;  // the pages of the program's mappings are read
  bool warms = false;          // it takes the steps that warm a mapping
  bool shim_maps = false;      // so a read is what warms one
  Queue queue = Queue::none;
  uint32_t depth = 0;  // for every read; 0 keeps the recorded one

  // For the player's command line, and back.
  std::vector<std::string> words() const;
  static Manner of_words(std::span<const std::string> words);
};

}  // namespace readshim
