// Fourier transforms, and the parts of complex numbers.
#include "import/lower/fourier.h"
#include "import/lower/movement.h"
#include "import/tflite/subgraph.h"

namespace ingot::tfl {
namespace {

Value real_fourier(const Layer& layer) {
  const Ints lengths = layer.ints(1, 2);
  const Value x = layer.input(0);
  Value spectrum = lower::Fourier{lengths[1], false, true}(unsqueeze(x, x->rank()));
  if (lengths[0] != 1 || x->dim(normalize_axis(-2, x->rank())) != 1) {
    spectrum = move_axis(lower::Fourier{lengths[0], false, false}(move_axis(spectrum, -3, -2)), -2, -3);
  }
  layer.scope.imaginary_parts[layer.output_tensor(0)] = lower::pick(spectrum, -1, 1);
  return lower::pick(spectrum, -1, 0);
}

Value imaginary_part(const Layer& layer) {
  const auto found = layer.scope.imaginary_parts.find(layer.input_tensor(0));
  // That of a refused result is missing, and the real part stands in for it.
  return found == layer.scope.imaginary_parts.end() ? layer.input(0) : found->second;
}

Value magnitude(const Layer& layer) {
  const Value real = layer.input(0);
  const Value imaginary = imaginary_part(layer);
  return lower::sqrt(real * real + imaginary * imaginary);
}

}  // namespace

Lowerings signal_lowerings() {
  return {{"RFFT2D", real_fourier},
          {"REAL", [](const Layer& layer) { return layer.input(0); }},
          {"IMAG", imaginary_part},
          {"COMPLEX_ABS", magnitude}};
}

}  // namespace ingot::tfl
