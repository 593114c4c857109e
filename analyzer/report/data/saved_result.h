// Opening a result that was saved as JSON.
#pragma once

#include <optional>
#include <string>

#include "analyzer/base/json.h"

namespace readshim {

// Nothing if `path` is not JSON, as a trace is not. Throws Error for JSON that is no result.
std::optional<Json> load_result(const std::string& path);
inline bool is_diff(const Json& result) { return result.value("kind", Json()) == "diff"; }

}  // namespace readshim
