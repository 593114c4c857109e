#pragma once

#include <string>

#include "shim/abi/policy.h"

namespace readshim {

// What the program itself would have to do, to get what this rule gives a group of its files.
std::string port_advice(const abi::Rule& rule, bool program_maps_them);

}  // namespace readshim
