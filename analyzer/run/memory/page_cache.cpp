#include "analyzer/run/memory/page_cache.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "analyzer/base/machine.h"
#include "analyzer/base/optional_calls.h"
#include "analyzer/base/storage.h"
#include "analyzer/base/units.h"
#include "shim/abi/residency.h"
#include "shim/abi/spare_memory.h"

namespace readshim {
namespace {

using units::kMiB;

class Mapped {
 public:
  Mapped(const File& file, uint64_t offset, uint64_t length)
      : length_(length),
        base_(mmap(nullptr, length, PROT_READ, MAP_SHARED, file.fd(), static_cast<off_t>(offset))) {}
  ~Mapped() {
    if (base_ != MAP_FAILED) munmap(base_, length_);
  }
  Mapped(const Mapped&) = delete;
  Mapped& operator=(const Mapped&) = delete;

  char* base() const { return static_cast<char*>(base_); }

  std::optional<uint64_t> resident_pages() const {
    const auto begin = reinterpret_cast<uint64_t>(base_);
    uint64_t bytes = 0;
    const bool seen = base_ != MAP_FAILED &&
                      abi::for_each_cached_run(begin, begin + length_, page_size(), kSystemCall,
                                               [&](uint64_t from, uint64_t to) { bytes += to - from; });
    return seen ? std::optional(bytes / page_size()) : std::nullopt;
  }

 private:
  uint64_t length_;
  void* base_;
};

using Residency = abi::FileSystem::Residency;

bool may_see_residency(const File& file) {
  return may_call(abi::OptionalCall::mincore) &&
         Mapped(file, abi::offset_never_cached(file.size()), 1).resident_pages() == 0U;
}

}  // namespace

std::optional<uint64_t> resident_bytes(const File& file) {
  return file_system_of(file).residency != Residency::unknown ? least_resident_bytes(file) : std::nullopt;
}

std::optional<uint64_t> least_resident_bytes(const File& file) {
  if (file_system_of(file).place == abi::FileSystem::Place::nowhere) return std::nullopt;
  const uint64_t size = file.size();
  if (file_system_of(file).residency == Residency::any_call && may_call(abi::OptionalCall::cachestat)) {
    if (const auto pages = abi::count_cached_pages(file.fd(), 0, 0, kSystemCall))
      return std::min(*pages * page_size(), size);
  }
  constexpr uint64_t kPiece = units::kGiB;
  if (!may_see_residency(file) || size > 256 * kPiece) return std::nullopt;
  uint64_t pages = 0;
  for (uint64_t offset = 0; offset < size; offset += kPiece) {
    const auto resident = Mapped(file, offset, std::min(kPiece, size - offset)).resident_pages();
    if (!resident) return std::nullopt;
    pages += *resident;
  }
  return std::min(pages * page_size(), size);
}

std::optional<uint64_t> resident_bytes(const File& file, const std::vector<abi::Extent>& extents) {
  if (file_system_of(file).residency == Residency::unknown || !may_see_residency(file)) return std::nullopt;
  uint64_t bytes = 0;
  for (const auto [begin, end] : extents) {
    const auto pages = Mapped(file, begin, end - begin).resident_pages();
    if (!pages) return std::nullopt;
    bytes += std::min(*pages * page_size(), end - begin);
  }
  return bytes;
}

uint64_t spare_memory() {
  const auto read = [](std::string_view root, std::string_view group, std::string_view name) {
    return std::istringstream(read_text(fmt::format("{}{}/{}", root, group, name)).value_or(""));
  };
  return abi::spare_memory(read, kSystemCall);
}

void warm(const File& file, const std::vector<abi::Extent>& extents) {
  if (resident_bytes(file) == file.size()) return;
  std::vector<char> buffer(kMiB);
  for (const abi::Extent extent : extents) {
    for (uint64_t at = extent.begin; at < extent.end; at += buffer.size()) {
      if (file.read_at(buffer.data(), std::min(buffer.size(), extent.end - at), at) == 0) return;
    }
  }
}

void evict(const File& file) {
  fdatasync(file.fd());  // dirty pages cannot be dropped
  posix_fadvise(file.fd(), 0, 0, POSIX_FADV_DONTNEED);
}

std::optional<uint64_t> bytes_per_fault(const File& file) {
  constexpr uint64_t kSpan = 2 * kMiB;
  constexpr uint64_t kProbes = 9;
  const File pagemap("/proc/self/pagemap", O_RDONLY);
  const uint64_t length = std::min(kSpan, file.size());
  const uint64_t spans = std::max<uint64_t>(1, file.size() / kSpan);
  if (!pagemap || file_system_of(file).residency == Residency::unknown || !may_see_residency(file))
    return std::nullopt;
  std::vector<uint64_t> found;
  for (uint64_t probe = 0; probe < kProbes; ++probe) {
    const Mapped mapped(file, spans * probe / kProbes * kSpan, length);
    const uint64_t pages = (length + page_size() - 1) / page_size();
    // Only where all is cached, so that looking fetches nothing. Unlike a load, this cannot raise SIGBUS.
    if (mapped.resident_pages() != pages || madvise(mapped.base(), 1, abi::kMadvPopulateRead) != 0) continue;
    const auto begin = reinterpret_cast<uint64_t>(mapped.base());
    uint64_t present = 0;
    abi::for_each_present_run(pagemap.fd(), begin, begin + pages * page_size(), page_size(), kSystemCall,
                              [&](uint64_t from, uint64_t to) { present += to - from; });
    found.push_back(present);
  }
  if (found.empty()) return std::nullopt;
  std::ranges::sort(found);
  return found[found.size() / 2];
}

std::string describe_folios(uint64_t bytes_per_fault) {
  constexpr uint64_t kFaultAround = 64 * units::kKiB;
  return bytes_per_fault > kFaultAround ? units::bytes(static_cast<double>(bytes_per_fault))
                                        : "64 KiB or less";
}

}  // namespace readshim
