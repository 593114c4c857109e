// bound_to_libc PLUGIN: reads through functions that are taken straight from libc, by name and by a library
// that prefers its own dependencies.
#include "tests/programs/inline.h"

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const int fd = open_data();
  show_read(fd, 1000);
  show_transfer(1000, 0, [&](char* buffer) { return FROM_LIBC(read)(fd, buffer, 1000); });
  const auto in_plugin =
      reinterpret_cast<decltype(&read)>(dlsym(dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND), "read_in_plugin"));
  show_transfer(1000, 0, [&](char* buffer) { return in_plugin(fd, buffer, 1000); });
  show_read(fd, 1000);

  SHOW(dlopen("libm.so.6", RTLD_NOW) != nullptr &&
       dlopen("libutil.so.1", RTLD_NOW) != nullptr);  // the loader's calls are inline
  SHOW(FROM_LIBC(madvise)(map_file(fd, kSize, PROT_READ), kSize, MADV_RANDOM));
  make_file("other", 200'000);
  SHOW(FROM_LIBC(close)(fd));
  SHOW(FROM_LIBC(open)("other", O_RDONLY) == fd);
  show_pread(fd, 1000, 199'500);
}
