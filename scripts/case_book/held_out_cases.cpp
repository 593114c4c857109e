// The cases that were written only once the advisor was done, and are scored apart.
#include "scripts/case_book/case_book.h"

std::span<const Case> held_out_cases() { return {}; }
