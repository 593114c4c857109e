#include "shim/files/spare_memory.h"

#include <climits>

#include "shim/abi/spare_memory.h"
#include "shim/base/sys.h"
#include "shim/base/text.h"
#include "shim/files/kernel_text.h"

namespace readshim::shim {

uint64_t spare_memory() {
  const Lock lock;  // for the path, which may not fit on the program's stack
  static READSHIM_INHERITED std::array<char, PATH_MAX> path{};
  return abi::spare_memory(
      [](std::string_view root, std::string_view group, std::string_view name) {
        return KernelText((Text(path) << root << group << '/' << name).c_str());
      },
      [](long number, auto... arguments) { return sys::call(number, arguments...); });
}

}  // namespace readshim::shim
