// StableHLO's random bit generator: the counter-based Threefry-2x32-20 and Philox-4x32-10 of Salmon et al. (2011).
// The state is a U64 vector: the key, the counter, and for Philox optionally the counter's upper half.
#include "import/lower/movement.h"
#include "import/tflite/layer.h"

namespace ingot::tfl {
namespace {

Value get_low_word(const Value& x) { return cast(x, DType::U32); }
Value get_high_word(const Value& x) { return cast(shift_right(x, 32), DType::U32); }
Value bitwise_xor(const Operand& a, const Operand& b) { return binary(Fn::Xor, a, b); }

// Returns two U32 words for each element of `counters`.
Values generate_threefry(const Value& key, const Value& counters) {
  constexpr int kRoundCount = 20;
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr uint32_t kKeyParity = 0x1BD11BDA;
  const Values subkeys{get_low_word(key), get_high_word(key),
                       bitwise_xor(bitwise_xor(get_low_word(key), get_high_word(key)), kKeyParity)};
  Value first = get_low_word(counters) + subkeys[0];
  Value second = get_high_word(counters) + subkeys[1];
  for (int round = 0; round < kRoundCount; ++round) {
    const int rotation = kRotations[round % 8];
    first = first + second;
    second = bitwise_xor(lower::either(shift_left(second, rotation), shift_right(second, 32 - rotation)), first);
    if (round % 4 != 3) continue;
    const int injection = round / 4 + 1;
    first = first + subkeys[injection % 3];
    second = second + subkeys[(injection + 1) % 3] + injection;
  }
  return {first, second};
}

// Returns four U32 words for each element of `counters`.
Values generate_philox(const Value& key, const Value& counters, const Value& upper_counter) {
  constexpr int kRoundCount = 10;
  constexpr uint32_t kMultipliers[] = {0xD2511F53, 0xCD9E8D57};
  constexpr uint32_t kKeyIncrements[] = {0x9E3779B9, 0xBB67AE85};
  Values subkeys{get_low_word(key), get_high_word(key)};
  Values words{get_low_word(counters), get_high_word(counters), get_low_word(upper_counter),
               get_high_word(upper_counter)};
  for (int round = 0; round < kRoundCount; ++round) {
    const Value first = cast(words[0], DType::U64) * kMultipliers[0];
    const Value second = cast(words[2], DType::U64) * kMultipliers[1];
    words = {bitwise_xor(bitwise_xor(get_high_word(second), words[1]), subkeys[0]), get_low_word(second),
             bitwise_xor(bitwise_xor(get_high_word(first), words[3]), subkeys[1]), get_low_word(first)};
    subkeys = {subkeys[0] + kKeyIncrements[0], subkeys[1] + kKeyIncrements[1]};
  }
  return words;
}

Values lower_rng_bit_generator(const Layer& layer) {
  const RngAlgorithm algorithm = layer.get_required_options<HloRngBitGeneratorOptions>().algorithm();
  if (algorithm < RngAlgorithm::MIN || algorithm > RngAlgorithm::MAX) {
    fail("the algorithm {} is unknown", static_cast<int>(algorithm));
  }
  const bool is_threefry = algorithm == RngAlgorithm::THREEFRY;
  const Value state = with_rank(layer.input(0), 1);
  const int64_t state_size = state->dim(0).value();
  if (state->dtype != DType::U64 || (state_size != 2 && (is_threefry || state_size != 3))) {
    fail("expected a uint64 state of size 2, or 3 for Philox; found {} of size {}", name_of(state->dtype), state_size);
  }
  const DType dtype = layer.output(1).dtype;
  if (!is_integer(dtype) || size_of(dtype) < 4)
    fail("expected a 32- or 64-bit integer output, found {}", name_of(dtype));

  const Ints sizes = layer.declared_output_sizes(1);
  const int64_t word_count = count_of(sizes) * size_of(dtype) / 4;
  const int64_t block_count = ceil_div(word_count, is_threefry ? 2 : 4);
  const Value key = lower::pick(state, 0, 0);
  const Value counters = cast(iota({block_count}, 0), DType::U64) + lower::pick(state, 0, 1);
  const Values blocks = is_threefry ? generate_threefry(key, counters)
                                    : generate_philox(key, counters, state_size == 3 ? lower::pick(state, 0, 2) : key);
  Value bits = slice(lower::flatten(lower::stack(blocks, 1)), 0, 0, word_count);
  if (size_of(dtype) == 8) {
    const Value pairs = cast(reshape(bits, {word_count / 2, 2}), DType::U64);
    bits = lower::either(lower::pick(pairs, 1, 0), shift_left(lower::pick(pairs, 1, 1), 32));
  }
  Ints increments(state_size, 0);
  increments[1] = block_count;
  return {state + constant(Tensor::of(DType::U64, {state_size}, increments)),
          reshape(cast(bits, dtype), to_shape(sizes))};
}

}  // namespace

Lowerings get_stablehlo_random_lowerings() { return {{"STABLEHLO_RNG_BIT_GENERATOR", lower_rng_bit_generator}}; }

}  // namespace ingot::tfl
