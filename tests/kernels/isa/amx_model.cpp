#include "tests/kernels/isa/amx_model.h"

#include <ucontext.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace ingot {
namespace {

// Palette 1.
constexpr int kTiles = 8;
constexpr int kMaxRows = 16;
constexpr int kMaxRowBytes = 64;

struct Tile {
  int rows;
  int row_bytes;
  bool loaded;
  uint8_t data[kMaxRows][kMaxRowBytes];
};

struct Unit {
  bool configured;
  Tile tiles[kTiles];
};

thread_local Unit unit;
std::atomic<int> configured_units;
std::vector<std::span<const std::byte>> allowed_memory;

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "AMX model: broken rule: %s\n", rule);
  std::abort();
}

// An instruction with a three-byte VEX prefix.
struct Instruction {
  explicit Instruction(const mcontext_t& context) : end(reinterpret_cast<const uint8_t*>(context.gregs[REG_RIP])) {
    const uint8_t* code = end;
    require(code[0] == 0xC4 && (code[1] & 0x1F) == 2 && (code[2] & 0x84) == 0, "it is VEX.128.0F38.W0");
    const int extensions = ~code[1] >> 5 & 7;  // R, X and B.
    prefix = code[2] & 3;
    vvvv = ~code[2] >> 3 & 15;
    opcode = code[3];
    mod = code[4] >> 6;
    reg = (code[4] >> 3 & 7) | (extensions & 4) << 1;
    rm = (code[4] & 7) | (extensions & 1) << 3;
    end += 5;
    stack = static_cast<uintptr_t>(context.gregs[REG_RSP]);
    if (mod != 3) decode_memory(context, extensions);
  }

  const uint8_t* end;
  int prefix;  // None, 66, F3 or F2.
  int opcode;
  int mod;
  int reg;
  int rm;
  int vvvv;
  bool has_sib = false;
  uintptr_t base = 0;    // With the displacement.
  uintptr_t stride = 0;  // The scaled index.
  uintptr_t stack;

