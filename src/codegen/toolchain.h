// Drives clang and lld over freestanding code: networks, agents and firmware alike.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/files.h"
#include "codegen/target.h"

namespace ingot {

// The folder of the sources that ship with Ingot. It holds src/kernels, src/runtime, src/rpc and ports.
const std::filesystem::path& shipped_sources();

struct NativeBuild {
  // One translation unit. It includes shipped files as "kernels/...", "runtime/...", "rpc/..." or "ports/...",
  // source files too.
  std::string source;
  std::vector<std::string> compile_flags;  // After the common ones and the target's.
  std::vector<std::string> link_flags;     // For ld.lld itself.
};

// Both keep their results in the cache. The code is position independent, and its symbols are hidden.
// clang and lld are INGOT_CLANG and INGOT_LLD if set, or else the newest on PATH; 19 is the least version.
Blob compile_object(const Target& target, const std::string& source, const std::vector<std::string>& flags = {});
Blob compile_and_link(const Target& target, const NativeBuild& build);

// Changes whenever the target's code might: with its flags, the shipped sources or clang.
std::string toolchain_key(const Target& target);

}  // namespace ingot
