// Model or graph to network binary.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "codegen/cache.h"
#include "codegen/files.h"
#include "codegen/program.h"
#include "codegen/target.h"
#include "import/import.h"

namespace ingot {

// A model's bytes, and where they came from.
struct Model {
  Blob file;
  std::string name;  // For messages.
  // Snapshots of the external data files, by location relative to the model. Absent until they have been read.
  std::optional<std::map<std::string, Blob>> external_data;

  static Model read(const std::filesystem::path& path) { return {read_whole_file(path), path.string()}; }
  ModelSource source() const;
  // Both return a model that no longer depends on any file. `summary` must be this model's.
  Model with_external_data(const ModelSummary& summary) const;
  Model with_external_data(const ImportOptions& options) const;
};

struct CompileOptions {
  ImportOptions import;
  GenerateOptions generate;
  std::function<void(std::string_view stage)> progress;  // Told of each stage as it starts; may be empty.
};

// A hash of all that the network depends on.
Key compile_key(const Model& model, const Target& target, const CompileOptions& options);

// Looks in the cache first.
Blob compile(const Model& model, const Target& target, const CompileOptions& options = {});

Blob compile(const Graph& graph, const Target& target, const GenerateOptions& options = {});

// The last stage of both: compiles and links the program's source, and adds its description and weights.
Blob assemble(const Program& program, const Target& target);

}  // namespace ingot
