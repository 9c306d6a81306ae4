// The link of a network's code, which network binaries and static libraries share.
#pragma once

#include "codegen/files.h"
#include "codegen/program.h"
#include "runtime/format.h"

namespace ingot {

// An ELF file in which addresses are file offsets, as network.ld lays it out.
struct LinkedCode {
  Blob file;
  format::Machine machine;
  format::Range code;
  uint64_t alignment;
  uint64_t entry;
};

// `source` defines `ingot_entry`. Those of `kept` that it defines stay in the code even if nothing calls them.
LinkedCode link_code(const std::string& source, const Target& target, const std::vector<std::string>& kept = {});

// link_code for a `source` that holds the program's functions. If clang fails, the ToolchainError names the layer.
LinkedCode link_program(const Program& program, const std::string& source, const Target& target);

// The network binary of a program whose source is already linked.
std::vector<std::byte> assemble(const Program& program, const Target& target, const LinkedCode& linked);
// Pads a network binary, and gives it the header with its final size and checksum.
void seal(std::vector<std::byte>& file, format::Header header);

}  // namespace ingot
