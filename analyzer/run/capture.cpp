#include "analyzer/run/capture.h"

#include <unistd.h>

#include <functional>
#include <string_view>

namespace readshim {

bool Capture::read_from(int fd) {
  current_.resize(kBlock);
  const ssize_t got = read(fd, &current_[filled_], kBlock - filled_);
  if (got <= 0) return false;
  filled_ += static_cast<size_t>(got);
  if (filled_ == kBlock) {
    digest_ = digest();
    current_.swap(blocks_++ == 0 ? first_ : previous_);
    filled_ = 0;
  }
  return true;
}

uint64_t Capture::digest() const {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  return (digest_ + 1) * kOdd + std::hash<std::string_view>()({current_.data(), filled_});
}

std::string Capture::text() const {
  return first_ + (blocks_ > 2 ? "\n" : "") + previous_ + current_.substr(0, filled_);
}

}  // namespace readshim
