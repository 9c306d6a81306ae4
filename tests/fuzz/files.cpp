#include "tests/fuzz/files.h"

#include <algorithm>

#include "codegen/program.h"
#include "graph/npy.h"
#include "import/import.h"
#include "tvm/graph_json.h"
#include "tvm/library.h"

namespace ingot::fuzz {
namespace {

void check_places(const tvm::SharedObject& object) {
  const auto check = [&](uint64_t place) {
    ensure(place < object.image_bytes && object.image_bytes - place >= object.pointer_bytes, "places lie in the image");
  };
  for (const auto& relocation : object.relocations) check(relocation.place);
  std::ranges::for_each(object.initializers, check);
  std::ranges::for_each(object.finalizers, check);
  if (object.image_bytes <= 1 << 20) object.copy_segments(std::vector<std::byte>(object.image_bytes).data());
}

void check_entries(const tvm::KernelGraph& graph) {
  const auto check = [&](size_t entry) { ensure(graph.entries.at(entry).bytes() >= 0, "an entry has a size"); };
  std::ranges::for_each(graph.inputs, check);
  std::ranges::for_each(graph.outputs, check);
  for (const tvm::GraphNode& node : graph.nodes) {
    std::ranges::for_each(node.inputs, check);
    std::ranges::for_each(node.outputs, check);
  }
}

}  // namespace

Graph import_any(std::span<const std::byte> file) {
  const ModelSource source{file, "model"};
  const std::vector<DeclaredTensor> inputs = summarize_model(source).inputs;
  ImportOptions options;
  for (const DeclaredTensor& input : inputs) {
    std::vector<SizeRange>& ranges = options.shapes[input.name];
    for (const int64_t size : input.sizes.value_or(Ints{-1})) {
      ranges.push_back(size < 0 ? SizeRange{1, 6} : SizeRange{size, size});
    }
  }
  try {
    return import_model(source, options).graph;
  } catch (const NeedsValues& need) {
    for (const DeclaredTensor& input : inputs) {
      if (!input.sizes || std::ranges::count(need.inputs, input.name) == 0) continue;
      options.values[input.name] = Tensor::of(input.dtype, *input.sizes, Ints{1});
    }
    return import_model(source, options).graph;
  }
}

void generate_any(std::span<const std::byte> file) {
  static const Target targets[] = {find_target("haswell"), find_target("sapphirerapids"), find_target("cortex-a76"),
                                   find_target("hexagonv66"), find_target("cortex-m4")};
  generate(import_any(file), targets[file.size() % std::size(targets)]);
}

void read_npy(std::span<const std::byte> file) {
  const Tensor tensor = parse_npy(file);
  const std::string written = npy_header(tensor).append(tvm::as_text(tensor.bytes()));
  const Tensor again = parse_npy(tvm::bytes_of(written));
  ensure(again.dtype() == tensor.dtype() && again.sizes() == tensor.sizes() &&
             std::ranges::equal(again.bytes(), tensor.bytes()),
         "a tensor is read as it was written");
}

void read_tvm(std::span<const std::byte> file) {
  const Blob blob{file};
  if (tvm::KernelLibrary::is_one(blob)) {
    const tvm::KernelLibrary library(blob, "library");
    library.find("__tvm_main__");
    check_places(library.object());
    if (const auto& factory = library.factory()) check_entries(tvm::parse_graph(factory->graph));
  } else if (blob.text().starts_with('{')) {
    check_entries(tvm::parse_graph(blob.text()));
  } else {
    tvm::parse_parameters(file);
  }
}

}  // namespace ingot::fuzz
