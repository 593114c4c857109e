#include "analyzer/replay/mapping_hints.h"

#include <sys/mman.h>

#include "analyzer/base/units.h"
#include "analyzer/replay/script.h"
#include "shim/abi/arithmetic.h"
#include "shim/abi/kernel.h"
#include "shim/abi/mapped_pages.h"

namespace readshim {

bool MappingHints::lasts(const abi::Call& hint) {
  const int advice = hint.kind.argument;
  return advice <= MADV_SEQUENTIAL || advice == MADV_HUGEPAGE || advice == MADV_NOHUGEPAGE;
}

// A forked child, such as a data loader's worker, starts with its parent's mappings and their advice.
MappingHints::Mapped& MappingHints::of(const Image& image, uint32_t file) {
  const auto [found, is_new] = mapped_.try_emplace({&image, file});
  if (!is_new) return found->second;
  const auto parents = by_pid_.find({image.header.parent_pid, file});
  if (image.header.origin == abi::Origin::fork && parents != by_pid_.end()) found->second = *parents->second;
  by_pid_[{image.header.pid, file}] = &found->second;
  return found->second;
}

std::optional<abi::Call> MappingHints::add(const Image& image, uint32_t file, const abi::Call& call) {
  const abi::Op op = call.kind.op;
  if (op != abi::Op::mmap && op != abi::Op::munmap && op != abi::Op::madvise) return std::nullopt;
  Mapped& mapped = of(image, file);
  const uint64_t length = abi::round_up(call.length, kScriptPage);
  abi::Call hint = call;
  if (op == abi::Op::munmap) {
    // The hints stay until the next mmap: touches are timed by another clock, and the last may seem later.
    mapped.bytes = excess(mapped.bytes, length);
    return std::nullopt;
  }
  if (op == abi::Op::mmap) {
    if (mapped.bytes == 0) mapped.hints.clear();
    mapped.bytes += length;
    hint.kind.argument = abi::kMadvPopulateRead;
    return abi::asks_to_populate(static_cast<int>(call.detail >> 8)) ? std::optional(hint) : std::nullopt;
  }
  if (lasts(hint)) {
    // Hints on the order of use replace each other, and so do those on huge pages.
    std::erase_if(mapped.hints, [&](const abi::Call& old) {
      return (old.kind.argument <= MADV_SEQUENTIAL) == (hint.kind.argument <= MADV_SEQUENTIAL) &&
             old.offset == hint.offset && old.length <= hint.length;
    });
    constexpr size_t kMostHints = 1024;
    if (mapped.hints.size() < kMostHints) mapped.hints.push_back(hint);
    return hint;
  }
  // The player's mapping is read-only. Hints that could change the file, or the cache for others, are left
  // out.
  if (abi::is_prefault_hint(hint.kind.argument)) hint.kind.argument = abi::kMadvPopulateRead;
  const int advice = hint.kind.argument;
  return advice == MADV_WILLNEED || advice == MADV_DONTNEED || advice == abi::kMadvPopulateRead
             ? std::optional(hint)
             : std::nullopt;
}

}  // namespace readshim
