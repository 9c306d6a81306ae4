#include "tvm/elf.h"

#include <elf.h>

#include <algorithm>
#include <bit>

namespace ingot::tvm {
namespace {

using format::Machine;

struct RelocationTypes {
  Machine machine;
  uint32_t relative;
  uint32_t pointer;
  uint32_t table_entry;
  uint32_t jump_slot;
};

constexpr RelocationTypes kRelocationTypes[] = {
    {Machine::X86_64, R_X86_64_RELATIVE, R_X86_64_64, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT},
    {Machine::AArch64, R_AARCH64_RELATIVE, R_AARCH64_ABS64, R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT},
    {Machine::Arm, R_ARM_RELATIVE, R_ARM_ABS32, R_ARM_GLOB_DAT, R_ARM_JUMP_SLOT},
    {Machine::Hexagon, 35, 6, 33, 34},
};

struct Elf32 {
  using Header = Elf32_Ehdr;
  using Segment = Elf32_Phdr;
  using Section = Elf32_Shdr;
  using Symbol = Elf32_Sym;
  using Word = uint32_t;
  static constexpr int kTypeBits = 8;
};

struct Elf64 {
  using Header = Elf64_Ehdr;
  using Segment = Elf64_Phdr;
  using Section = Elf64_Shdr;
  using Symbol = Elf64_Sym;
  using Word = uint64_t;
  static constexpr int kTypeBits = 32;
};

template <class Elf>
class ElfReader {
 public:
  ElfReader(Bytes file, Symbols wanted) : file_(file) {
    const auto header = ByteReader(file).read<typename Elf::Header>();
    if (header.e_type != ET_DYN) fail("it is not a shared library; link it with -shared");
    types_ = std::ranges::find(kRelocationTypes, Machine{header.e_machine}, &RelocationTypes::machine);
    if (types_ == std::end(kRelocationTypes)) fail("it is for an unknown processor, ELF machine {}", header.e_machine);
    object_.machine = types_->machine;
    object_.has_hard_float_calls = object_.machine == Machine::Arm && (header.e_flags & EF_ARM_ABI_FLOAT_HARD) != 0;
    object_.pointer_bytes = sizeof(Word);
    for (const auto& segment : table<typename Elf::Segment>(header.e_phoff, header.e_phnum)) add(segment);
    sections_ = table<Section>(header.e_shoff, header.e_shnum);
    if (sections_.empty()) fail("its section headers have been stripped");
    for (const Section& section : sections_) add(section, wanted == Symbols::All ? SHT_SYMTAB : SHT_DYNSYM);
  }

  SharedObject take() { return std::move(object_); }

 private:
  using Word = typename Elf::Word;
  using Section = typename Elf::Section;
  using Symbol = typename Elf::Symbol;

  template <class Record>
  std::vector<Record> table(uint64_t offset, uint64_t count) const {
    return ByteReader(file_).skip(offset).template records<Record>(count);
  }

  ByteReader content_of(const Section& section) const {
    return ByteReader(ByteReader(file_).skip(section.sh_offset).take(section.sh_size));
  }

  const Section& linked_to(const Section& section) const {
    if (section.sh_link >= sections_.size()) fail("a section links to none");
    return sections_[section.sh_link];
  }

  std::string name_in(const Section& owner, uint64_t offset) const {
    ByteReader names = content_of(linked_to(owner)).skip(offset);
    const std::string_view rest = as_text(names.take(names.remaining()));
    return std::string(rest.substr(0, rest.find('\0')));
  }

  uint64_t writable_place(uint64_t address) const {
    for (const SharedObject::Segment& segment : object_.segments) {
      const uint64_t offset = address - segment.address;
      if (segment.is_writable && offset < segment.bytes && segment.bytes - offset >= sizeof(Word)) return address;
    }
    fail("it has an address to fill in outside its writable data; compile it with -fPIC");
  }

  void add(const typename Elf::Segment& segment) {
    if (segment.p_type == PT_TLS) fail("it has thread-local variables, which Ingot does not load");
    if (segment.p_type != PT_LOAD) return;
    if (std::max<uint64_t>({segment.p_vaddr, segment.p_memsz, segment.p_align}) > SharedObject::kMaxImageBytes / 2 ||
        segment.p_filesz > segment.p_memsz || segment.p_vaddr < object_.image_bytes) {
      fail("a segment is out of order, or larger than 2 GiB");
    }
    object_.segments.push_back({segment.p_vaddr, segment.p_memsz,
                                ByteReader(file_).skip(segment.p_offset).take(segment.p_filesz),
                                (segment.p_flags & PF_W) != 0, (segment.p_flags & PF_X) != 0});
    object_.image_bytes = uint64_t{segment.p_vaddr} + segment.p_memsz;
    object_.alignment = std::max(object_.alignment, std::bit_ceil<uint64_t>(segment.p_align));
  }

