#include "shim/files/kernel_text.h"

#include "shim/abi/words.h"
#include "shim/base/sys.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {

KernelText::KernelText(const char* path) : memory_(sys::allocate(kRoom)) {
  const Lock lock;
  const int fd = memory_ != nullptr ? sys::open(lock, path, O_RDONLY) : -1;
  if (fd < 0) return;
  for (long got = 0;
       (got = count_known_read(sys::call(SYS_read, fd, memory_ + length_, kRoom - length_))) > 0;)
    length_ += static_cast<size_t>(got);
  sys::close(fd);
}

std::string_view KernelText::field(std::string_view key) const {
  const std::string_view rest = abi::from(abi::from(view(), view().find(key)), key.size());
  return abi::trim(abi::before(rest, rest.find('\n')));
}

KernelText::~KernelText() {
  if (memory_ != nullptr) sys::unmap(memory_, kRoom);
}

}  // namespace readshim::shim
