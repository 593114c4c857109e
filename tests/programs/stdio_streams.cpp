// Every way of reading through stdio and C++ streams.
#include <cwchar>
#include <fstream>

#include "tests/programs/observe.h"

int main() {
  FILE* text = fopen("data", "w");
  for (int i = 0; i < 100'000; ++i) fprintf(text, "%d words\n", i);
  fclose(text);
  FILE* stream = fopen("data", "r");
  static char buffer[100'000];
  char* line = nullptr;
  size_t room = 0;
  SHOW(getc(stream) + ungetc('7', stream));
  SHOW(fscanf(stream, "%20s", buffer) + checksum(buffer, 20));
  SHOW(getline(&line, &room, stream));
  SHOW(fread(buffer, 1, sizeof buffer, stream) + checksum(buffer, sizeof buffer));
  SHOW(fseek(stream, -500, SEEK_END) + ftell(stream));
  SHOW(checksum(fgets(buffer, 100, stream), 100));
  SHOW(fflush(stream) + lseek(fileno(stream), 0, SEEK_CUR));
  FILE* wide = fopen("data", "r");
  long sum = 0;
  for (wint_t c = 0; (c = fgetwc(wide)) != WEOF;) sum += c;
  SHOW(sum);
  SHOW(freopen("data", "r", stdin) != nullptr);
  SHOW(getchar());
  std::ifstream file("data");
  for (std::string word; file >> word;) sum += word[0];
  SHOW(sum);
}
