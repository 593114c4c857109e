// Loading a list of pages into the page cache.
//
// POSIX_FADV_WILLNEED starts a read and does not wait for it, so one thread can keep many in flight, on any
// kernel and with no privilege. But it is only advice, and reports no error. So each request is later read in
// the ordinary way, which waits for it, and fetches whatever the advice did not.
#pragma once

#include <functional>
#include <map>

#include "analyzer/prefetch/fetch_list.h"

namespace readshim {

inline constexpr size_t kDefaultFetchDepth = 128;

// Keeps up to `depth` requests in flight. Before each, `goes_on` is told how many have been started. If it
// says no, only those in flight are waited for. Returns the files that could not be read, each with its
// errno.
std::map<std::string, int> fetch(const FetchList& list, size_t depth,
                                 const std::function<bool(size_t)>& goes_on);

// How many of the list's bytes the page cache lacks. Nothing if the kernel hides that for one of its files.
std::optional<uint64_t> missing_bytes(const FetchList& list);

}  // namespace readshim
