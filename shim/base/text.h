// String building without malloc or stdio.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace readshim::shim {

// Appends to a buffer that it keeps NUL-terminated. What does not fit is dropped.
class Text {
 public:
  explicit Text(std::span<char> buffer) : buffer_(buffer) { buffer_[0] = '\0'; }

  Text& operator<<(char c) {
    if (length_ + 1 < buffer_.size()) {
      buffer_[length_++] = c;
      buffer_[length_] = '\0';
    } else {
      overflowed_ = true;
    }
    return *this;
  }
  Text& operator<<(std::string_view text) {
    for (const char c : text) *this << c;
    return *this;
  }
  Text& operator<<(uint64_t number) {
    uint64_t place = 1;
    while (number / place >= 10) place *= 10;
    for (; place > 0; place /= 10) *this << static_cast<char>('0' + number / place % 10);
    return *this;
  }

  char* c_str() const { return buffer_.data(); }
  std::string_view view() const { return {buffer_.data(), length_}; }
  bool overflowed() const { return overflowed_; }

 private:
  std::span<char> buffer_;
  size_t length_ = 0;
  bool overflowed_ = false;
};

// The name under which a descriptor can be opened again. /proc/self has none once the first thread ends.
class DescriptorLink {
 public:
  explicit DescriptorLink(int fd) { Text(buffer_) << "/proc/thread-self/fd/" << static_cast<uint64_t>(fd); }
  const char* c_str() const { return buffer_.data(); }

 private:
  std::array<char, 40> buffer_{};
};

}  // namespace readshim::shim
