#pragma once

#include "codegen/program.h"
#include "codegen/schedule/schedule.h"

namespace ingot {

// Writes the steps, lays out the memory that they use, and writes the entry point that calls them.
Program write_program(const Graph& graph, Schedule schedule, const Target& target);

}  // namespace ingot
