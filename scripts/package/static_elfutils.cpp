// The static libraries of elfutils 0.192, which Debian 13 has, call these functions and do not contain them.
// Each works on a tree of <search.h>, and is given the place of its root. They are weak and linked last, so
// that any other release keeps its own.
#include <search.h>

using Order = int(const void*, const void*);
using Release = void(void*);

extern "C" {

[[gnu::weak]] void eu_search_tree_init(void** root) { *root = nullptr; }
[[gnu::weak]] void* eu_tsearch(const void* key, void** root, Order* order) {
  return tsearch(key, root, order);
}
[[gnu::weak]] void* eu_tfind(const void* key, void** root, Order* order) { return tfind(key, root, order); }
[[gnu::weak]] void* eu_tdelete(const void* key, void** root, Order* order) {
  return tdelete(key, root, order);
}

[[gnu::weak]] void eu_tdestroy(void** root, Release* release) {
  tdestroy(*root, release);
  eu_search_tree_init(root);
}

[[gnu::weak, gnu::alias("eu_tdestroy")]] void eu_search_tree_fini(void** root, Release* release);
}
