// case_book make MIB | list | NAME [fixed]
// Makes the files in the current folder, lists the cases, or runs one and prints its sum.
#include <sys/stat.h>

#include <cinttypes>
#include <fstream>
#include <string_view>

#include "scripts/case_book/case_book.h"

namespace {

void write_random(const std::string& path, uint64_t size) {
  std::mt19937_64 random(size + path.size());
  std::vector<uint64_t> words(std::min(size, kMiB) / sizeof(uint64_t));
  std::ofstream file(path, std::ios::binary);
  for (uint64_t done = 0; done < size; done += kMiB) {
    std::ranges::generate(words, std::ref(random));
    file.write(reinterpret_cast<const char*>(words.data()),
               static_cast<std::streamsize>(words.size() * sizeof(uint64_t)));
  }
  require(file.flush().good(), path.c_str());
}

void make_files(uint64_t size) {
  write_random("data", size);
  mkdir("small", 0777);
  for (uint64_t i = 0, count = small_files(); i < count; ++i) write_random(small_file(i), 16 * kKiB);
  syncfs(Data().fd());
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view name = argc > 1 ? argv[1] : "";
  if (const uint64_t mebibytes = argc == 3 ? std::strtoull(argv[2], nullptr, 10) : 0;
      name == "make" && mebibytes >= 32) {
    make_files(mebibytes * kMiB);
    return 0;
  }
  for (const auto& [cases, set] : {std::pair{cases_of_mappings(), "known"},
                                   {cases_of_reads(), "known"},
                                   {held_out_cases(), "held-out"}}) {
    for (const Case& one : cases) {
      if (name == "list") printf("%s %s %s %s\n", one.name, one.cache, one.finding, set);
      if (name == one.name)
        return printf("%" PRIu64 "\n", one.run(argc > 2 && std::string_view(argv[2]) == "fixed")) > 0 ? 0 : 1;
    }
  }
  if (name != "list") fputs("usage: case_book make MIB (32 or more) | list | NAME [fixed]\n", stderr);
  return name == "list" ? 0 : 2;
}
