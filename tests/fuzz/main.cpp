#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/targets.h"

// READSHIM_FUZZ picks the target.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const kTarget = std::getenv("READSHIM_FUZZ");
  const bool is_policy = kTarget != nullptr && std::string_view(kTarget) == "policy";
  (is_policy ? exercise_policy : exercise_trace)({reinterpret_cast<const char*>(data), size});
  return 0;
}
