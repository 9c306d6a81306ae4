// The target table: all that the compiler knows about a processor.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "passes/arithmetic_capabilities.h"
#include "runtime/dtype.h"
#include "runtime/features.h"

namespace ingot {

// One way to multiply and accumulate, implemented by a struct in kernels/isa/.
// Each of `lanes` accumulators takes `depth` products of an `a` element and a `b` element at a time.
struct DotForm {
  std::string_view tile;  // The struct's name; empty if the instruction set has no such form.
  DType a;
  DType b;
  int lanes;
  int depth;
  int accumulators;  // Vectors of sums and operands that fit in registers.
  double macs_per_cycle;

  // For a core with few registers and no cache: the one size of tile, which is inlined and staged by itself.
  int tile_rows = 0;
  int tile_vectors = 0;
  bool interleaves = false;  // It stages its rows itself, step by step, even where they could be read in place.
  std::string_view paired_tile = {};  // A quicker variant for the weights of select/paired_weights.h. Optional.

  int steps_at_once = 1;  // Above one, a register holds this many steps of a row, and products are taken by lane.
  int rows_at_once = 1;   // That one instruction multiplies.
  int tile_group = 0;     // For a unit with tile registers: how much of a lane's depth lies together in `b`.
  // Its tiles subtract a zero point that all weights share, and read rows at multiples of eight bytes.
  bool offsets = false;
  int fold = 1;  // Lanes of a register that share a column and split its depth; see FoldedDot.

  // Its tiles read rows at any pitch, and leave their sums row after row.
  bool is_plain() const { return tile_rows == 0 && tile_group == 0 && !offsets; }
};

// An integer form for one kind of product.
struct SpecialForm {
  enum class Use : uint8_t { Depthwise, OneRow, Rows };
  Use use;
  DotForm form;
};

// An instruction set, as far as kernels tell them apart.
struct Isa {
  std::string_view name;
  std::string_view header;  // In kernels/isa/.
  int vector_bytes;         // Of element-wise code; 0 for scalar.
  bool vector_floats;
  DotForm floats;
  DotForm bytes;                         // 8-bit products. Optional.
  DotForm words;                         // 16-bit products, which also serve 8-bit ones.
  DotForm matrices;                      // A quicker form of `bytes` for dense products of many rows. Optional.
  DotForm paired;                        // Float products that use the adders as well. Optional.
  DotForm bfloats;                       // Float products of operands rounded to bfloat16. Optional.
  std::span<const SpecialForm> special;  // The first that holds a product's operands goes before all of the above.
  int vectors_at_once = 4;               // Of short element-wise work.
  bool whole_vectors = false;            // Part of a vector costs more than all of it: see kernels/whole_vectors.h.
  bool folds = false;                    // Its plain forms can be folded.
  bool skips_zeros = false;              // It loads a vector for each multiply at little cost; see kernels/sparse.h.
  bool requantizes = false;              // Its Isa has `requantize`.
  ArithmeticCapabilities arithmetic;
};

struct Target {
  std::string name;  // clang's name for the CPU.
  const Isa* isa;
  std::vector<std::string> flags;  // For clang: triple, CPU and features.
  uint64_t features;               // What a processor needs to run the code; see runtime/features.h.
  int64_t cache_bytes;             // The fast memory that one worker's blocks and strips should stay in.
  bool threaded;                   // False for a target that always has one worker.
};

// Resolves "native", "generic" or one of clang's CPU names. An unknown name is an Error that lists the known ones.
Target find_target(std::string_view name);
// The fastest target whose code the processor can run.
Target best_target(const Processor& processor);
std::vector<std::string> target_names();

}  // namespace ingot
