// The arguments of a call whose signature is not spelled out. Both our processors pass up to six integers or
// pointers in registers and return one in a register, so six longs stand for any such parameters.
#pragma once

#include <array>

#include "shim/core/numbers.h"

namespace readshim::shim {

// Sets of arguments.
inline constexpr unsigned kNoArgument = 0, kFirst = 1, kSecond = 2, kThird = 4, kFourth = 8, kFifth = 16;

struct AnyArguments {
  std::array<long, 6> values;

  // With hide_own() applied to the descriptors at these positions.
  [[gnu::always_inline]] AnyArguments hiding(unsigned positions) const {
    AnyArguments hidden = *this;
    for (size_t i = 0; positions >> i != 0; ++i) {
      // Otherwise all 64 bits stay: the next function of this name may be a library's own, and take a
      // pointer.
      const auto fd = static_cast<int>(values[i]);
      if ((positions >> i & 1) != 0 && rarely(hide_own(fd) != fd)) hidden.values[i] = hide_own(fd);
    }
    return hidden;
  }

  template <class Function>
  [[gnu::always_inline]] long pass_to(Function function) const {
    return function(values[0], values[1], values[2], values[3], values[4], values[5]);
  }
};

}  // namespace readshim::shim
