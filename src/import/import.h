// Model file to graph.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "graph/error.h"
#include "graph/graph.h"

namespace ingot {

struct ModelSource {
  std::span<const std::byte> bytes;  // Must outlive the graph.
  std::string name;                  // For messages.
  std::filesystem::path folder;      // Holds external data. Empty: the model may have none.
  // The content of external data files by their normalised location, used in place of the files in `folder`.
  std::map<std::string, std::span<const std::byte>> external_data;
};

// A fixed size where low equals high, else a run-time extent.
struct SizeRange {
  int64_t low;
  int64_t high;
};

struct ImportOptions {
  std::map<std::string, std::vector<SizeRange>> shapes;  // By input name.
  std::map<std::string, Tensor> values;                  // Inputs to treat as constants. They stay in Graph::inputs.
  std::optional<int64_t> max_size;  // Bounds the sizes that the model computes and does not bound itself.
  std::string signature;            // The TFLite signature to import. Empty selects the first subgraph.
};

// The model needs the values of these inputs in ImportOptions::values, because they decide shapes, axes or pads.
class NeedsValues : public Error {
 public:
  NeedsValues(const std::string& message, std::vector<std::string> inputs)
      : Error(message), inputs(std::move(inputs)) {}
  std::vector<std::string> inputs;
};

// The model needs ImportOptions::max_size.
class NeedsMaxSize : public Error {
 public:
  using Error::Error;
};
// A good one to try first.
constexpr int64_t kFirstMaxSize = 1024;

// Ends the layer's name of a step that only checks an assumption about sizes.
constexpr std::string_view kSizeCheckMark = ", size check";

// An input or output as the file declares it.
struct DeclaredTensor {
  std::string name;
  DType dtype;
  std::optional<Ints> sizes;           // -1 where free; absent if even the rank is.
  std::vector<std::string> dim_names;  // Empty where the file gives none.
  std::string alias;                   // A second name that selects it; may be empty.
  bool is_resizable = false;           // `sizes` are only defaults: any shape may be requested.
};

struct ModelSummary {
  std::vector<DeclaredTensor> inputs;
  std::vector<DeclaredTensor> outputs;
  std::vector<std::filesystem::path> external_files;
  // Inputs with a default value, which is a constant unless ImportOptions gives the input a shape or a value. Those
  // that it does follow `inputs` in the graph, in this order.
  std::vector<DeclaredTensor> overridable_inputs;
};

struct ImportedModel {
  Graph graph;
  std::vector<Port> tensors;  // Every computed tensor that the model names, in its order and in its own layout.
};

// Both tell ONNX from TFLite by content. A refusal lists every blocker.
ModelSummary summarize_model(const ModelSource& source, const std::string& signature = {});
ImportedModel import_model(const ModelSource& source, const ImportOptions& options);

// Returns the names of a TFLite model's signatures; none for any other file.
std::vector<std::string> list_signatures(const ModelSource& source);
// Returns the note to show if the model has several signatures and `signature` is empty; else an empty string.
std::string format_signature_note(const ModelSource& source, const std::string& signature);

// By format, then by operator: its limits, if it has any of its own.
std::map<std::string, std::map<std::string, std::string>> supported_operators();

}  // namespace ingot
