#include "codegen/compile.h"

#include <elf.h>

#include "codegen/cache.h"
#include "codegen/toolchain.h"

namespace ingot {

// A hash of the compiler's own sources, which the build defines.
extern const char kCompilerHash[];

namespace {

void add_options(Key& key, const CompileOptions& options) {
  key.add(options.import.max_size.value_or(-1)).add(options.import.signature);
  const auto& [ram_bytes, precision, tuning] = options.generate;
  key.add(ram_bytes.value_or(-1)).add(static_cast<int64_t>(precision));
  key.add(tuning.strip_percent).add(std::ssize(tuning.ranks));
  for (const auto& [choice, rank] : tuning.ranks) key.add(choice).add(rank);
  key.add(std::ssize(options.import.shapes));
  for (const auto& [name, ranges] : options.import.shapes) key.add(name).add(std::as_bytes(std::span(ranges)));
  for (const auto& [name, value] : options.import.values) {
    key.add(name).add(name_of(value.dtype())).add(std::as_bytes(std::span(value.sizes()))).add(value.bytes());
  }
}

}  // namespace

Key compile_key(const Model& model, const Target& target, const CompileOptions& options) {
  Key key;
  key.add(kCompilerHash).add(toolchain_key(target)).add(target.name).add(target.isa->name).add(target.cache_bytes);
  key.add(model.file.bytes);
  const Model loaded = model.with_external_data(options.import);
  for (const auto& [location, content] : loaded.external_data.value()) key.add(content.bytes);
  add_options(key, options);
  return key;
}

ModelSource Model::source() const {
  reject_git_lfs_pointer(file.text(), name);
  ModelSource source{file.bytes, name,
                     file.path.empty() ? file.path : std::filesystem::absolute(file.path).parent_path()};
  if (!external_data) return source;
  for (const auto& [location, content] : *external_data) source.external_data[location] = content.bytes;
  return source;
}

Model Model::with_external_data(const ModelSummary& summary) const {
  if (external_data) return *this;
  std::map<std::string, Blob> contents;
  const std::filesystem::path directory = source().folder;
  for (const auto& path : summary.external_files) contents[path.lexically_relative(directory)] = read_whole_file(path);
  return {file, name, std::move(contents)};
}

Model Model::with_external_data(const ImportOptions& options) const {
  return external_data ? *this : with_external_data(summarize_model(source(), options.signature));
}

Blob compile(const Model& model, const Target& target, const CompileOptions& options) {
  if (model.file.text().starts_with(ELFMAG)) fail("{} is already compiled; give the ONNX or TFLite model", model.name);
  const auto start = [&](std::string_view stage) {
    if (options.progress) options.progress(stage);
  };
  // The key and the graph come from one snapshot, so a concurrent write cannot put a wrong entry in the cache.
  Model snapshot = model.with_external_data(options.import);
  return cached(compile_key(snapshot, target, options), [&] {
    start("reading the model");
    Graph graph = import_model(snapshot.source(), options.import).graph;
    snapshot.external_data.reset();  // The graph has its own copy.
    start("planning kernels and packing weights");
    const Program program = generate(std::move(graph), target, options.generate);
    start("running clang");
    return assemble(program, target);
  });
}

Blob compile(const Graph& graph, const Target& target, const GenerateOptions& options) {
  return assemble(generate(graph, target, options), target);
}

}  // namespace ingot
