#include "codegen/emit/expression.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "graph/build.h"
#include "graph/fold.h"

namespace ingot {
namespace {

// The one element that a constant repeats, bit for bit.
std::optional<Tensor> repeated_element(const Value& x) {
  const auto* constant = unbroadcast(x)->as<op::Constant>();
  if (!constant || constant->data.count() == 0) return std::nullopt;
  const auto bytes = constant->data.bytes();
  const size_t size = size_of(x->dtype);
  if (std::memcmp(bytes.data(), bytes.data() + size, bytes.size() - size) != 0) return std::nullopt;
  return constant->data;
}

// A bound on |x|; infinite if it may be NaN or is not worth knowing.
double magnitude_of(const Value& x, int depth = 12) {
  constexpr double kUnknown = std::numeric_limits<double>::infinity();
  if (!is_float(x->dtype)) return std::max(-lowest_of(x->dtype), highest_of(x->dtype));
  if (const auto* constant = x->as<op::Constant>()) {
    double most = 0;
    for (const double element : constant->data.to_vector<double>()) {
      most = std::isnan(element) ? kUnknown : std::max(most, std::abs(element));
    }
    return most;
  }
  if (depth == 0) return kUnknown;
  const auto of = [&](int index) { return magnitude_of(x->inputs[index], depth - 1); };
  if (x->is_view() || x->is(Fn::Cast) || x->is(Fn::Neg)) return of(0);
  if (x->is(Fn::Round)) return of(0) + 1;
  if (x->is(Fn::Min) && x->inputs[0]->is(Fn::Max) && of(0) < kUnknown) {
    return std::max(of(1), magnitude_of(x->inputs[0]->inputs[1], depth - 1));
  }
  if (x->is(Fn::Min) || x->is(Fn::Max)) return std::max(of(0), of(1));
  if (x->is(Fn::Add) || x->is(Fn::Sub)) return of(0) + of(1);
  if (!x->is(Fn::Mul) && !x->is(Fn::Dequantize)) return kUnknown;
  const double product = of(0) * of(1) * (x->is(Fn::Mul) ? 1 : 2);
  return product < 1e30 ? product : kUnknown;
}

bool requantizes_at_once(const StepWriter& out) { return out.target().isa->requantizes && out.lanes() > 1; }

// Whether x is some values less their maximum.
bool is_deficit(const Value& x) {
  const Value& peak = x->is(Fn::Sub) ? unbroadcast(x->inputs[1]) : x;
  return peak != x && peak->as<op::Reduce>() && peak->as<op::Reduce>()->combine == Combine::Max &&
         peak->inputs[0] == x->inputs[0];
}

// The function in kernels/elementwise.h, with any template argument that it cannot deduce.
std::string function_text(const Node& node) {
  const Fn fn = node.as<op::Map>()->fn;
  if (fn == Fn::Cast && node.dtype == DType::Bool) return "nonzero";
  if (fn == Fn::Cast || fn == Fn::Bitcast) return fmt::format("{}<{}>", name_of(fn), type_text(node.dtype));
  if (fn == Fn::Quantize && uniform_of(node.inputs[1]) == 1 && magnitude_of(node.inputs[0]) < 0x1p30) {
    return "quantize_bounded";
  }
  if (fn == Fn::Exp && is_deficit(node.inputs[0])) return "exp_of_deficit";
  return has_normal_multiplier(node) ? "mul_high_normal" : std::string(name_of(fn));
}

}  // namespace

Expressions::Expressions(StepWriter& out, const Nest& nest) : out_(out), nest_(nest), indices_(nest.sizes.size()) {}

void Expressions::bind_vector_axis(size_t axis, const std::string& first) {
  indices_[axis] = first;
  vector_axis_ = axis;
}

Expressions::Term Expressions::define(const std::string& expression, bool varies) {
  const std::string name = fresh_name();
  out_.line("const auto {} = {};", name, expression);
  return {name, varies};
}

std::string Expressions::offset_text(const Shape& strides) const {
  const Shape merged = nest_.along_axes(strides);
  std::string text;
  for (size_t axis = 0; axis < merged.size(); ++axis) {
    if (merged[axis] == 0) continue;
    ensure(!indices_[axis].empty(), "an access uses only the loops around it");
    text += fmt::format(" + ptrdiff_t({}){}", indices_[axis], merged[axis] == 1 ? "" : " * " + merged[axis].text());
  }
  return text;
}

Dim Expressions::vector_stride(const Shape& strides) const {
  return vector_axis_ ? nest_.along_axes(strides)[*vector_axis_] : 0;
}

Expressions::Term Expressions::load(const std::string& pointer, const Shape& strides) {
  constexpr int64_t kMaxShuffledStride = 4;
  const std::string address = pointer + offset_text(strides);
  const Dim stride = vector_stride(strides);
  if (stride == 0) return define(fmt::format("load<1>({})", address), false);
  if (stride == 1) return define(fmt::format("load<N>({}, count)", address), true);
  if (stride.is_static() && stride.value() > 0 && stride.value() <= kMaxShuffledStride && out_.lanes() > 1) {
    return define(fmt::format("load_every<N, {}>({}, count)", stride.value(), address), true);
  }
  return define(fmt::format("load_strided<N>({}, {}, count)", address, stride.text()), true);
}

Expressions::Term Expressions::read(const Value& x) {
  if (const auto element = repeated_element(x))
    return define(fmt::format("splat<1>({})", element_text(*element, 0)), false);
  const Access& access = out_.access_of(x);
  if (access.buffer != Access::kComputed) return load(out_.pointer(x), access.strides);
  const std::string first =
      fmt::format("{}({}{})", type_text(x->dtype), access.offset.text(), offset_text(access.strides));
  const Dim stride = vector_stride(access.strides);
  if (stride == 0) return define(fmt::format("splat<1>({})", first), false);
  return define(fmt::format("lane_numbers<int64_t, N>() * {} + {}", stride.text(), first), true);
}

std::string Expressions::indexed_address(const std::string& pointer, const std::vector<int>& follows,
                                         const Access& access, const Shape& shape, std::span<const Value> indices,
                                         const std::string& lane) {
  std::string address = pointer + offset_text(followed_strides(follows, access, out_.step().group.space.size()));
  for (size_t axis = 0, next = 0; axis < follows.size(); ++axis) {
    if (follows[axis] != op::kIndexed) continue;
    const Term index = value(indices[next++]);
    address += fmt::format(" + ptrdiff_t(w.place({}[{}], {})) * {}", index.name, index.varies ? lane : "0",
                           shape[axis].text(), access.strides[axis].text());
  }
  return address;
}

Expressions::Term Expressions::gather(const Node& node) {
  const Value& data = node.inputs[0];
  const Access& access = out_.access_of(data);
  const std::vector<int>& follows = node.as<op::Gather>()->follows;
  const auto indices = std::span(node.inputs).subspan(1);
  const std::string pointer = out_.pointer(data);
  const std::string address = indexed_address(pointer, follows, access, data->shape, indices, "lane");
  const Dim stride = vector_stride(followed_strides(follows, access, node.rank()));
  if (std::ranges::any_of(indices, [&](const Value& index) { return value(index).varies; })) {
    return define(fmt::format("gather<N>({0}, count, [&](int lane) INGOT_LAMBDA {{ return {1} - {0} + lane * {2}; }})",
                              pointer, address, stride.text()),
                  true);
  }
  if (stride == 0) return define(fmt::format("load<1>({})", address), false);
  return define(stride == 1 ? fmt::format("load<N>({}, count)", address)
                            : fmt::format("load_strided<N>({}, {}, count)", address, stride.text()),
                true);
}

Expressions::Term Expressions::map(const Node& node) {
  std::vector<Term> operands;
  for (const Value& operand : node.inputs) operands.push_back(value(operand));
  const bool varies = std::ranges::any_of(operands, &Term::varies);
  if (node.is(Fn::Not) && node.dtype == DType::Bool) return define(operands[0].name + " ^ uint8_t(1)", varies);
  if (const auto* lookup = node.as<op::Lookup>()) {
    std::string entries;
    for (int64_t i = 0; i < lookup->table.count(); ++i) entries += element_text(lookup->table, i) + ",";
    const std::string table = fresh_name();
    out_.line("alignas(64) static constexpr {} {}[] = {{{}}};", type_text(node.dtype), table, entries);
    return define(fmt::format("lookup({}, {})", table, operands[0].name), varies);
  }
  // Min and max are quickest with a constant second.
  if ((node.is(Fn::Min) || node.is(Fn::Max)) && node.inputs[0]->known) std::swap(operands[0], operands[1]);
  std::string arguments;
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool stays_scalar = !varies || (node.is(Fn::Quantize) && i == 2);
    arguments += (i == 0 ? "" : ", ") + (stays_scalar ? operands[i].name : operands[i].wide());
  }
  return define(fmt::format("{}({})", function_text(node), arguments), varies);
}

