#include "tvm/library.h"

#include <elf.h>

#include <fmt/ranges.h>
#include "tvm/host_code.h"

namespace ingot::tvm {
namespace {

// Pointers that TVM's code calls through. Each is named as its callback is, after two underscores.
bool is_callback_slot(std::string_view name) { return name.starts_with("__TVM") && host_callback(name.substr(2)); }

Factory read_factory(ByteReader& reader) {
  Factory factory{.graph = reader.text()};
  const auto count = reader.read<uint64_t>();
  factory.parameters = read_named_tensors(reader, count, reader.texts());
  factory.name = reader.text();
  return factory;
}

}  // namespace

KernelLibrary::KernelLibrary(Blob file, std::string name) : file_(std::move(file)), name_(std::move(name)) {
  try {
    object_ = parse_shared_object(file_.bytes);
    for (const auto& [symbol, definition] : object_.symbols) {
      if (symbol.starts_with("__tvm_ffi")) fail("it is from TVM 0.21 or later, whose calling convention differs");
      if (symbol == "__tvm_dev_mblob") read_modules(ByteReader(object_.content_at(definition.address)).counted());
      if (is_callback_slot(symbol) && definition.address + object_.pointer_bytes <= object_.image_bytes) {
        object_.relocations.push_back({definition.address, 0, symbol.substr(2)});
      }
    }
  } catch (const Error& error) {
    fail("cannot load {}: {}", name_, error.what());
  }
}

bool KernelLibrary::is_one(const Blob& file) {
  const std::string_view text = file.text();
  if (!text.starts_with(ELFMAG) || text.size() < format::kHeaderOffset) return false;
  if (text.substr(format::kHeaderOffset).starts_with(format::kMagic)) return false;
  return file.path.extension() == ".so" || text.find("__tvm_") != std::string_view::npos;
}

void KernelLibrary::read_modules(Bytes blob) {
  ByteReader reader(blob);
  for (auto count = reader.read<uint64_t>(); count > 0; --count) {
    const std::string kind = reader.text();
    if (kind == "GraphExecutorFactory" || kind == "GraphRuntimeFactory") {
      factory_ = read_factory(reader);
    } else if (kind == "_import_tree") {
      for (int list = 0; list < 2; ++list) reader.take(reader.read<uint64_t>(), sizeof(uint64_t));
    } else if (kind != "_lib") {
      fail("it holds a module of the kind '{}', but Ingot runs only the graph executor and plain kernels", kind);
    }
  }
}

std::optional<uint64_t> KernelLibrary::find(std::string_view function) const {
  auto found = object_.symbols.find(function);
  // From LLVM it is the name of a function; from the `c` target, a function itself.
  if (function == "__tvm_main__" && found != object_.symbols.end() && !found->second.is_function) {
    const std::string_view rest = as_text(object_.content_at(found->second.address));
    found = object_.symbols.find(rest.substr(0, rest.find('\0')));
  }
  if (found == object_.symbols.end() || !found->second.is_function) return std::nullopt;
  return found->second.address;
}

const HostImage& KernelLibrary::host_image() const {
  const std::scoped_lock lock(*loading_);
  if (host_image_) return *host_image_;
  auto image = std::make_shared<const HostImage>(*this);
  const os::ForkGuard guard;
  host_image_ = std::move(image);
  return *host_image_;
}

void KernelLibrary::refuse_imports(const std::set<std::string>& imports, std::string_view device) const {
  if (!imports.empty()) fail("{} imports {}, which Ingot cannot supply on {}", name_, fmt::join(imports, ", "), device);
}

}  // namespace ingot::tvm
