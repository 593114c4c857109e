// Reads from another library's constructor and destructor.
#include "tests/programs/observe.h"

long read_by_constructor();

int main() { SHOW(read_by_constructor()); }
