#pragma once

#include <string_view>

namespace readshim::shim {

// The first mebibyte of a file of /proc or /sys, for as long as this lives. Empty if it cannot be read.
class KernelText {
 public:
  explicit KernelText(const char* path);
  ~KernelText();
  KernelText(const KernelText&) = delete;
  KernelText& operator=(const KernelText&) = delete;

  std::string_view view() const { return {memory_, length_}; }
  bool is_whole() const { return length_ < kRoom; }
  // The rest of the line after `key`, trimmed. Empty if there is none.
  std::string_view field(std::string_view key) const;

 private:
  static constexpr size_t kRoom = 1 << 20;

  char* memory_;
  size_t length_ = 0;
};

}  // namespace readshim::shim
