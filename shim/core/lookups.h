// Functions that a program takes straight from libc: by dlsym on a handle, as ctypes and Java's foreign
// functions do, or in a library that is loaded with RTLD_DEEPBIND.
//
// The loader does not search preloaded libraries for those. So just before it looks, the entry in libc's own
// table is pointed at our wrapper. That cannot be done for a function that another library wraps after us,
// since that library finds libc's by the same entry, and would call us in a circle. The guard ends instead.
#pragma once

namespace readshim::shim {

// Call before dlsym and dlvsym.
void before_lookup(const void* handle, const char* name, const void* caller);
// Call before dlopen, and before dlmopen, which may load a second libc.
void before_loading(int flags, bool has_own_libc);

// Call when the libpthread of a split glibc is about to clone a thread. It may have been loaded late.
void before_thread_of_libpthread();

// A program may ask whether its libc has a function, by dlsym or by a weak reference, and must not find a
// wrapper with nothing behind it. For the library's constructor, whether or not the shim is on.
void withdraw_wrappers_of_missing_functions();

}  // namespace readshim::shim
