// A network as a static library and a C header, for the user's own Cortex-M firmware.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "codegen/files.h"
#include "codegen/program.h"

namespace ingot {

struct Library {
  std::string name;  // A C identifier, which all its symbols and macros start with.
  std::string header;
  std::string archive;

  std::filesystem::path get_archive_path(const std::filesystem::path& directory) const {
    return directory / ("lib" + name + ".a");
  }
  std::filesystem::path get_header_path(const std::filesystem::path& directory) const {
    return directory / (name + ".h");
  }
  // Writes NAME.h and libNAME.a, and makes the folder if need be.
  void write(const std::filesystem::path& folder) const;
};

// The name is `title` in lower case, with an underscore for whatever C does not allow.
Library make_library(const Program& program, const Target& target, std::string_view title);

}  // namespace ingot
