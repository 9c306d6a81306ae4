#include "tvm/serve/globals.h"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>
#include "tvm/bytes.h"
#include "tvm/serve/modules.h"
#include "tvm/serve/timer.h"

namespace ingot::tvm {
namespace {

namespace fs = std::filesystem;

// Tensors then cross in pieces, so that their size is not limited and the server holds little.
constexpr uint64_t kCopyPacketBytes = 4 << 20;
constexpr size_t kMaxModules = 1024;

// The folder is flat, and only code that the client ran can have put anything but plain files there.
fs::path file_at(const Workplace& place, const Arguments& arguments) {
  const std::string& name = arguments.get<std::string>(0);
  if (name.empty() || name == "." || name == ".." || name.find_first_of({"/\0", 2}) != std::string::npos) {
    fail("'{}' is not a plain file name; a client has one private folder, with no others in it", name.c_str());
  }
  const fs::path path = place.folder / name;
  const fs::file_status status = fs::symlink_status(path);
  if (exists(status) && !is_regular_file(status)) fail("'{}' is not a regular file", name);
  return path;
}

fs::path uploaded_file_at(const Workplace& place, const Arguments& arguments) {
  const fs::path path = file_at(place, arguments);
  if (!exists(path)) fail("no file '{}' has been uploaded", path.filename().string());
  return path;
}

Value upload(const Workplace& place, const Arguments& arguments) {
  replace_file(file_at(place, arguments), arguments.get<ByteString>(1).content);
  return {};
}

Value download(const Workplace& place, const Arguments& arguments) {
  return ByteString{std::string(read_whole_file(uploaded_file_at(place, arguments)).text())};
}

Value remove(const Workplace& place, const Arguments& arguments) {
  fs::remove(uploaded_file_at(place, arguments));
  return {};
}

Value list_files(const Workplace& place, const Arguments& arguments) {
  const std::string& name = arguments.get<std::string>(0);
  if (!name.empty() && name != ".") fail("'{}' is no folder; a client has only \".\"", name);
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(place.folder)) names.insert(entry.path().filename());
  return fmt::format("{}", fmt::join(names, ","));
}

Value load(const Workplace& place, const Arguments& arguments) {
  const fs::path path = uploaded_file_at(place, arguments);
  return load_module(place.device(), read_whole_file(path), path.filename());
}

// A module, then all that it imports, each once.
std::vector<ModulePointer> family_of(const ModulePointer& root) {
  std::vector<ModulePointer> family = {root};
  for (size_t next = 0; next < family.size(); ++next) {
    for (const ModulePointer& import : family[next]->imports) {
      if (std::ranges::count(family, import) == 0) family.push_back(import);
    }
    if (family.size() > kMaxModules) fail("a module may import {} others at most", kMaxModules);
  }
  return family;
}

Value get_function(const Workplace& /*place*/, const Arguments& arguments) {
  const auto& root = arguments.get<ModulePointer>(0);
  for (const ModulePointer& module : arguments.integer(2) != 0 ? family_of(root) : std::vector{root}) {
    if (FunctionPointer function = module->find(arguments.get<std::string>(1))) return function;
  }
  return {};
}

Value import_module(const Workplace& /*place*/, const Arguments& arguments) {
  const auto& parent = arguments.get<ModulePointer>(0);
  const auto& child = arguments.get<ModulePointer>(1);
  if (std::ranges::count(family_of(child), parent) != 0) fail("a module cannot import itself");
  parent->imports.push_back(child);
  return {};
}

Value create(const Workplace& /*place*/, const Arguments& arguments) {
  return create_executor(arguments.get<std::string>(0), arguments.get<ModulePointer>(1),
                         {arguments.integer(2), arguments.integer(3)});
}

Value time_evaluator(const Workplace& place, const Arguments& arguments) {
  const std::string& name = arguments.get<std::string>(1);
  const auto* module = arguments.find<ModulePointer>(0);
  const FunctionPointer function = module ? (*module)->find(name) : find_global(place, name);
  if (!function) fail("there is no function '{}' to time", name);
  return make_timer(place.device(), function, arguments);
}

Value packet_limit(const Workplace& place, const Arguments& /*none*/) {
  return static_cast<int64_t>(std::min(place.max_packet_bytes, kCopyPacketBytes));
}

// The device has its resources for as long as it is open.
Value do_nothing(const Workplace& /*place*/, const Arguments& /*none*/) { return {}; }

struct Global {
  std::string_view name;
  Value (*body)(const Workplace&, const Arguments&);
};

constexpr Global kGlobals[] = {
    {"tvm.rpc.server.upload", upload},
    {"tvm.rpc.server.download", download},
    {"tvm.rpc.server.download_linked_module", download},
    {"tvm.rpc.server.remove", remove},
    {"tvm.rpc.server.listdir", list_files},
    {"tvm.rpc.server.load_module", load},
    {"tvm.rpc.server.ModuleGetFunction", get_function},
    {"tvm.rpc.server.ImportModule", import_module},
    {"tvm.rpc.server.GetCRTMaxPacketSize", packet_limit},
    {"tvm.graph_executor.create", create},
    {"tvm.graph_runtime.create", create},
    {"runtime.RPCTimeEvaluator", time_evaluator},
    {"tvm.hexagon.load_module", load},
    {"device_api.hexagon.acquire_resources", do_nothing},
    {"device_api.hexagon.release_resources", do_nothing},
};

}  // namespace

FunctionPointer find_global(const Workplace& place, std::string_view name) {
  const Global* global = std::ranges::find(kGlobals, name, &Global::name);
  if (global == std::end(kGlobals)) return nullptr;
  return make_function([&place, global](const Arguments& arguments) { return global->body(place, arguments); });
}

}  // namespace ingot::tvm