 private:
  void decode_memory(const mcontext_t& context, int extensions) {
    constexpr int kRegisters[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                  REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    const auto value_of = [&](int number) { return static_cast<uintptr_t>(context.gregs[kRegisters[number]]); };
    int base_register = rm;
    has_sib = rm % 8 == 4;
    if (has_sib) {
      const int sib = *end++;
      const int index = (sib >> 3 & 7) | (extensions & 2) << 2;
      if (index != 4) stride = value_of(index) << (sib >> 6);
      base_register = (sib & 7) | (rm & 8);
    }
    const bool has_base = mod != 0 || base_register % 8 != 5;
    int32_t displacement = 0;
    if (mod == 1) {
      displacement = static_cast<int8_t>(*end++);
    } else if (mod == 2 || !has_base) {
      std::memcpy(&displacement, end, sizeof displacement);
      end += sizeof displacement;
    }
    base = (has_base ? value_of(base_register) : has_sib ? 0 : reinterpret_cast<uintptr_t>(end)) + displacement;
  }
};

void release() {
  if (unit.configured) --configured_units;
  unit = {};
}

void configure(const uint8_t* bytes) {
  const auto zeros = [&](int first, int end) { return std::count(bytes + first, bytes + end, 0) == end - first; };
  require(bytes[0] == 1, "the palette is 1");
  require(bytes[1] == 0, "no instruction is being restarted");
  require(zeros(2, 16) && zeros(32, 48) && zeros(56, 64), "reserved bytes are zero");
  release();
  unit.configured = true;
  ++configured_units;
  for (int index = 0; index < kTiles; ++index) {
    Tile& tile = unit.tiles[index];
    tile.row_bytes = bytes[16 + 2 * index] | bytes[17 + 2 * index] << 8;
    tile.rows = bytes[48 + index];
    require(tile.row_bytes <= kMaxRowBytes && tile.rows <= kMaxRows, "a tile fits the palette");
    require((tile.rows == 0) == (tile.row_bytes == 0), "a tile has both rows and bytes, or neither");
  }
}

Tile& tile_at(int index) {
  require(unit.configured, "this thread has configured its tiles");
  require(index < kTiles && unit.tiles[index].rows > 0, "the tile is configured");
  require(unit.tiles[index].row_bytes % 4 == 0, "a tile's rows are whole doublewords");
  return unit.tiles[index];
}

void* row_address(const Instruction& instruction, int row, int bytes) {
  constexpr uintptr_t kRedZone = 128;
  constexpr uintptr_t kFrameBytes = 16 << 10;
  const uintptr_t address = instruction.base + row * instruction.stride;
  const auto within = [&](uintptr_t first, size_t size) { return address >= first && address + bytes <= first + size; };
  const auto within_block = [&](auto block) { return within(reinterpret_cast<uintptr_t>(block.data()), block.size()); };
  require(within(instruction.stack - kRedZone, kFrameBytes) || std::ranges::any_of(allowed_memory, within_block),
          "every row lies inside a buffer");
  return reinterpret_cast<void*>(address);
}

void move(const Instruction& instruction, bool loads) {
  require(instruction.has_sib && instruction.vvvv == 0, "a tile's address has a SIB byte, and vvvv is unused");
  Tile& tile = tile_at(instruction.reg);
  require(loads || tile.loaded, "a tile is loaded before it is stored");
  tile.loaded = true;
  for (int row = 0; row < tile.rows; ++row) {
    void* memory = row_address(instruction, row, tile.row_bytes);
    std::memcpy(loads ? tile.data[row] : memory, loads ? memory : tile.data[row], tile.row_bytes);
  }
}

// TDPBUSD, for one row.
void add_byte_products(uint8_t* sums, const uint8_t* a, const Tile& b) {
  uint32_t row[kMaxRowBytes / 4];
  std::memcpy(row, sums, sizeof row);
  for (int k = 0; k < b.rows; ++k) {
    for (int byte = 0; byte < b.row_bytes; ++byte) {
      row[byte / 4] += a[4 * k + byte % 4] * static_cast<int8_t>(b.data[k][byte]);
    }
  }
  std::memcpy(sums, row, sizeof row);
}

float flushed(float x) { return std::abs(x) < FLT_MIN ? std::copysign(0.0F, x) : x; }

float bfloat16_at(const uint8_t* row, int index) {
  return flushed(std::bit_cast<float>(row[2 * index] << 16 | row[2 * index + 1] << 24));
}

// TDPBF16PS, for one row: even and odd terms are summed apart, and denormals are zero going in and coming out.
void add_bfloat16_products(uint8_t* sums, const uint8_t* a, const Tile& b) {
  float partial[kMaxRowBytes / 2] = {};
  for (int k = 0; k < b.rows; ++k) {
    const float pair[] = {bfloat16_at(a, 2 * k), bfloat16_at(a, 2 * k + 1)};
    for (int i = 0; i < b.row_bytes / 2; ++i)
      partial[i] = flushed(partial[i] + pair[i % 2] * bfloat16_at(b.data[k], i));
  }
  float row[kMaxRowBytes / 4];
  std::memcpy(row, sums, sizeof row);
  for (int n = 0; n < b.row_bytes / 4; ++n) {
    row[n] = flushed(flushed(row[n]) + flushed(partial[2 * n] + partial[2 * n + 1]));
  }
  std::memcpy(sums, row, sizeof row);
}

void multiply(const Instruction& instruction, void (*add_products)(uint8_t*, const uint8_t*, const Tile&)) {
  require(instruction.mod == 3, "a product's operands are registers");
  Tile& sums = tile_at(instruction.reg);
  const Tile& a = tile_at(instruction.rm);
  const Tile& b = tile_at(instruction.vvvv);
  require(&sums != &a && &sums != &b && &a != &b, "a product's three tiles differ");
  require(sums.rows == a.rows && sums.row_bytes == b.row_bytes && a.row_bytes == 4 * b.rows, "their shapes agree");
  require(sums.loaded && a.loaded && b.loaded, "they have been loaded");
  for (int row = 0; row < sums.rows; ++row) add_products(sums.data[row], a.data[row], b);
}

void execute(int /*signal*/, siginfo_t* /*info*/, void* context) {
  mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
  const Instruction instruction(machine);
  const auto is = [&](int prefix, int opcode) { return instruction.prefix == prefix && instruction.opcode == opcode; };
  if (is(0, 0x49) && instruction.reg == 0 && instruction.vvvv == 0) {
    require(instruction.mod != 3 || instruction.rm == 0, "it is LDTILECFG or TILERELEASE");
    instruction.mod == 3 ? release() : configure(reinterpret_cast<uint8_t*>(instruction.base + instruction.stride));
  } else if (is(3, 0x4B) || is(2, 0x4B)) {
    move(instruction, instruction.prefix == 3);
  } else {
    require(is(1, 0x5E) || is(2, 0x5C), "the model knows the instruction");
    multiply(instruction, is(1, 0x5E) ? add_byte_products : add_bfloat16_products);
  }
  machine.gregs[REG_RIP] = reinterpret_cast<greg_t>(instruction.end);
}

}  // namespace

AmxModel::AmxModel(std::vector<std::span<const std::byte>> memory) {
  allowed_memory = std::move(memory);
  struct sigaction action{};
  action.sa_sigaction = execute;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGILL, &action, &outer_);
}

AmxModel::~AmxModel() { sigaction(SIGILL, &outer_, nullptr); }

int AmxModel::configured_threads() { return configured_units; }

}  // namespace ingot
