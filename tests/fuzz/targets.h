// What the fuzzers do with an input. The unit tests run the inputs that once failed through the same code.
#pragma once

#include <string_view>

void exercise_policy(std::string_view input);
// The input is a trace file, or the launcher's notes if it starts with '{'.
void exercise_trace(std::string_view input);
