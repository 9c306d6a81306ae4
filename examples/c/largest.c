/* Runs a float32 classifier on a raw input with the runtime-only library, and prints the class that scores highest.
 *   cc largest.c $(pkg-config --cflags --libs ingot-runtime) -o largest
 *   ./largest NETWORK.ingot INPUT.raw */
#include <ingot/runtime.h>
#include <stdio.h>
#include <stdlib.h>

static int fail(const char* message) {
  fprintf(stderr, "largest: %s\n", message);
  return 1;
}

int main(int count, char** words) {
  if (count != 3) return fail("give a network binary and a raw input");
  ingot_network* network = ingot_network_open(words[1], 0);
  if (!network) return fail(ingot_network_error());
  if (ingot_network_input_count(network) != 1 || ingot_network_output_count(network) != 1 ||
      ingot_network_output(network, 0)->dtype != INGOT_FLOAT32) {
    return fail("the network must have one input and one float32 output");
  }

  const size_t input_bytes = ingot_network_input(network, 0)->bytes;
  const size_t classes = ingot_network_output(network, 0)->bytes / sizeof(float);
  void* input = malloc(input_bytes);
  float* scores = malloc(classes * sizeof(float));
  FILE* file = fopen(words[2], "rb");
  if (!input || !scores || !file || fread(input, 1, input_bytes, file) != input_bytes) {
    return fail("cannot read a whole input");
  }
  fclose(file);

  const void* inputs[] = {input};
  void* outputs[] = {scores};
  if (ingot_network_run(network, inputs, NULL, outputs) != 0) return fail(ingot_network_error());
  size_t best = 0;
  for (size_t index = 1; index < classes; ++index) {
    if (scores[index] > scores[best]) best = index;
  }
  printf("%zu\n", best);

  free(scores);
  free(input);
  ingot_network_release(network);
  return 0;
}
