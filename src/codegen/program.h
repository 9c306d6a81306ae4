// Graph to C++ source, packed weights and a description.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "codegen/options.h"
#include "codegen/target.h"
#include "graph/graph.h"

namespace ingot {

struct ProgramTensor {
  std::string name;
  DType dtype;
  Ints bounds;
  Ints lows;               // The least size of each axis.
  std::vector<int> slots;  // Each axis's place in Frame::extents, or -1 for a constant.
  std::optional<Quantization> quantization;
  std::optional<int64_t> arena_offset;  // Under a RAM budget: where an input may lie, if the run may overwrite it.
};

// Ends the kernel's name of a step that a DSP runs without its vector unit.
constexpr std::string_view kScalarMark = ", scalar";

struct ProgramStep {
  std::string layers;  // The model's names for what the step computes.
  std::string kernel;
  DType dtype;  // What it mainly computes in.
  int64_t macs;
  int64_t bytes;       // Read and written, weights included.
  std::string choice;  // See Kernel::choice. A network binary does not keep it.
};

// A block of the arena, in use from one step to another inclusive.
struct ProgramBuffer {
  int64_t offset;
  int64_t bytes;
  int first_step;
  int last_step;
};

// A step's function in Program::source.
struct ProgramFunction {
  std::string name;
  std::string layers;  // Of the first step that calls it.
};

// On targets with threads, which have pages too, a block of weights this large starts on a page. Networks of one model
// then have equal pages where they have equal blocks.
constexpr int64_t kPagedWeightBytes = 128 << 10;
constexpr int64_t kPageBytes = 4096;

struct Program {
  // Includes "kernels/..." and "runtime/frame.h", defines `extern "C" ingot_entry`, and holds no text from the model.
  std::string source;
  std::vector<ProgramFunction> functions;
  std::vector<std::byte> weights;
  std::vector<ProgramTensor> inputs;
  std::vector<ProgramTensor> outputs;
  std::vector<ProgramStep> steps;
  std::vector<ProgramBuffer> buffers;
  int extent_slots = 0;
  int64_t arena_bytes = 0;
  int64_t scratch_bytes = 0;  // For each worker; a multiple of kRegionAlignment, as fast_bytes is.
  int64_t fast_bytes = 0;
  int64_t state_bytes = 0;
  bool threaded = false;  // Whether any step shares its work.
};

// Runs the whole pipeline on an imported graph.
Program generate(Graph graph, const Target& target, const GenerateOptions& options = {});

}  // namespace ingot
