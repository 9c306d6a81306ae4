// The library holds the network's code already linked, so its helpers can clash neither with the firmware's C library
// nor with another network's, and it takes no side on the floating-point calling convention.
#include "codegen/library.h"

#include <algorithm>
#include <cctype>

#include "codegen/link.h"
#include "codegen/stack_depth.h"
#include "codegen/toolchain.h"
#include "graph/error.h"
#include "runtime/frame.h"

namespace ingot {
namespace {

std::string identifier_of(std::string_view title) {
  std::string name = title.empty() || std::isalpha(static_cast<unsigned char>(title[0])) == 0 ? "network_" : "";
  for (const unsigned char letter : title)
    name += std::isalnum(letter) != 0 ? static_cast<char>(std::tolower(letter)) : '_';
  return name;
}

std::string upper_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::toupper(letter));
  return text;
}

// With escapes that C and the assembler read alike.
std::string string_literal(std::span<const std::byte> bytes) {
  std::string text = "\"";
  for (const std::byte byte : bytes) {
    const auto letter = static_cast<unsigned char>(byte);
    text += std::isalnum(letter) != 0 || letter == '_' ? std::string(1, static_cast<char>(letter))
                                                       : fmt::format("\\{:03o}", letter);
  }
  return text + '"';
}

// The caller's arena holds the activations, then the scratch and the fast memory.
struct ArenaLayout {
  explicit ArenaLayout(const Program& program)
      : scratch(round_up(program.arena_bytes, kRegionAlignment)),
        fast(scratch + program.scratch_bytes),
        bytes(fast + program.fast_bytes > scratch ? fast + program.fast_bytes : program.arena_bytes) {}

  int64_t scratch;
  int64_t fast;
  int64_t bytes;
};

// The program, entered through what little of the runtime one worker needs.
std::string standalone_source(const Program& program) {
  const ArenaLayout layout(program);
  return fmt::format(R"(#define ingot_entry ingot_network
{}
#undef ingot_entry
extern "C" int ingot_entry(const uint8_t* weights, uint8_t* arena, uint8_t* state, void* const* tensors) {{
  int32_t extents[{}];
  ingot::Frame frame;
  frame.weights = weights;
  frame.arena = arena;
  frame.scratch = arena + {};
  frame.fast = arena + {};
  frame.state = state;
  frame.tensors = tensors;
  frame.extents = extents;
  frame.workers = 1;
  frame.trace = 0;
  frame.cancel = 0;
  frame.fault = ingot::Fault::None;
  ingot::kernels::ingot_network(&frame, 0);
  return static_cast<int>(frame.fault);
}}
)",
                     program.source, program.extent_slots + 1, layout.scratch, layout.fast);
}

std::string assembly_of(const std::string& name, const LinkedCode& linked, std::span<const std::byte> weights) {
  return fmt::format(R"(.syntax unified
.section .text.{name}, "ax", %progbits
.thumb
.balign {code_alignment}
{name}_image: .ascii {code}
.size {name}_image, . - {name}_image
.global {name}_code
.thumb_set {name}_code, {name}_image + {entry}

.section .rodata.{name}, "a", %progbits
.balign {alignment}
.global {name}_weights
{name}_weights: .ascii {weights}
.size {name}_weights, . - {name}_weights

.section .note.GNU-stack, "", %progbits
)",
                     fmt::arg("name", name), fmt::arg("code_alignment", linked.alignment),
                     fmt::arg("code", string_literal(linked.file.bytes.subspan(linked.code.offset, linked.code.bytes))),
                     fmt::arg("entry", linked.entry / 2 * 2 - linked.code.offset),
                     fmt::arg("alignment", kRegionAlignment), fmt::arg("weights", string_literal(weights)));
}

// In the System V format, with an index of the symbols that the one object defines.
std::string archive_of(std::string_view object, const std::vector<std::string>& symbols) {
  const auto member = [](std::string_view name, std::string_view data) {
    return fmt::format("{:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n{}{}", name, 0, 0, 0, 644, data.size(), data,
                       data.size() % 2 ? "\n" : "");
  };
  const auto start = [&](size_t object_offset) {
    const auto big_endian = [](size_t x) { return std::string{char(x >> 24), char(x >> 16), char(x >> 8), char(x)}; };
    std::string index = big_endian(symbols.size());
    for (size_t count = 0; count < symbols.size(); ++count) index += big_endian(object_offset);
    for (const std::string& symbol : symbols) index += symbol + '\0';
    return "!<arch>\n" + member("/", index);
  };
  return start(start(0).size()) + member("network.o/", object);
}

// Types that C lacks are passed as their bits.
std::string c_type_of(DType type) {
  if (is_float(type)) return type == DType::F32 ? "float" : "double";
  return fmt::format("{}int{}_t", is_integer(type) && !is_unsigned(type) ? "" : "u", 8 * size_of(type));
}

