/* Two networks take turns in one arena, with no heap and no C library. */
#include "digits_f32.h"
#include "digits_int8.h"
#include "start.h"

enum { kSide = 28, kDigits = 10 };

static _Alignas(DIGITS_F32_ALIGNMENT) union {
  uint8_t f32[DIGITS_F32_ARENA_BYTES];
  uint8_t int8[DIGITS_INT8_ARENA_BYTES];
} arena;

static float picture[kSide][kSide];
_Static_assert(DIGITS_F32_INPUT0_ELEMENTS == kSide * kSide, "the networks take one grey picture");

static void draw_seven(void) {
  for (int x = 7; x < 21; ++x) picture[6][x] = picture[7][x] = 1;
  for (int y = 8; y < 23; ++y) picture[y][23 - y / 2] = picture[y][24 - y / 2] = 1;
}

static void report(const char* network, const float* scores) {
  int best = 0;
  for (int digit = 1; digit < kDigits; ++digit) best = scores[digit] > scores[best] ? digit : best;
  const char answer[] = {(char)('0' + best), '\n', '\0'};
  print(network);
  print(answer);
}

int main(void) {
  float scores[kDigits];
  draw_seven();
  if (digits_f32_run(&arena, picture[0], scores) != 0) return 1;
  report("float32 sees a ", scores);
  if (digits_int8_run(&arena, picture[0], scores) != 0) return 1;
  report("int8 sees a ", scores);
  return 0;
}
