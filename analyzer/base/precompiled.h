// Most of the analyzer's files need these headers, so GCC parses them once for all. Each file still includes
// what it uses, since other compilers and clang-tidy do without this one.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>
