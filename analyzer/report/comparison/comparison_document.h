#pragma once

#include "analyzer/base/json.h"
#include "analyzer/report/document/document.h"

namespace readshim {

// From a result's JSON. A page has charts, and leads with the verdict.
Document comparison_document(const Json& result, bool as_page);

}  // namespace readshim