Expressions::Term Expressions::shift_and_add(const ShiftAndAdd& parts) {
  const Term product = value(parts.product);
  const Term shift = value(parts.shift);
  const bool varies = product.varies || shift.varies;
  return define(fmt::format("shift_and_add({}, {}, {}{})", varies ? product.wide() : product.name,
                            varies ? shift.wide() : shift.name, static_cast<int32_t>(parts.offset),
                            parts.floor ? fmt::format(", {}", static_cast<int32_t>(*parts.floor)) : ""),
                varies);
}

Expressions::Term Expressions::requantize(const Requantization& parts, DType type) {
  const Term sums = value(parts.sums);
  const std::string limits = fmt::format("{}, {}, {}, {}", type_text(type), parts.zero, parts.low, parts.high);
  if (!parts.shift) return define(fmt::format("narrow_within<{}>({})", limits, sums.name), sums.varies);
  const Term shift = value(parts.shift);
  if (parts.multiplier) {
    const Term multiplier = value(parts.multiplier);
    const bool varies = sums.varies || multiplier.varies || shift.varies;
    return define(fmt::format("requantize_product<{}>({}, {}, {})", limits, varies ? sums.wide() : sums.name,
                              varies ? multiplier.wide() : multiplier.name, shift.name),
                  varies);
  }
  const bool varies = sums.varies || shift.varies;
  return define(fmt::format("Isa::requantize<{}>({}, {})", limits, varies ? sums.wide() : sums.name, shift.name),
                varies);
}