// What the header says of the inputs and outputs.
struct Interface {
  void add(const std::string& prefix, std::string_view role, const std::vector<ProgramTensor>& tensors) {
    for (size_t index = 0; index < tensors.size(); ++index) {
      const ProgramTensor& tensor = tensors[index];
      if (std::ranges::any_of(tensor.slots, [](int slot) { return slot >= 0; })) {
        fail("a library needs tensors of fixed size, but the size of {} '{}' varies", role, tensor.name);
      }
      const std::string argument = fmt::format("{}{}", role, index);
      const std::string macro = fmt::format("#define {}_{}", prefix, upper_case(argument));
      macros += fmt::format("\n/* {} {} */\n", name_of(tensor.dtype), describe(to_shape(tensor.bounds)));
      macros += fmt::format("{}_NAME {}\n", macro, string_literal(std::as_bytes(std::span(tensor.name))));
      macros += fmt::format("{}_ELEMENTS {}\n", macro, count_of(tensor.bounds));
      if (tensor.quantization) {
        macros += fmt::format("{0}_SCALE {1:.9e}f\n{0}_ZERO_POINT ({2})\n", macro, tensor.quantization->scale,
                              tensor.quantization->zero_point);
      }
      if (tensor.arena_offset) {
        macros += "/* The input may lie this far into the arena, and a run then overwrites it. */\n";
        macros += fmt::format("{}_ARENA_OFFSET {}\n", macro, *tensor.arena_offset);
      }
      parameters += fmt::format(", {}{}* {}", role == "input" ? "const " : "", c_type_of(tensor.dtype), argument);
      addresses += fmt::format("(void*){}, ", argument);
    }
  }

  std::string macros;
  std::string parameters;
  std::string addresses;
};

std::string header_of(const std::string& name, const Program& program, const Target& target, int64_t stack_bytes) {
  const std::string prefix = upper_case(name);
  const bool has_state = program.state_bytes > 0;
  Interface interface{.parameters = has_state ? ", void* state" : ""};
  interface.add(prefix, "input", program.inputs);
  interface.add(prefix, "output", program.outputs);
  return fmt::format(R"(/* A network that Ingot compiled for {target}. Link with lib{name}.a. */
#ifndef {NAME}_INGOT_H
#define {NAME}_INGOT_H

#include <stdint.h>

/* Working memory. Nothing in it outlives a run, so networks that take turns can share one arena. */
#define {NAME}_ARENA_BYTES {arena}
/* Memory that is kept between runs. Fill it with zeros to start afresh. */
#define {NAME}_STATE_BYTES {state}
/* Of the arena and the state. */
#define {NAME}_ALIGNMENT {alignment}
/* The most stack that {name}_code takes, interrupts aside. */
#define {NAME}_STACK_BYTES {stack}
{macros}
#ifdef __cplusplus
extern "C" {{
#endif

extern const uint8_t {name}_weights[];
int {name}_code(const uint8_t* weights, void* arena, void* state, void* const* tensors);

/* Gives 0, or 1 if an index was out of range, or 2 if a size that depends on the data passed its bound.
   A run that fails leaves the state unchanged.
   Tensors are dense and row-major, and overlap neither each other nor the arena, except at an ARENA_OFFSET. */
static inline int {name}_run(void* arena{parameters}) {{
  void* const tensors[] = {{{addresses}0}};
  return {name}_code({name}_weights, arena, {state_argument}, tensors);
}}

#ifdef __cplusplus
}}
#endif
#endif
)",
                     fmt::arg("name", name), fmt::arg("NAME", prefix), fmt::arg("target", target.name),
                     fmt::arg("arena", ArenaLayout(program).bytes), fmt::arg("state", program.state_bytes),
                     fmt::arg("alignment", kRegionAlignment), fmt::arg("stack", stack_bytes),
                     fmt::arg("macros", interface.macros), fmt::arg("parameters", interface.parameters),
                     fmt::arg("addresses", interface.addresses), fmt::arg("state_argument", has_state ? "state" : "0"));
}

}  // namespace

void Library::write(const std::filesystem::path& folder) const {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail("cannot make the folder {}: {}", folder.string(), error.message());
  replace_file(get_archive_path(folder), archive);
  replace_file(get_header_path(folder), header);
}

Library make_library(const Program& program, const Target& target, std::string_view title) {
  if (!target.name.starts_with("cortex-m")) {
    fail("static libraries are for Cortex-M targets; on {} load the network binary through the C API", target.name);
  }
  const std::string name = identifier_of(title);
  const std::string source = standalone_source(program);
  const LinkedCode linked = link_program(program, source, target);
  const std::string header = header_of(name, program, target, stack_depth(source, target));
  const Blob object = compile_object(target, assembly_of(name, linked, program.weights), {"-xassembler"});
  return {name, header, archive_of(object.text(), {name + "_code", name + "_weights"})};
}

}  // namespace ingot
