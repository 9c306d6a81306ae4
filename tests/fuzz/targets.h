// Feeds any bytes to what reads a network binary or the wire. A refusal is fine; a crash or a hang is a finding.
// libFuzzer drives these through main.cpp, and the tests drive them with seeded damage.
#pragma once

#include <cstddef>
#include <random>
#include <span>
#include <vector>

namespace ingot::fuzz {

using Bytes = std::vector<std::byte>;

// Gives the file the length and checksum that its header should have, so that damage gets past them.
void reseal(Bytes& file);
// Whether the resealed file was accepted. It is never run.
bool try_binary(Bytes file);

// What an agent answers to these requests. It runs no network but the tests' filter_network("generic").
Bytes ask_agent(std::span<const std::byte> requests);
// Whether a host got through a session, with these bytes as the agent's replies.
bool try_host(std::span<const std::byte> replies);

// That session with a real agent, as it crossed the link.
struct Recording {
  Bytes requests;
  Bytes replies;
};
Recording record_session();

// Takes frames from a serial line, and checks that each comes through the encoder and the decoder unchanged.
void decode_frames(std::span<const std::byte> line);
// The session's requests as they would cross that line.
Bytes framed_session();

Bytes mutated(Bytes bytes, std::mt19937& random);

}  // namespace ingot::fuzz
