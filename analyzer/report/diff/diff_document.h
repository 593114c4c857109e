#pragma once

#include "analyzer/base/json.h"
#include "analyzer/report/document/document.h"

namespace readshim {

// From a diff's JSON. A page has more rows.
Document diff_document(const Json& diff, bool as_page);

}  // namespace readshim
