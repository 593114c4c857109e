// What `readshim prefetch` shows.
#pragma once

#include "analyzer/base/json.h"
#include "analyzer/prefetch/warm_up.h"
#include "analyzer/report/document/document.h"

namespace readshim {

Document document_of(const WarmUp& result);
Json json_of(const WarmUp& result);

}  // namespace readshim
