// System calls that readshim can do without, and that a seccomp allow-list may lack.
//
// A filter cannot be inspected, and its answer to a call that it lacks may be to kill. So under a filter the
// shim makes none of these, unless the launcher has tried them in a child and says which ones were harmless:
//
//   READSHIM_SAFE_CALLS=1:cachestat,mincore
//
// The number counts the filters that were in force. If a process has another number, the list is void.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace readshim::abi {

enum class OptionalCall : uint8_t { cachestat, mincore, userfaultfd, io_uring, file_handle, aio, memfd };
inline constexpr std::array<std::string_view, 7> kOptionalCallNames{
    "cachestat", "mincore", "userfaultfd", "io_uring", "name_to_handle_at", "aio", "memfd_create"};

}  // namespace readshim::abi
