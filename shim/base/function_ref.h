#pragma once

#include <type_traits>

namespace readshim::shim {

template <class Signature>
class FunctionRef;

// A callable that is borrowed for the length of one call.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <class Callable>
  requires(!std::is_same_v<Callable, FunctionRef>) FunctionRef(const Callable& callable)
      : callable_(&callable), invoke_([](const void* target, Arguments... arguments) -> Result {
          return static_cast<Result>((*static_cast<const Callable*>(target))(arguments...));
        }) {}

  Result operator()(Arguments... arguments) const { return invoke_(callable_, arguments...); }

 private:
  const void* callable_;
  Result (*invoke_)(const void*, Arguments...);
};

// The call that the program asked for, with libc's convention: -1 and errno.
using RealCall = FunctionRef<long()>;

}  // namespace readshim::shim
