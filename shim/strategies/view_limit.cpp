#include "shim/strategies/view_limit.h"

#include <algorithm>
#include <optional>

#include "shim/abi/words.h"
#include "shim/base/sys.h"
#include "shim/files/kernel_text.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {
namespace {

// An eighth of the usual limit. Few programs need more, so the rest are spared the asking.
constexpr size_t kWithoutAsking = 4096;

READSHIM_PER_PROCESS(size_t, most_views);

std::optional<uint64_t> count_mappings() {
  constexpr size_t kRoom = 64 << 10;
  const Lock lock;
  const int fd = sys::open(lock, "/proc/thread-self/maps", O_RDONLY);
  if (fd < 0) return std::nullopt;
  char* text = sys::allocate(kRoom);
  uint64_t lines = 0;
  long got = -ENOMEM;
  while (text != nullptr && (got = count_known_read(sys::call(SYS_read, fd, text, kRoom))) > 0)
    lines += std::count(text, text + got, '\n');
  if (text != nullptr) sys::unmap(text, kRoom);
  sys::close(fd);
  return got == 0 ? std::optional(lines) : std::nullopt;
}

// A third of the mappings that the program leaves free.
size_t find_most_views(size_t views) {
  const auto limit = abi::parse_size(abi::trim(KernelText("/proc/sys/vm/max_map_count").view()));
  const auto in_use = limit ? count_mappings() : std::nullopt;
  if (!in_use || *in_use > *limit) return views;
  return std::max(views, (*limit - *in_use + 2 * views) / 3 / 2);
}

}  // namespace

bool has_room_for_view(size_t views) {
  if (views < kWithoutAsking) return true;
  if (most_views == 0) most_views = find_most_views(views);
  return views < most_views;
}

}  // namespace readshim::shim
