// Finds and runs the two outside programs that compiling needs.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "codegen/files.h"
#include "codegen/work_folder.h"
#include "graph/error.h"

namespace ingot {

// clang or lld crashed, was killed or reported an error. It says nothing about whether the model is supported.
class ToolchainError : public Error {
 public:
  ToolchainError(const std::string& message, bool was_killed) : Error(message), was_killed_(was_killed) {}

  // Whether a signal from outside ended the tool, so that the same input may succeed later.
  bool was_killed() const { return was_killed_; }

 private:
  bool was_killed_;
};

// A name without a slash is looked for on PATH.
std::optional<std::filesystem::path> find_program(std::string_view name);

// Each is an Error that says what to install if no version from 19 on is found.
std::filesystem::path find_clang();
std::filesystem::path find_lld();

// Changes when the program is replaced by another version.
std::string identity_of(const std::filesystem::path& program);

// Runs a program without a shell. If it fails, that is a ToolchainError with what it printed.
void run_tool(const std::filesystem::path& program, const std::vector<std::string>& arguments,
              const WorkFolder& folder);

}  // namespace ingot