Expressions::Term Expressions::value(const Value& x) {
  if (const auto found = terms_.find(x.get()); found != terms_.end()) return found->second;
  Term term;
  if (out_.step().operands.contains(x->serial)) {
    term = read(x);
  } else if (x->as<op::Broadcast>()) {
    term = value(x->inputs[0]);
  } else if (const auto parts = requantizes_at_once(out_) ? match_requantization(x, out_.step()) : std::nullopt) {
    term = requantize(*parts, x->dtype);
  } else if (const auto scaling = match_shift_and_add(x, out_.step())) {
    term = shift_and_add(*scaling);
  } else {
    term = x->as<op::Gather>() ? gather(*x) : map(*x);
  }
  return terms_[x.get()] = term;
}

std::string Expressions::target_address() { return out_.target_pointer() + offset_text(out_.step().target.strides); }

void Expressions::store(const Value& x) {
  const Term term = value(x);
  const Dim stride = vector_stride(out_.step().target.strides);
  if (stride == 0) {
    out_.line("*({}) = {}[0];", target_address(), term.name);
  } else if (stride == 1) {
    out_.line("store({}, {}, count);", target_address(), term.wide());
  } else {
    out_.line("store_strided({}, {}, {}, count);", target_address(), stride.text(), term.wide());
  }
}

void Expressions::reload(const Value& x) { terms_[x.get()] = load(out_.target_pointer(), out_.step().target.strides); }

}  // namespace ingot
