#pragma once

#include <cstdint>
#include <string>

namespace readshim {

// What decides whether a preloaded library can see a program's reads.
enum class ProgramKind : uint8_t { ordinary, static_program, go, other_machine, privileged };

struct InspectedProgram {
  ProgramKind kind = ProgramKind::ordinary;
  std::string path;  // the interpreter, for a script
};

InspectedProgram inspect_program(const std::string& path);

// By its name alone.
bool is_container_client(const std::string& path);

}  // namespace readshim