  void add(const Section& section, uint32_t symbol_table) {
    const uint32_t type = section.sh_type;
    if (type == SHT_RELR) fail("its relocations are packed; link it without -z pack-relative-relocs");
    if (type == symbol_table) {
      for (ByteReader rest = content_of(section); rest.remaining() != 0;) add(rest.read<Symbol>(), section);
    } else if ((type == SHT_REL || type == SHT_RELA) && (section.sh_flags & SHF_ALLOC) != 0) {
      for (ByteReader rest = content_of(section); rest.remaining() != 0;) add_relocation(rest, section);
    } else if (type == SHT_DYNAMIC) {
      for (ByteReader rest = content_of(section); rest.remaining() != 0;) {
        const auto [tag, value] = rest.read<std::array<Word, 2>>();
        if (tag == DT_NEEDED) object_.needed.push_back(name_in(section, value));
      }
    } else if (type == SHT_INIT_ARRAY || type == SHT_FINI_ARRAY) {
      auto& places = type == SHT_INIT_ARRAY ? object_.initializers : object_.finalizers;
      for (size_t offset = 0; offset < content_of(section).remaining(); offset += sizeof(Word)) {
        places.push_back(writable_place(section.sh_addr + offset));
      }
      if (type == SHT_FINI_ARRAY) std::ranges::reverse(places);
    }
  }

  void add(const Symbol& symbol, const Section& table) {
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS || symbol.st_value >= object_.image_bytes) return;
    object_.symbols[name_in(table, symbol.st_name)] = {symbol.st_value, ELF64_ST_TYPE(symbol.st_info) == STT_FUNC};
  }

  void add_relocation(ByteReader& rest, const Section& section) {
    const auto [address, info] = rest.read<std::array<Word, 2>>();
    std::optional<Word> addend;
    if (section.sh_type == SHT_RELA) addend = rest.read<Word>();
    const auto type = static_cast<uint32_t>(info & ((uint64_t{1} << Elf::kTypeBits) - 1));
    if (type == 0) return;
    const bool has_addend_in_place = type == types_->relative || type == types_->pointer;
    if (!has_addend_in_place && type != types_->table_entry && type != types_->jump_slot) {
      fail("it has a relocation of type {}, which Ingot does not apply; compile it with -fPIC", type);
    }
    SharedObject::Relocation relocation{writable_place(address), addend.value_or(0)};
    if (!addend && has_addend_in_place) relocation.offset = ByteReader(object_.content_at(address)).read<Word>();
    if (type != types_->relative) {
      const Section& symbols = linked_to(section);
      const auto symbol = content_of(symbols).skip((info >> Elf::kTypeBits) * sizeof(Symbol)).template read<Symbol>();
      if (ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC) fail("it has indirect functions, which Ingot does not load");
      if (symbol.st_shndx == SHN_UNDEF) {
        relocation.import = name_in(symbols, symbol.st_name);
        relocation.is_optional = ELF64_ST_BIND(symbol.st_info) == STB_WEAK;
      } else {
        relocation.offset += symbol.st_value;
      }
    }
    object_.relocations.push_back(std::move(relocation));
  }

  Bytes file_;
  const RelocationTypes* types_;
  std::vector<Section> sections_;
  SharedObject object_;
};

}  // namespace

Bytes SharedObject::content_at(uint64_t address) const {
  for (const Segment& segment : segments) {
    if (address - segment.address < segment.content.size()) return segment.content.subspan(address - segment.address);
  }
  return {};
}

void SharedObject::copy_segments(std::byte* image) const {
  for (const Segment& segment : segments) std::ranges::copy(segment.content, image + segment.address);
}

SharedObject parse_shared_object(Bytes file, Symbols wanted) {
  const std::string_view text = as_text(file);
  if (!text.starts_with(ELFMAG) || text.size() < EI_NIDENT || text[EI_DATA] != ELFDATA2LSB) {
    fail("it is not a little-endian ELF shared library");
  }
  return text[EI_CLASS] == ELFCLASS64 ? ElfReader<Elf64>(file, wanted).take() : ElfReader<Elf32>(file, wanted).take();
}

}  // namespace ingot::tvm
