#include "analyzer/prefetch/fetch.h"

#include <unistd.h>

#include <unordered_map>

#include "analyzer/run/memory/page_cache.h"

namespace readshim {
namespace {

class Fetcher {
 public:
  explicit Fetcher(const FetchList& list) : list_(list) {}

  void start(const FetchList::Request& request) {
    if (const File& file = open(request.file))
      posix_fadvise(file.fd(), static_cast<off_t>(request.offset), request.length, POSIX_FADV_WILLNEED);
  }

  void wait_for(const FetchList::Request& request) {
    const File& file = open(request.file);
    if (!file) return;
    errno = 0;  // and stays so at the end of the file
    if (file.read_at(buffer_.data(), request.length, request.offset) < request.length && errno != 0)
      errors_.try_emplace(list_.paths[request.file], errno);
  }

  const std::map<std::string, int>& errors() const { return errors_; }

 private:
  const File& open(uint32_t index) {
    constexpr size_t kMostOpen = 512;
    if (const auto found = open_.find(index); found != open_.end()) return found->second;
    const std::string& path = list_.paths[index];
    File file = File::regular(path);
    if (open_.size() >= kMostOpen || (!file && errno == EMFILE)) {
      open_.clear();
      if (!file) file = File::regular(path);
    }
    if (file) {
      posix_fadvise(file.fd(), 0, 0,
                    POSIX_FADV_RANDOM);  // or a read that misses would fetch its neighbours too
    } else {
      errors_.try_emplace(path, errno);
    }
    return open_[index] = std::move(file);
  }

  const FetchList& list_;
  std::unordered_map<uint32_t, File> open_;
  std::vector<char> buffer_ = std::vector<char>(FetchList::kLongestRequest);
  std::map<std::string, int> errors_;
};

}  // namespace

std::map<std::string, int> fetch(const FetchList& list, size_t depth,
                                 const std::function<bool(size_t)>& goes_on) {
  Fetcher fetcher(list);
  size_t started = 0;
  size_t done = 0;
  while (started < list.requests.size() && goes_on(started)) {
    if (started - done == depth) fetcher.wait_for(list.requests[done++]);
    fetcher.start(list.requests[started++]);
  }
  while (done < started) fetcher.wait_for(list.requests[done++]);
  return fetcher.errors();
}

std::optional<uint64_t> missing_bytes(const FetchList& list) {
  std::vector<std::vector<abi::Extent>> extents(list.paths.size());
  for (const FetchList::Request& request : list.requests)
    extents[request.file].push_back({request.offset, request.offset + request.length});
  uint64_t missing = list.bytes;
  for (size_t i = 0; i < extents.size(); ++i) {
    const File file = File::regular(list.paths[i]);
    const auto cached = file ? resident_bytes(file, extents[i]) : 0;
    if (!cached) return std::nullopt;
    missing -= *cached;
  }
  return missing;
}

}  // namespace readshim
