#include "codegen/link.h"

#include <elf.h>

#include "codegen/records.h"
#include "codegen/toolchain.h"
#include "codegen/tools.h"

namespace ingot {
namespace {

// Whether clang fails on `source` once the `omitted` functions are reduced to declarations.
bool fails_without(std::string source, std::span<const ProgramFunction> omitted, const Target& target) {
  for (const ProgramFunction& function : omitted) {
    const std::string prefix = fmt::format("static auto {}(", function.name);
    const size_t start = source.find(prefix);
    const size_t body = source.find(" {\n", start);
    source.replace(body, source.find("\n}\n", body) + 2 - body, ";");
    source.replace(start, prefix.size(), fmt::format("void {}(", function.name));
  }
  try {
    compile_object(target, source, {});
    return false;
  } catch (const ToolchainError& error) {
    if (error.was_killed()) throw;
    return true;
  }
}

// Bisects for the first function that makes clang fail. Returns null if the failure depends on none.
const ProgramFunction* find_failing_function(const Program& program, const std::string& source, const Target& target) {
  const std::span functions = program.functions;
  if (fails_without(source, functions, target) || !fails_without(source, {}, target)) return nullptr;
  size_t passing_count = 0;
  size_t failing_count = functions.size();
  while (failing_count - passing_count > 1) {
    const size_t count = (passing_count + failing_count) / 2;
    (fails_without(source, functions.subspan(count), target) ? failing_count : passing_count) = count;
  }
  return &functions[passing_count];
}

}  // namespace

LinkedCode link_code(const std::string& source, const Target& target, const std::vector<std::string>& kept) {
  const std::string script = shipped_sources() / "src/runtime/network.ld";
  std::vector<std::string> flags = {"-shared",
                                    "-T",
                                    script,
                                    "-zdefs",
                                    "-zrodynamic",
                                    "-znorelro",
                                    "-zmax-page-size=128",
                                    "--hash-style=sysv",
                                    "--gc-sections",
                                    "-Bsymbolic"};
  for (const std::string& symbol : kept) flags.push_back("--undefined=" + symbol);
  const Blob file = compile_and_link(target, {.source = source, .link_flags = flags});
  // What network.ld leaves at the Header's place.
  struct Notes {
    format::Range code;
    uint64_t alignment;
    uint64_t entry;
  };
  const auto notes = read_at<Notes>(file.bytes, format::kHeaderOffset);
  const auto machine = format::Machine{read_at<Elf32_Half>(file.bytes, offsetof(Elf32_Ehdr, e_machine))};
  return {file, machine, notes.code, notes.alignment, notes.entry};
}

LinkedCode link_program(const Program& program, const std::string& source, const Target& target) {
  try {
    return link_code(source, target);
  } catch (const ToolchainError& error) {
    const ProgramFunction* function = error.was_killed() ? nullptr : find_failing_function(program, source, target);
    if (!function) throw;
    throw ToolchainError(
        fmt::format("internal error, please report it: the code of layer '{}' does not compile for {}. {}",
                    function->layers, target.name, error.what()),
        false);
  }
}

}  // namespace ingot
