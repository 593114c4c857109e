// Where readshim's own files are.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace readshim {

std::filesystem::path own_program();
// How a shell can start it: "readshim" if PATH leads to it, and otherwise by its path.
std::string own_command();
// That, quoted for a shell, and then `rest`.
std::string own_line(const std::string& rest);
// Throws Error.
std::filesystem::path own_library();
// The folder in which the portable archive has the programs and libraries that a system may lack. Nothing in
// any other build.
std::optional<std::filesystem::path> bundle_folder();
// The top folder of an unpacked portable archive: this one, or the one that `make portable` left in our
// build.
std::optional<std::filesystem::path> portable_folder();

}  // namespace readshim
