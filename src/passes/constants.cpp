#include "passes/constants.h"

#include <algorithm>
#include <cmath>

#include "graph/build.h"
#include "graph/fold.h"

namespace ingot {

Value transform_constant(const Value& x, const std::function<double(double)>& function) {
  const Tensor data = constant_of(unbroadcast(x)).value();
  std::vector<double> elements = data.to_vector<double>();
  std::ranges::transform(elements, elements.begin(), function);
  return constant(Tensor::of(DType::F64, data.sizes(), elements));
}

bool all_elements_satisfy(const Value& x, const std::function<bool(double)>& predicate) {
  const auto data = constant_of(unbroadcast(x));
  return data && std::ranges::all_of(data->to_vector<double>(), predicate);
}

double get_max_magnitude(const Value& x) {
  double maximum = 0;
  for (const double element : constant_of(unbroadcast(x)).value().to_vector<double>()) {
    maximum = std::isnan(element) ? HUGE_VAL : std::max(maximum, std::abs(element));
  }
  return maximum;
}

}  // namespace ingot
