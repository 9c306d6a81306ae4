// Fourier transforms and their windows.
#include <cmath>
#include <numbers>

#include "import/lower/fourier.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"

namespace ingot::onnx {
namespace {

using namespace lower;

Value dft(const Call& c) {
  const int64_t given_axis = c.opset() < 20 ? c.integer("axis", 1) : (c.has(2) ? c.known_int(2) : -2);
  const int axis = normalize_axis(given_axis, c[0]->rank());
  Fourier transform{c[0]->dim(axis).value(), c.flag("inverse"), c.flag("onesided")};
  if (transform.inverse && transform.one_sided) transform.length = 2 * (transform.length - 1);
  if (c.has(1)) transform.length = c.known_int(1);
  return move_axis(transform(move_axis(c[0], axis, -2)), -2, axis);
}

Value stft(const Call& c) {
  const Value signal = c[0]->rank() == 2 ? unsqueeze(c[0], 2) : c[0];
  const int64_t step = c.known_int(1);
  if (step < 1) fail("the frame step is {}", step);
  const int64_t length = c.has(3) ? c.known_int(3) : (c.has(2) ? c[2]->dim(0) : signal->dim(1)).value();
  const Dim count = max((signal->dim(1) - length) / step + 1, 0);
  Value frames = take(signal, iota({count, 1}, 0) * dim_value(step) + iota({length}, 0), 1);
  if (c.has(2)) frames = frames * unsqueeze(c[2], 1);
  return Fourier{length, false, c.flag("onesided", true)}(frames);
}

// a0 - a1 cos(t) + a2 cos(2t)
Item cosine_window(const Call& c, double a0, double a1, double a2) {
  const Dim size = c.dim(0);
  const Value period = number(DType::F64, c.flag("periodic", true) ? size : size - 1);
  const Value angle = cast(iota({size}, 0), DType::F64) * (2 * std::numbers::pi) / period;
  const Value window = a0 - map(Fn::Cos, {angle}) * a1 + map(Fn::Cos, {angle * 2}) * a2;
  return Item::converted(window, c.dtype("output_datatype", DType::F32));
}

Item hamming_window(const Call& c) {
  return c.opset() < 29 ? cosine_window(c, 25.0 / 46, 21.0 / 46, 0)
                        : cosine_window(c, c.real("alpha", 0.54), c.real("beta", 0.46), 0);
}

Item mel_weight_matrix(const Call& c) {
  const Dim bands = c.known_int(0);
  const Dim length = c.known_int(1);
  // The mel scale, up to a factor that cancels.
  const auto mel = [&](size_t index) { return std::log1p(c.known_reals(index).at(0) / 700); };
  const Value fractions = cast(iota({bands + 2}, 0), DType::F64) / number(DType::F64, bands + 2);
  const Value hertz = expm1(fractions * (mel(4) - mel(3)) + mel(3)) * 700;
  const Value edges = floor(hertz * number(DType::F64, length + 1) / c.known_reals(2).at(0));
  const Value low = slice(edges, 0, 0, bands);
  const Value peak = slice(edges, 0, 1, bands);
  const Value high = slice(edges, 0, 2, bands);
  const Value bin = cast(iota({length / 2 + 1, 1}, 0), DType::F64);
  const Value slope = select(less(bin, peak), (bin - low) / (peak - low), (high - bin) / (high - peak));
  return Item::converted(select(equal(bin, peak), 1, relu(slope)), c.dtype("output_datatype", DType::F32));
}

}  // namespace

Operators signal_operators() {
  return {
      {"BlackmanWindow", [](const Call& c) { return cosine_window(c, 0.42, 0.5, 0.08); }},
      {"DFT", dft, "Lengths up to 8,192, at the cost of a matrix product"},
      {"HammingWindow", hamming_window},
      {"HannWindow", [](const Call& c) { return cosine_window(c, 0.5, 0.5, 0); }},
      {"MelWeightMatrix", mel_weight_matrix},
      {"STFT", stft, "Frames up to 8,192, at the cost of a matrix product"},
  };
}

}  // namespace ingot::onnx
