#include "codegen/toolchain.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>

#include "codegen/cache.h"
#include "codegen/tools.h"
#include "codegen/work_folder.h"
#include "graph/error.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// The program or shared library that holds this code.
fs::path own_file() {
  Dl_info symbol;
  link_map* module = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&own_file), &symbol, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  return fs::canonical(module && *module->l_name ? module->l_name : "/proc/self/exe");
}

// A build tree, an installed prefix and a Python package all have share/ingot somewhere above their binaries.
fs::path find_shipped_sources() {
  const fs::path binary = own_file();
  for (fs::path folder = binary; folder.has_relative_path();) {
    folder = folder.parent_path();
    std::error_code error;
    if (fs::exists(folder / "share/ingot/src/runtime/frame.h", error)) return folder / "share/ingot";
  }
  fail("the kernel sources are missing: no folder above {} holds share/ingot. Install Ingot again", binary.string());
}

std::string hash_shipped_sources() {
  std::vector<fs::path> files;
  for (const auto& entry :
       fs::recursive_directory_iterator(shipped_sources(), fs::directory_options::follow_directory_symlink)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  Key key;
  for (const fs::path& file : files) {
    key.add(file.lexically_relative(shipped_sources()).native()).add(read_whole_file(file).bytes);
  }
  return key.text();
}

void append(std::vector<std::string>& words, const std::vector<std::string>& more) {
  words.insert(words.end(), more.begin(), more.end());
}

std::vector<std::string> flags_for(const Target& target) {
  std::vector<std::string> flags = {
      "-O2", "-std=c++20", "-ffreestanding", "-fno-exceptions", "-fno-rtti", "-nostdlib", "-nostdlibinc",
      "-fno-stack-protector", "-fno-math-errno",
      // Only a kernel's own a * b + c may become an FMA. Graph operations are separate calls.
      "-ffp-contract=on", "-fno-crash-diagnostics", "-fno-strict-aliasing", "-fwrapv", "-fPIC", "-fvisibility=hidden",
      "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fno-ident", "--no-default-config"};
  append(flags, target.flags);
  return flags;
}

fs::path run_clang(const Target& target, const std::string& source, const std::vector<std::string>& flags,
                   const WorkFolder& folder) {
  const fs::path input = folder / "code.cpp";
  fs::path output = folder / "code.o";
  replace_file(input, source);
  std::vector<std::string> arguments = flags_for(target);
  append(arguments, flags);
  append(arguments, {"-I", shipped_sources() / "src", "-I", shipped_sources(), "-c", input, "-o", output});
  run_tool(find_clang(), arguments, folder);
  return output;
}

}  // namespace

const fs::path& shipped_sources() {
  static const fs::path folder = find_shipped_sources();
  return folder;
}

std::string toolchain_key(const Target& target) {
  static const std::string sources = hash_shipped_sources();
  return Key().add(sources).add(flags_for(target)).add(identity_of(find_clang())).add(identity_of(find_lld())).text();
}

Blob compile_object(const Target& target, const std::string& source, const std::vector<std::string>& flags) {
  return cached(Key().add("object").add(toolchain_key(target)).add(source).add(flags), [&] {
    const WorkFolder folder;
    return Blob::copy_of(read_whole_file(run_clang(target, source, flags, folder)).bytes);
  });
}

Blob compile_and_link(const Target& target, const NativeBuild& build) {
  Key key;
  key.add("linked").add(toolchain_key(target)).add(build.source).add(build.compile_flags).add(build.link_flags);
  return cached(key, [&] {
    const WorkFolder folder;
    std::vector<std::string> arguments = build.link_flags;
    append(arguments, {run_clang(target, build.source, build.compile_flags, folder), "-o", folder / "code.elf"});
    run_tool(find_lld(), arguments, folder);
    return Blob::copy_of(read_whole_file(folder / "code.elf").bytes);
  });
}

}  // namespace ingot
