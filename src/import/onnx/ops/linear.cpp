// Matrix products, Einsum and determinants.
#include "import/onnx/ops/linear.h"

#include <algorithm>
#include <cctype>

#include "import/lower/iterate.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"

namespace ingot::onnx {
namespace {

using namespace lower;

Value gemm(const Call& c) {
  const auto scaled = [](const Value& x, double factor) {
    if (factor == 1) return x;
    return is_float(x->dtype) ? x * factor : cast(cast(x, DType::F64) * factor, x->dtype);
  };
  Value y = scaled(
      numpy_matmul(transposed_if(c.integer("transA", 0) != 0, c[0]), transposed_if(c.integer("transB", 0) != 0, c[1])),
      c.real("alpha", 1));
  if (!c.has(2) || c.real("beta", 1) == 0) return y;
  return y + broadcast(scaled(c[2], c.real("beta", 1)), y->shape);
}

Value grouped_matmul(const Call& c) {
  const Value weights = take(transposed_if(c.integer("transB", 0) != 0, c[1]), c[2], 0);
  const Value y = squeeze(matmul(split_axis(c[0], 1, {1, 1, c[0]->dim(1)}), weights), 2);
  return c.has(3) ? y + take(c[3], c[2], 0) : y;
}

// Gaussian elimination with row pivoting, on all the matrices at once.
Value determinant(const Call& c) {
  const Value x = c[0];
  const Shape batch = part(x->shape, 0, x->rank() - 2);
  const Value rows = positions_along(x->shape, -2);
  const Values start{x, full(x->dtype, joined({batch, {1, 1}}), 1)};
  const Values results = iterate(x->dim(-1), start, [&](const Value& k, const Values& state) -> Values {
    const auto column = [&](const Value& matrix) { return take(matrix, reshape(k, {1}), -1); };
    const Value best = arg_extreme(select(less(rows, k), -1, abs(column(state[0]))), Combine::Max, -2);
    const Value swap = select(equal(rows, k), best, select(equal(rows, best), k, rows));
    const Value swapped = take_along_axis(state[0], broadcast(swap, x->shape), -2);
    const Value row = take(swapped, reshape(k, {1}), -2);
    const Value pivot = column(row);
    const Value factors = select(either(less_equal(rows, k), equal(pivot, 0)), 0, column(swapped) / pivot);
    return {swapped - factors * row, state[1] * select(equal(best, k), pivot, negate(pivot))};
  });
  return reshape(results[1], batch);
}

// A tensor with one letter for each axis. The axes of an ellipsis are lettered with control characters.
struct Term {
  Value value;
  std::string letters;

  bool has(char letter) const { return letters.find(letter) != std::string::npos; }
  int axis(char letter) const { return static_cast<int>(letters.find(letter)); }

  Shape sizes(const std::string& chosen) const {
    Shape shape;
    for (const char letter : chosen) shape.push_back(value->dim(axis(letter)));
    return shape;
  }

  Value arranged(const std::string& order) const {
    std::vector<int> axes;
    for (const char letter : order) axes.push_back(axis(letter));
    return transpose(value, axes);
  }

  // Takes the diagonal where a letter repeats.
  Term distinct() const {
    Term result;
    std::vector<int> follows;
    for (const char letter : letters) {
      if (!result.has(letter)) result.letters += letter;
      follows.push_back(result.axis(letter));
    }
    result.value = result.letters == letters ? value : gather(value, follows, {}, sizes(result.letters));
    return result;
  }

