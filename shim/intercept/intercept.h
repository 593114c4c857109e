// To wrap a libc function, add a block to the file of its family:
//
//   INTERCEPT(int, name, (parameters)) { return handle_x(..., [&] { return real_name()(arguments); }); }
//   INTERCEPT_ALIAS(name, other_name)
//
// If it is also a system call, add a case in core/system_calls.cpp.
#pragma once

#include "shim/base/arch.h"
#include "shim/base/real.h"

// The assembler name keeps the definition apart from libc's own declaration, with its attributes and macros.
#define WRAPPER(Result, name, parameters)                                             \
  extern "C" [[gnu::visibility("default")]] Result wrap_##name parameters asm(#name); \
  extern "C" Result wrap_##name parameters

#define INTERCEPT(Result, name, parameters) \
  READSHIM_REAL(Result, name, parameters)   \
  WRAPPER(Result, name, parameters)

// For a function that older versions of glibc lack. A program may look for it by name, and must not find a
// wrapper with nothing behind it. So only a program that was linked with that version, which exports.map must
// list, gets the wrapper.
#define INTERCEPT_SINCE(version, Result, name, parameters)                                     \
  READSHIM_REAL(Result, name, parameters)                                                      \
  extern "C" [[gnu::visibility("default")]] Result wrap_##name parameters asm("since_" #name); \
  asm(".symver since_" #name ", " #name "@GLIBC_" #version);                                   \
  extern "C" Result wrap_##name parameters

// For a function that returns twice, or that asks who called it. The block that follows runs first, and then
// the real function is entered as if the program had called it. The block gets the first three arguments as
// `a`, `b` and `c`, and the address of the `caller`.
#define INTERCEPT_BEFORE(name)                                                                            \
  READSHIM_REAL(void, name, ())                                                                           \
  static void block_for_##name(long a, long b, long c, const void* caller);                               \
  extern "C" [[gnu::used]] void* readshim_enter_##name(long a, long b, long c, const void* caller) {      \
    auto* real = reinterpret_cast<void*>(real_##name());                                                  \
    block_for_##name(a, b, c, caller);                                                                    \
    return real;                                                                                          \
  }                                                                                                       \
  READSHIM_FRAMELESS_WRAPPER(name, readshim_enter_##name);                                                \
  static void block_for_##name([[maybe_unused]] long a, [[maybe_unused]] long b, [[maybe_unused]] long c, \
                               [[maybe_unused]] const void* caller)

// Stands for the parameters of any function: see core/arguments.h.
#define ANY_PARAMETERS (long a, long b, long c, long d, long e, long f)

#define INTERCEPT_ALIAS(name, other) \
  extern "C" [[gnu::visibility("default"), gnu::alias(#name)]] Type_##name wrap_##other asm(#other);

// The one argument that follows `last` in a variadic function.
#define VARIADIC_ARGUMENT(Type, variable, last)  \
  va_list variable##_list;                       \
  va_start(variable##_list, last);               \
  Type variable = va_arg(variable##_list, Type); \
  va_end(variable##_list)
