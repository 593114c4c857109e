// System calls that pass every wrapper by.
#pragma once

#include <dlfcn.h>

#include <array>

#include "shim/base/arch.h"
#include "tests/programs/observe.h"

// Made by an instruction in the program itself, as rustix and Go make them. Returns what libc would.
template <class... Arguments>
long inline_call(long number, Arguments... arguments) {
  const std::array<long, 6> all{(long)arguments...};
  const long result =
      readshim::shim::arch::system_call(number, all[0], all[1], all[2], all[3], all[4], all[5]);
  if (result >= 0 || result < -4095) return result;
  errno = static_cast<int>(-result);
  return -1;
}

inline long show_inline_read(int fd, size_t length) {
  return show_transfer(length, 0, [&](char* buffer) { return inline_call(SYS_read, fd, buffer, length); });
}

inline void show_mask_and_read(int fd) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  SHOW(sigismember(&mask, SIGSYS));
  show_read(fd, 100);
  show_inline_read(fd, 100);
}

// Asked of libc by name, as ctypes and Java's foreign functions ask.
#define FROM_LIBC(name) reinterpret_cast<decltype(&(name))>(dlsym(dlopen("libc.so.6", RTLD_NOW), #name))
