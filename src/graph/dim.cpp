#include "graph/dim.h"

#include <algorithm>
#include <limits>

#include "graph/error.h"

namespace ingot {

// A factor that the polynomial cannot look into. Its text identifies it.
struct Dim::Atom {
  enum class Kind : uint8_t { Extent, Quotient, Min, Max };
  Kind kind;
  int slot;
  std::vector<Dim> operands;
  int64_t low;
  int64_t high;
  std::string text;

  bool operator==(const Atom& other) const { return text == other.text; }
  auto operator<=>(const Atom& other) const { return text <=> other.text; }
};

struct Dim::Term {
  int64_t coefficient;
  std::vector<Atom> atoms;  // Sorted.

  bool operator==(const Term& other) const = default;

  // If the term is a multiple of one quotient by a positive constant: that atom.
  const Atom* lone_quotient() const {
    if (atoms.size() != 1 || atoms[0].kind != Atom::Kind::Quotient) return nullptr;
    const Dim& divisor = atoms[0].operands[1];
    return divisor.is_static() && divisor.value() > 0 ? atoms.data() : nullptr;
  }

  // Nothing if it would leave a remainder.
  std::optional<Term> divided_by(const Term& divisor) const;
};

namespace {

constexpr size_t kMaxExpressionLength = 1 << 14;

// Models use the ends of int64 for "to the end", so arithmetic saturates instead of wrapping.
int64_t saturated(__int128 value) {
  return static_cast<int64_t>(
      std::clamp<__int128>(value, std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max()));
}
int64_t plus(int64_t a, int64_t b) { return saturated(static_cast<__int128>(a) + b); }
int64_t times(int64_t a, int64_t b) { return saturated(static_cast<__int128>(a) * b); }

int64_t floor_div(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return times(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

}  // namespace

std::optional<Dim::Term> Dim::Term::divided_by(const Term& divisor) const {
  Term quotient{floor_div(coefficient, divisor.coefficient), {}};
  if (times(quotient.coefficient, divisor.coefficient) != coefficient || !std::ranges::includes(atoms, divisor.atoms)) {
    return std::nullopt;
  }
  std::ranges::set_difference(atoms, divisor.atoms, std::back_inserter(quotient.atoms));
  return quotient;
}

Dim Dim::extent(int slot, int64_t low, int64_t high) {
  return of({Atom::Kind::Extent, slot, {}, low, high, fmt::format("e[{}]", slot)});
}

Dim Dim::of(Atom atom) {
  if (atom.text.size() > kMaxExpressionLength) fail("a size depends on run-time extents in too complex a way");
  return sum_of(0, {Term{1, {std::move(atom)}}});
}

Dim Dim::sum_of(int64_t constant, std::vector<Term> terms) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return a.atoms < b.atoms; });
  Dim result(constant);
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (term.atoms.empty()) {
      result.constant_ = plus(result.constant_, term.coefficient);
    } else if (!merged.empty() && merged.back().atoms == term.atoms) {
      merged.back().coefficient = plus(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (!merged.empty()) result.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  return result;
}

std::vector<Dim::Term> Dim::all_terms() const {
  std::vector<Term> terms = terms_ ? *terms_ : std::vector<Term>{};
  if (constant_ != 0) terms.push_back({constant_, {}});
  return terms;
}

// d * (x / d) is x less a remainder. Writing it so lets x cancel, which shows that x % d lies in [0, d).
std::pair<int64_t, int64_t> Dim::range() const {
  const auto [low, high] = range_by_terms();
  if (!terms_ || terms_->size() < 2) return {low, high};
  for (const Term& term : *terms_) {
    const Atom* quotient = term.lone_quotient();
    if (!quotient || term.coefficient % quotient->operands[1].constant_ != 0) continue;
    const int64_t multiple = term.coefficient / quotient->operands[1].constant_;
    const auto [least, most] = (*this - sum_of(0, {term}) + quotient->operands[0] * multiple).range();
    const int64_t dropped = times(multiple, 1 - quotient->operands[1].constant_);
    return {std::max(low, plus(least, std::min<int64_t>(dropped, 0))),
            std::min(high, plus(most, std::max<int64_t>(dropped, 0)))};
  }
  return {low, high};
}

std::pair<int64_t, int64_t> Dim::range_by_terms() const {
  std::pair sum{constant_, constant_};
  if (!terms_) return sum;
  for (const Term& term : *terms_) {
    std::pair product{term.coefficient, term.coefficient};
    for (const Atom& atom : term.atoms) {
      product = std::minmax({times(product.first, atom.low), times(product.first, atom.high),
                             times(product.second, atom.low), times(product.second, atom.high)});
    }
    sum = {plus(sum.first, product.first), plus(sum.second, product.second)};
  }
  return sum;
}

int64_t Dim::value() const {
  if (terms_) fail("needs a fixed size, but this one varies from {} to {}; fix it with --shape", low(), bound());
  return constant_;
}

int64_t Dim::low() const { return range().first; }
int64_t Dim::bound() const { return range().second; }

int Dim::slot() const {
  if (!terms_ || constant_ != 0 || terms_->size() != 1) return -1;
  const Term& term = terms_->front();
  return term.coefficient == 1 && term.atoms.size() == 1 ? term.atoms[0].slot : -1;
}

int64_t Dim::evaluate(std::span<const int64_t> extents) const {
  if (!terms_) return constant_;
  const auto evaluate_atom = [&](const Atom& atom) {
    if (atom.kind == Atom::Kind::Extent) return extents[atom.slot];
    const int64_t a = atom.operands[0].evaluate(extents);
    const int64_t b = atom.operands[1].evaluate(extents);
    if (atom.kind == Atom::Kind::Quotient) return floor_div(a, b);
    return atom.kind == Atom::Kind::Min ? std::min(a, b) : std::max(a, b);
  };
  int64_t sum = constant_;
  for (const Term& term : *terms_) {
    int64_t product = term.coefficient;
    for (const Atom& atom : term.atoms) product = times(product, evaluate_atom(atom));
    sum = plus(sum, product);
  }
  return sum;
}

std::string Dim::text() const {
  if (!terms_) return std::to_string(constant_);
  const std::vector<Term> terms = all_terms();
  std::string sum;
  for (const Term& term : terms) {
    std::string product = term.coefficient == 1 && !term.atoms.empty() ? "" : std::to_string(term.coefficient);
    for (const Atom& atom : term.atoms) product += (product.empty() ? "" : " * ") + atom.text;
    sum += (sum.empty() ? "" : " + ") + product;
  }
  return slot() >= 0 ? sum : "(" + sum + ")";
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_static() && b.is_static()) return plus(a.constant_, b.constant_);
  std::vector<Dim::Term> terms = a.all_terms();
  std::ranges::move(b.all_terms(), std::back_inserter(terms));
  return Dim::sum_of(0, std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_static() && b.is_static()) return times(a.constant_, b.constant_);
  std::vector<Dim::Term> terms;
  size_t length = 0;
  for (const Dim::Term& left : a.all_terms()) {
    for (const Dim::Term& right : b.all_terms()) {
      Dim::Term& product = terms.emplace_back(Dim::Term{times(left.coefficient, right.coefficient), {}});
      std::ranges::merge(left.atoms, right.atoms, std::back_inserter(product.atoms));
      length += product.atoms.size();
      if (length > kMaxExpressionLength) fail("a size depends on run-time extents in too complex a way");
    }
  }
  return Dim::sum_of(0, std::move(terms));
}

// Long division. Terms go by degree and then by their atoms, an order that multiplication keeps.
std::optional<Dim> Dim::divided_exactly(Dim a, const Dim& b) {
  constexpr int kMaxQuotientTerms = 64;
  const auto leading = [](const Dim& x) {
    return std::ranges::max(x.all_terms(), {},
                            [](const Term& term) { return std::pair(term.atoms.size(), term.atoms); });
  };
  Dim quotient;
  for (int terms = 0; a != 0; ++terms) {
    const std::optional<Term> next = leading(a).divided_by(leading(b));
    if (!next || terms == kMaxQuotientTerms) return std::nullopt;
    quotient = quotient + sum_of(0, {*next});
    a = a - sum_of(0, {*next}) * b;
  }
  return quotient;
}

Dim operator/(const Dim& a, const Dim& b) {
  if (b.is_static() && (a.is_static() || b.constant_ == 0)) return floor_div(a.constant_, b.constant_);
  if (const auto quotient = Dim::divided_exactly(a, b)) return *quotient;
  // Terms that the divisor divides exactly leave the rounding, and so does all that it can of a constant.
  std::vector<Dim::Term> exact;
  std::vector<Dim::Term> rest;
  const std::vector<Dim::Term> divisor = b.all_terms();
  for (const Dim::Term& term : a.all_terms()) {
    const auto quotient = divisor.size() == 1 ? term.divided_by(divisor[0]) : std::nullopt;
    (quotient ? exact : rest).push_back(quotient.value_or(term));
  }
  Dim remainder = Dim::sum_of(0, std::move(rest));
  const bool by_count = b.is_static() && b.constant_ > 0;
  const int64_t carried = by_count ? floor_div(remainder.constant_, b.constant_) : 0;
  const Dim whole = Dim::sum_of(carried, std::move(exact));
  remainder = remainder - b * carried;
  // (x / d + c) / b is (x + c * d) / (d * b).
  if (by_count && remainder.terms_ && remainder.terms_->size() == 1 && remainder.terms_->front().coefficient == 1) {
    if (const Dim::Atom* inner = remainder.terms_->front().lone_quotient()) {
      return whole + (inner->operands[0] + inner->operands[1] * remainder.constant_) / (inner->operands[1] * b);
    }
  }
  const auto [least, most] = remainder.range();
  const int64_t magnitude = std::max(times(least, -1), most);
  auto range = std::pair{least >= 0 && b.low() >= 0 ? 0 : -magnitude, magnitude};
  if (b.low() > 0) {
    range = std::minmax(
        {floor_div(least, b.low()), floor_div(least, b.bound()), floor_div(most, b.low()), floor_div(most, b.bound())});
  }
  if (range.first == range.second) return whole + range.first;
  return whole + Dim::of({Dim::Atom::Kind::Quotient,
                          -1,
                          {remainder, b},
                          range.first,
                          range.second,
                          fmt::format("floor_div({}, {})", remainder.text(), b.text())});
}

Dim min(const Dim& a, const Dim& b) {
  if (a.bound() <= b.low() || (b - a).low() >= 0) return a;
  if (b.bound() <= a.low() || (a - b).low() >= 0) return b;
  return Dim::of({Dim::Atom::Kind::Min,
                  -1,
                  {a, b},
                  std::min(a.low(), b.low()),
                  std::min(a.bound(), b.bound()),
                  fmt::format("least({}, {})", std::min(a.text(), b.text()), std::max(a.text(), b.text()))});
}

Dim max(const Dim& a, const Dim& b) {
  const Dim smaller = min(a, b);
  if (smaller == a) return b;
  if (smaller == b) return a;
  return Dim::of({Dim::Atom::Kind::Max,
                  -1,
                  {a, b},
                  std::max(a.low(), b.low()),
                  std::max(a.bound(), b.bound()),
                  fmt::format("greatest({}, {})", std::min(a.text(), b.text()), std::max(a.text(), b.text()))});
}

bool operator==(const Dim& a, const Dim& b) {
  return a.constant_ == b.constant_ && (a.terms_ == b.terms_ || (a.terms_ && b.terms_ && *a.terms_ == *b.terms_));
}

Dim count_of(std::span<const Dim> shape) {
  Dim count = 1;
  for (const Dim& dim : shape) count = count * dim;
  return count;
}

int64_t count_of(std::span<const int64_t> sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) count = size < 0 ? -1 : times(count, size);
  if (count < 0 || count > std::numeric_limits<int64_t>::max() / 16 ||
      std::ranges::any_of(sizes, [](int64_t size) { return size < 0; })) {
    fail("{} is not a possible shape", describe(Shape(sizes.begin(), sizes.end())));
  }
  return count;
}

bool is_static(const Shape& shape) { return std::ranges::all_of(shape, &Dim::is_static); }

Shape to_shape(const Ints& sizes) { return {sizes.begin(), sizes.end()}; }

Ints static_sizes(const Shape& shape) {
  Ints sizes;
  for (const Dim& dim : shape) sizes.push_back(dim.value());
  return sizes;
}

Ints bounds_of(const Shape& shape) {
  Ints sizes;
  for (const Dim& dim : shape) sizes.push_back(dim.bound());
  return sizes;
}

std::string describe(const Shape& shape) {
  std::string text;
  for (const Dim& dim : shape) {
    if (!text.empty()) text += 'x';
    text += dim.is_static() ? dim.text() : fmt::format("{}..{}", dim.low(), dim.bound());
  }
  return shape.empty() ? "scalar" : text;
}

}  // namespace ingot
