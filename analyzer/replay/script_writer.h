#pragma once

#include "analyzer/replay/survey.h"

namespace readshim {

// Writes the reads that the survey took, with the opens, closes and hints around them. Returns the number of
// workers, which is the most threads that were reading in the same stretch of time. Throws Error.
size_t write_script(const Summary& summary, const FileFilter& filter, const Survey& survey,
                    const File& script);

}  // namespace readshim
