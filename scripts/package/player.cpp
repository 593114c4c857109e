// The portable archive's player, which unlike its command can load the shim.
#include "analyzer/replay/player.h"

#include <cstdio>

#include "analyzer/base/error.h"

int main(int argc, char** argv) {
  using namespace readshim;
  try {
    if (argc < 2) fail("this program is started by readshim replay");
    play_script(argv[1], Manner::of_words(std::vector<std::string>(argv + 2, argv + argc)));
    return 0;
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "readshim: %s\n", error.what());
    return kOwnFailure;
  }
}