  // Sums over the letters that are not wanted.
  Term keeping(const std::string& wanted) const {
    std::string kept;
    std::vector<int> axes;
    for (const char letter : letters) {
      if (wanted.find(letter) == std::string::npos) {
        axes.push_back(axis(letter));
      } else {
        kept += letter;
      }
    }
    return {without_axes(sum(value, axes), axes), kept};
  }
};

Term contracted(Term a, Term b, const std::string& wanted) {
  a = a.keeping(wanted + b.letters);
  b = b.keeping(wanted + a.letters);
  std::string batch;
  std::string left;
  std::string inner;
  std::string right;
  for (const char letter : a.letters)
    (!b.has(letter) ? left : (wanted.find(letter) == std::string::npos ? inner : batch)) += letter;
  std::ranges::copy_if(b.letters, std::back_inserter(right), [&](char letter) { return !a.has(letter); });
  const Shape batch_sizes = broadcast_shapes(a.sizes(batch), b.sizes(batch));
  const Shape inner_sizes = broadcast_shapes(a.sizes(inner), b.sizes(inner));
  const auto matrices = [&](const Value& x, const Shape& rows, const Shape& columns) {
    return reshape(broadcast(x, joined({batch_sizes, rows, columns})),
                   joined({batch_sizes, {count_of(rows), count_of(columns)}}));
  };
  const Value product = numpy_matmul(matrices(a.arranged(batch + left + inner), a.sizes(left), inner_sizes),
                                     matrices(b.arranged(batch + inner + right), inner_sizes, b.sizes(right)));
  return {reshape(cast(product, a.value->dtype), joined({batch_sizes, a.sizes(left), b.sizes(right)})),
          batch + left + right};
}

// Replaces "..." by the last `count` of the ellipsis letters.
std::string spelled_out(std::string letters, int count) {
  const size_t dots = letters.find("...");
  if (dots != std::string::npos) letters.erase(dots, 3);
  if (!std::ranges::all_of(letters, [](unsigned char letter) { return std::isalpha(letter); })) {
    fail("the equation may hold only letters, commas, one '...' in a term and one '->'");
  }
  for (char letter = 1; dots != std::string::npos && letter <= count; ++letter) letters.insert(dots, 1, letter);
  return letters;
}

Value einsum(const Call& c) {
  std::string equation = c.text("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string rest = equation.substr(0, arrow) + ',';
  std::vector<Term> terms;
  std::string all;
  int broadcast_axes = 0;
  for (const Value& x : values_of(c.items())) {
    const std::string written = rest.substr(0, rest.find(','));
    rest.erase(0, written.size() + 1);
    const int unnamed = x->rank() - static_cast<int>(spelled_out(written, 0).size());
    const Term term{x, spelled_out(written, unnamed)};
    if (term.letters.size() != x->shape.size())
      fail("the term '{}' does not fit shape {}", written, describe(x->shape));
    broadcast_axes = std::max(broadcast_axes, unnamed);
    all += term.letters;
    terms.push_back(term.distinct());
  }
  if (!rest.empty()) fail("the equation has more terms than the node has inputs");

  std::string output = spelled_out(arrow == std::string::npos ? "..." : equation.substr(arrow + 2), broadcast_axes);
  for (char letter = 'A'; arrow == std::string::npos && letter <= 'z'; ++letter) {
    if (std::ranges::count(all, letter) == 1) output += letter;
  }
  Term result = terms.at(0);
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string wanted = output;
    for (size_t later = i + 1; later < terms.size(); ++later) wanted += terms[later].letters;
    result = contracted(result, terms[i], wanted);
  }
  return result.keeping(output).arranged(output);
}

}  // namespace

Value numpy_matmul(const Value& a, const Value& b, const ZeroPoints& zeros) {
  if (b->rank() == 1) return squeeze(numpy_matmul(a, unsqueeze(b, 1), zeros), -1);
  if (a->rank() == 1) return squeeze(numpy_matmul(unsqueeze(a, 0), b, zeros), -2);
  if (is_float(a->dtype) || size_of(a->dtype) <= 2) return matmul(a, b, zeros);
  if (a->dim(-1) != b->dim(-2)) fail("cannot multiply {} by {}", describe(a->shape), describe(b->shape));
  return squeeze(sum(unsqueeze(a, -1) * unsqueeze(b, -3), {-2}), -2);
}

Value transposed_if(bool swap, const Value& x) { return swap && x->rank() >= 2 ? move_axis(x, -1, -2) : x; }

Operators linear_operators() {
  return {
      {"Det", determinant},
      {"Einsum", einsum},
      {"Gemm", gemm},
      {"GroupedMatMul", grouped_matmul},
      {"MatMul", [](const Call& c) { return numpy_matmul(c[0], c[1]); }},
  };
}

}  // namespace ingot::onnx
