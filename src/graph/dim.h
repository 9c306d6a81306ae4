// Dimensions: constants, or expressions of run-time extents that have constant bounds.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ingot {

// An integer polynomial in a normal form, so that equal sizes reached by different arithmetic compare equal.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor): a number is a dimension
  // The run-time extent in `slot`, known to lie in [low, high].
  static Dim extent(int slot, int64_t low, int64_t high);

  bool is_static() const { return !terms_; }
  // Refuses, with a message for the user, when the value is known only at run time.
  int64_t value() const;
  int64_t low() const;
  int64_t bound() const;
  // The slot if this is a bare extent, else -1.
  int slot() const;
  int64_t evaluate(std::span<const int64_t> extents) const;
  // A C++ expression, in which slot n is `e[n]`.
  std::string text() const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }
  // Rounds down. A run-time divisor of zero gives zero.
  friend Dim operator/(const Dim& a, const Dim& b);
  friend Dim operator%(const Dim& a, const Dim& b) { return a - a / b * b; }
  friend Dim min(const Dim& a, const Dim& b);
  friend Dim max(const Dim& a, const Dim& b);
  // True when provably equal.
  friend bool operator==(const Dim& a, const Dim& b);

 private:
  struct Atom;
  struct Term;
  static Dim sum_of(int64_t constant, std::vector<Term> terms);
  static Dim of(Atom atom);
  std::vector<Term> all_terms() const;
  std::pair<int64_t, int64_t> range() const;
  std::pair<int64_t, int64_t> range_by_terms() const;
  // The quotient of two polynomials, if it is one.
  static std::optional<Dim> divided_exactly(Dim a, const Dim& b);

  int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);

using Ints = std::vector<int64_t>;
using Shape = std::vector<Dim>;

Dim count_of(std::span<const Dim> shape);
// Refuses a product that overflows.
int64_t count_of(std::span<const int64_t> sizes);
bool is_static(const Shape& shape);
Shape to_shape(const Ints& sizes);
// Refuses a shape with run-time extents.
Ints static_sizes(const Shape& shape);
Ints bounds_of(const Shape& shape);
// As users write it: 1x3x224x224, 1x1..512, or "scalar".
std::string describe(const Shape& shape);

template <class T>
std::vector<T> row_major_strides(const std::vector<T>& sizes) {
  std::vector<T> strides(sizes.size(), T{1});
  for (size_t axis = sizes.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * sizes[axis];
  return strides;
}

// result[i] = items[order[i]]
template <class T>
std::vector<T> permuted(const std::vector<T>& items, const std::vector<int>& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int from : order) result.push_back(items.at(from));
  return result;
}

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace ingot
