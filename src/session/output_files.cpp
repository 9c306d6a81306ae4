#include "session/output_files.h"

#include <set>

#include "device/binary.h"
#include "tvm/library.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// Returns the external data of a model, or the graph and parameters beside a library that TVM compiled.
Paths list_companion_files(const Model& model, const ImportOptions& options) {
  if (tvm::KernelLibrary::is_one(model.file)) {
    return {fs::path(model.file.path).replace_extension(".json"),
            fs::path(model.file.path).replace_extension(".params")};
  }
  if (Binary::is_signature(model.file.bytes)) return {};
  if (!model.external_data) return summarize_model(model.source(), options.signature).external_files;
  Paths paths;
  for (const auto& [location, content] : *model.external_data) paths.push_back(content.path);
  return paths;
}

void reject_overwrite(const Paths& output_paths, const Paths& input_paths, std::string_view role) {
  std::error_code error;
  for (const fs::path& output : output_paths) {
    for (const fs::path& input : input_paths) {
      if (fs::equivalent(output, input, error)) fail("the output {} is {}, {}", output.string(), role, input.string());
    }
  }
}

}  // namespace

void check_output_paths(const Paths& output_paths, const Model& model, const ImportOptions& options,
                        const Paths& input_paths) {
  Paths existing_paths;
  std::set<fs::path> resolved_paths;
  std::error_code error;
  for (const fs::path& path : output_paths) {
    const fs::file_status status = fs::status(path, error);
    if (path.empty() || fs::is_other(status)) continue;
    if (fs::exists(status)) existing_paths.push_back(path);
    const fs::path resolved = fs::weakly_canonical(fs::absolute(path), error);
    if (!error && !resolved_paths.insert(resolved).second) fail("two outputs are the same file, {}", path.string());
  }
  if (existing_paths.empty()) return;
  reject_overwrite(existing_paths, {model.file.path}, "the model itself");
  reject_overwrite(existing_paths, input_paths, "an input");
  reject_overwrite(existing_paths, list_companion_files(model, options), "part of the model");
}

}  // namespace ingot
