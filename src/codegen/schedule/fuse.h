// Decides which values are stored, and which are computed in registers on the way to one that is.
#pragma once

#include <unordered_map>

#include "graph/graph.h"
#include "passes/uses.h"

namespace ingot {

// Nodes that one loop nest computes. Their other operands are read from memory.
struct Group {
  Values members;  // In order; the last is stored.
  Value call;      // The kernel that drives the loops, if any. The other members are its epilogue.
  // What the loops run over. Each member has this shape, or this shape with 1 for each `reduced` axis.
  Shape space;
  std::vector<int> reduced;
};

inline bool is_reduction(const Value& member) { return member->as<op::Reduce>() != nullptr; }

// Whether `consumer` can take its operand at `index` from a register.
bool reads_in_registers(const Node& consumer, size_t index);

// The groups, by their last member. Views, concatenations and loops are in none, nor is any node that has no operands.
std::unordered_map<const Node*, Group> fuse(const Values& nodes, const Uses& uses);

}  // namespace ingot
