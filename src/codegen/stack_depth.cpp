#include "codegen/stack_depth.h"

#include <elf.h>

#include <algorithm>
#include <map>
#include <set>

#include "codegen/records.h"
#include "codegen/toolchain.h"

namespace ingot {
namespace {

// Each function has a section of its own, and goes by that section's index.
class CallGraph {
 public:
  explicit CallGraph(std::span<const std::byte> object) : object_(object), header_(read_at<Elf32_Ehdr>(object, 0)) {
    for (uint32_t index = 0; index < header_.e_shnum; ++index) {
      const Elf32_Shdr part = section(index);
      const std::string_view name = text(header_.e_shstrndx, part.sh_name);
      if (name == ".stack_sizes") frames_[part.sh_link] = frame_bytes(part);
      if (name == ".text.ingot_entry") entry_ = index;
      if (part.sh_type == SHT_REL && is_code(part.sh_info)) add_calls(part);
    }
  }

  int64_t depth() { return depth_from(entry_); }

 private:
  Elf32_Shdr section(uint32_t index) const {
    return read_at<Elf32_Shdr>(object_, header_.e_shoff + index * sizeof(Elf32_Shdr));
  }
  bool is_code(uint32_t index) const {
    return index < header_.e_shnum && (section(index).sh_flags & SHF_EXECINSTR) != 0;
  }
  std::string_view text(uint32_t table, uint32_t offset) const {
    return reinterpret_cast<const char*>(&object_[section(table).sh_offset + offset]);
  }

  // The function's address, then the size in LEB128.
  int64_t frame_bytes(const Elf32_Shdr& sizes) const {
    int64_t bytes = 0;
    for (size_t at = sizes.sh_size; at-- > sizeof(Elf32_Addr);) {
      bytes = bytes << 7 | (read_at<uint8_t>(object_, sizes.sh_offset + at) & 0x7F);
    }
    return bytes;
  }

  void add_calls(const Elf32_Shdr& relocations) {
    for (size_t at = 0; at < relocations.sh_size; at += sizeof(Elf32_Rel)) {
      const size_t symbol = ELF32_R_SYM(read_at<Elf32_Rel>(object_, relocations.sh_offset + at).r_info);
      const uint32_t callee =
          read_at<Elf32_Sym>(object_, section(relocations.sh_link).sh_offset + symbol * sizeof(Elf32_Sym)).st_shndx;
      if (is_code(callee)) callees_[relocations.sh_info].insert(callee);
    }
  }

  int64_t depth_from(uint32_t function) {
    if (const auto known = depths_.find(function); known != depths_.end()) {
      ensure(known->second >= 0, "generated code is not recursive");
      return known->second;
    }
    ensure(frames_.contains(function), "every function has a frame of known size");
    depths_[function] = -1;
    int64_t deepest = 0;
    for (const uint32_t callee : callees_[function]) deepest = std::max(deepest, depth_from(callee));
    return depths_[function] = frames_[function] + deepest;
  }

  std::span<const std::byte> object_;
  Elf32_Ehdr header_;
  uint32_t entry_ = 0;
  std::map<uint32_t, int64_t> frames_;
  std::map<uint32_t, std::set<uint32_t>> callees_;
  std::map<uint32_t, int64_t> depths_;
};

}  // namespace

int64_t stack_depth(const std::string& source, const Target& target) {
  const Blob object = compile_object(target, source, {"-ffunction-sections", "-fstack-size-section"});
  return CallGraph(object.bytes).depth();
}

}  // namespace ingot
