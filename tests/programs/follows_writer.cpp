// Another process changes the bytes just ahead of a reader, which has had time to trust the file.
#include <sys/stat.h>

#include "tests/programs/observe.h"

int main() {
  make_file("data", kSize);
  const Helper by_call([] { pwrite(open("data", O_WRONLY), "by a call", 9, 40'010); });
  const Helper by_store([] { map_file(open("data", O_RDWR), kSize, PROT_WRITE)[81'010] = 0; });
  const Helper keeping_the_time([] {
    struct stat before {};
    const int fd = open("data", O_WRONLY);
    fstat(fd, &before);
    pwrite(fd, "unnoticed", 9, 122'010);
    const timespec times[] = {before.st_atim, before.st_mtim};
    futimens(fd, times);
  });
  for (const Helper* writer : {&by_call, &by_store, &keeping_the_time}) {
    static off_t start = 0;
    const int fd = open("data", O_RDONLY);
    let_files_age();
    lseek(fd, start, SEEK_SET);
    for (int i = 0; i < 40; ++i) show_read(fd, 1000);
    writer->run();
    show_read(fd, 1000);
    start = lseek(fd, 0, SEEK_CUR);
    close(fd);
  }
}
