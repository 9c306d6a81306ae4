// The runtime and the agent loop, for a program that is built as one translation unit.
#pragma once

// NOLINTBEGIN(bugprone-suspicious-include)
#include "rpc/agent.cpp"
#include "rpc/buffers.cpp"
#include "rpc/tasks.cpp"
#include "rpc/wire.cpp"
#include "runtime/network.cpp"
#include "runtime/team.cpp"
// NOLINTEND(bugprone-suspicious-include)
