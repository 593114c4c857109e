#include "analyzer/run/process/capture.h"

#include <unistd.h>

#include <functional>
#include <string_view>

#include "analyzer/base/text.h"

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

std::vector<std::string> Capture::last_lines() const {
  constexpr size_t kLines = 12;
  const std::vector<std::string> lines = split(text(), '\n');
  return map_to(std::span(lines).last(std::min(lines.size(), kLines)),
                [](auto& line) { return excerpt(line, 500); });
}

std::string Capture::text() const {
  const std::string end = previous_ + current_.substr(0, filled_);
  if (is_whole()) return first_ + end;
  // A number beside the gap may have lost digits or its unit, so each part is cut back to a sure boundary.
  constexpr const char* kBoundaries = "\n\r\";";
  return first_.substr(0, first_.find_last_of(kBoundaries) + 1) + "\n" +
         end.substr(std::min(end.find_first_of(kBoundaries), end.size()));
}

}  // namespace readshim
