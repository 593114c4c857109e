// Stacks that trouble an unwinder. Links no C++ library; its arguments are two plugins that throw.
#include <dlfcn.h>
#include <link.h>

#include "tests/programs/observe.h"

static int fd = -1;

static int read_some() {
  char buffer[10];
  return static_cast<int>(pread(fd, buffer, sizeof buffer, 0));
}

int main(int argc, char** argv) {
  fd = open_data();
  for (int i = 1; i < argc; ++i) {
    void* plugin = dlopen(argv[i], RTLD_NOW);
    SHOW(reinterpret_cast<long (*)(int)>(dlsym(plugin, "plugin_main"))(fd));
    dlclose(plugin);
  }
  pthread_t thread;
  const auto read_and_exit = [](void*) -> void* {
    read_some();
    pthread_exit(nullptr);
  };
  pthread_create(&thread, nullptr, read_and_exit, nullptr);
  dl_iterate_phdr([](dl_phdr_info*, size_t, void*) { return read_some(); }, nullptr);
  SHOW(pthread_join(thread, nullptr));
#ifdef __x86_64__
  // Generated code with no unwind table and a wild frame pointer: push rbp; mov rbp,rsi; call rdi; pop rbp;
  // ret
  const unsigned char code[] = {0x55, 0x48, 0x89, 0xf5, 0xff, 0xd7, 0x5d, 0xc3};
  void* page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof code);
  closefrom(fd + 1);
  const int input = open("data", O_RDONLY);
  const int output = open("out", O_RDWR | O_CREAT, 0600);
  SHOW(reinterpret_cast<int (*)(int (*)(), long)>(page)(read_some, 0x12345678));
  SHOW(input + output + lseek(input, 0, SEEK_CUR) + lseek(output, 0, SEEK_END));
#endif
}
