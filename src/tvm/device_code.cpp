// The binary holds, in order: the code of ports/tvm/device.cpp, the description, the library's image, the plan and the
// Linkage. Its range of code reaches to the end of the library's. Agents leave what follows writable.
#include "tvm/device_code.h"

#include <algorithm>

#include "codegen/link.h"
#include "ports/tvm/plan.h"
#include "runtime/frame.h"

namespace ingot::tvm {
namespace {

constexpr std::string_view kSource = R"(#define INGOT_ISA "kernels/isa/{}"
#define INGOT_FLOAT_CALLS {}
#include "ports/tvm/device.cpp"
)";
constexpr uint64_t kLargestPage = 64 << 10;

std::vector<std::string> imports_of(const SharedObject& object) {
  std::set<std::string> names;
  for (const SharedObject::Relocation& relocation : object.relocations) names.insert(relocation.import);
  names.erase("");
  return {names.begin(), names.end()};
}

// Clears the pointers that stay null.
std::vector<Fixup> resolve(const KernelLibrary& library, const SharedObject& support, std::vector<std::byte>& file,
                           uint64_t image, std::string_view device) {
  std::vector<Fixup> fixups;
  std::set<std::string> missing;
  for (const SharedObject::Relocation& relocation : library.object().relocations) {
    const auto place = static_cast<uint32_t>(image + relocation.place);
    const auto supplied = support.symbols.find(relocation.import);
    if (relocation.import.empty()) {
      fixups.push_back({place, static_cast<uint32_t>(image + relocation.offset)});
    } else if (supplied != support.symbols.end()) {
      fixups.push_back({place, static_cast<uint32_t>(supplied->second.address + relocation.offset)});
    } else if (relocation.is_optional) {
      std::fill_n(&file[place], library.object().pointer_bytes, std::byte{0});
    } else {
      missing.insert(relocation.import);
    }
  }
  library.refuse_imports(missing, device);
  return fixups;
}

uint64_t end_of_code(const SharedObject& object) {
  uint64_t end = 0;
  for (const SharedObject::Segment& segment : object.segments) {
    if (segment.is_code) end = segment.address + segment.bytes;
  }
  return end;
}

}  // namespace

std::shared_ptr<const Binary> device_code(const KernelLibrary& library, const Program& program,
                                          const DeviceAttributes& device) {
  const SharedObject& object = library.object();
  const Target target = find_target(device.target);
  const char* const float_calls = object.has_hard_float_calls ? R"([[gnu::pcs("aapcs-vfp")]])" : "";
  const LinkedCode linked =
      link_code(fmt::format(kSource, target.isa->header, float_calls), target, imports_of(object));
  ByteWriter writer{assemble(program, target, linked)};
  std::vector<std::byte>& file = writer.bytes;
  auto header = ByteReader(file).skip(format::kHeaderOffset).read<format::Header>();
  file.resize(header.weights.offset);

  // Without an MMU there are no pages, and memory is short.
  const int64_t page = object.machine == format::Machine::Arm ? kRegionAlignment : kLargestPage;
  const uint64_t image = round_up(std::ssize(file), page);
  file.resize(image + round_up(static_cast<int64_t>(object.image_bytes), page));
  if (file.size() > INT32_MAX) fail("{} is too large for a device: the limit is 2 GiB", library.name());
  object.copy_segments(&file[image]);
  const std::vector<Fixup> fixups =
      resolve(library, parse_shared_object(linked.file.bytes, Symbols::All), file, image, device.name);

  header.code.bytes = image + end_of_code(object) - header.code.offset;
  header.weights.offset = file.size();
  writer.append(program.weights);
  writer.write(Linkage{
      .library = image,
      .first_initializer = static_cast<uint32_t>(object.initializers.empty() ? 0 : image + object.initializers[0]),
      .initializers = static_cast<uint32_t>(object.initializers.size()),
      .fixups = static_cast<uint32_t>(fixups.size())});
  writer.records(fixups);
  seal(file, header);
  return Binary::from_bytes(file, library.name());
}

}  // namespace ingot::tvm
