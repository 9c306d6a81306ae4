#include "graph/validate.h"

#include <algorithm>

#include "graph/size_conflict.h"

namespace ingot {
namespace {

class Validator {
 public:
  explicit Validator(const Node& node) : node_(node) {}

  void operator()(const op::Input&) const {}
  void operator()(const op::Call&) const {}
  void operator()(const op::Constant& constant) const { gives(constant.data.dtype(), to_shape(constant.data.sizes())); }
  void operator()(const op::Iota& iota) const { require(has_axis(iota.axis), "an axis of its result"); }
  void operator()(const op::Dims& dims) const {
    require(count_of(node_.shape) == std::ssize(dims.elements), "one dimension for each element");
  }
  void operator()(const op::DefineExtent&) const {
    require(in(0).dtype == DType::I64 && in(0).shape.empty(), "an int64 scalar");
  }

  void operator()(const op::Map& map) const {
    require(std::ssize(node_.inputs) == arity_of(map.fn), "another number of operands");
    for (const Value& operand : node_.inputs) require(operand->shape == node_.shape, "operands of one shape");
    const DType type = in(0).dtype;
    if (map.fn == Fn::Bitcast) return require(size_of(type) == size_of(node_.dtype), "a type of the same size");
    if (map.fn == Fn::Select)
      return require(type == DType::Bool && in(1).dtype == in(2).dtype, "bool and two of a type");
    require(!is_storage_only(type) && !is_storage_only(node_.dtype), "types that can be computed in");
    if (map.fn == Fn::Quantize) {
      return require(type == DType::F32 && in(1).dtype == DType::F32 && is_narrow_integer(in(2).dtype),
                     "float32, a float32 scale and an 8- or 16-bit zero point");
    }
    if (map.fn == Fn::Dequantize) {
      return require(is_integer(type) && in(1).dtype == DType::F32 && in(2).dtype == type,
                     "integers, a float32 scale and a zero point of the integers' type");
    }
    require(node_.inputs.back()->dtype == type, "operands of one type");
    if ((map.fn >= Fn::Floor && map.fn <= Fn::Erf) || map.fn == Fn::Pow || map.fn == Fn::MulAdd)
      require(is_float(type), "floats");
    if (map.fn == Fn::Not || map.fn == Fn::LeadingZeros || (map.fn >= Fn::And && map.fn <= Fn::ShiftRight) ||
        map.fn == Fn::MulHigh || map.fn == Fn::RoundingShift) {
      require(!is_float(type), "integers");
    }
  }

  void operator()(const op::Lookup& lookup) const {
    require(size_of(in(0).dtype) == 1 && lookup.table.count() == 256, "bytes and a table of 256");
    gives(lookup.table.dtype(), in(0).shape);
  }

  void operator()(const op::Reshape&) const {
    require_equal(count_of(in(0).shape), count_of(node_.shape), "as many elements as its result");
  }

  void operator()(const op::Broadcast&) const {
    require(in(0).rank() == node_.rank(), "the rank of its result");
    for (int axis = 0; axis < node_.rank(); ++axis) {
      if (in(0).dim(axis) != 1)
        require_equal(in(0).dim(axis), node_.dim(axis), "sizes that are 1 or those of its result");
    }
  }

  void operator()(const op::Transpose& transpose) const { gives(in(0).dtype, permuted(in(0).shape, transpose.order)); }

  void operator()(const op::Slice& slice) const {
    for (int axis = 0; axis < node_.rank(); ++axis) {
      if (node_.dim(axis).low() == 0) continue;
      const Dim& first = slice.start.at(axis);
      for (const Dim& index : {first, first + (node_.dim(axis) - 1) * slice.step.at(axis)}) {
        require(index.bound() >= 0 && (in(0).dim(axis) - index).bound() > 0, "a range inside its operand");
      }
    }
  }

  void operator()(const op::Concat& concat) const {
    for (const Value& part : node_.inputs) {
      require(part->dtype == node_.dtype && part->rank() == node_.rank(), "parts of one type and rank");
      for (int axis = 0; axis < node_.rank(); ++axis) {
        if (axis != concat.axis)
          require_equal(part->dim(axis), node_.dim(axis), "parts that differ only along its axis");
      }
    }
  }

  void operator()(const op::Gather& gather) const { addresses(gather.follows, node_.shape, 1); }

  void operator()(const op::Scatter& scatter) const {
    require(in(1).dtype == in(0).dtype, "updates of the data's type");
    if (scatter.combine != Combine::Replace) computes();
    addresses(scatter.follows, in(1).shape, 2);
  }

  void operator()(const op::Reduce&) const { computes(); }
  void operator()(const op::Cumulate&) const { scans(); }
  void operator()(const op::ArgSort&) const {
    scans();
    require((in(0).dim(-1) - node_.dim(-1)).bound() >= 0, "at least as many elements as it keeps");
  }

  void operator()(const op::MatMul&) const {
    require_equal(in(0).dim(-1), in(1).dim(-2), "equal inner dimensions");
    multiplies();
  }

  void operator()(const op::Conv& conv) const {
    const Node& weights = in(1);
    require(weights.rank() == 4 && weights.dim(0) == conv.window.size[0] && weights.dim(1) == conv.window.size[1],
            "weights of the window's size");
    require(conv.groups > 0 && weights.dim(3) % conv.groups == 0, "groups that divide its output channels");
    require_equal(weights.dim(2) * conv.groups, in(0).dim(3), "as many input channels as its weights and groups give");
    require(is_static(weights.shape), "weights of a fixed shape");
    multiplies();
  }

  void operator()(const op::Pool&) const {
    computes();
    require(node_.dim(3).is_static(), "a fixed number of channels");
  }

  void operator()(const op::Loop& loop) const {
    require(loop.carried > 0 && in(0).dtype == DType::Bool && in(0).shape.empty(), "a bool scalar as its condition");
    require(std::ssize(loop.body->outputs) >= loop.carried, "a next value for each carried one");
    for (int i = 0; i < loop.carried; ++i) {
      const Node& next = *loop.body->outputs[i].value;
      if (next.dtype == in(i).dtype && next.shape == in(i).shape) continue;
      fail("a value that a loop carries must keep its type and shape, but {} {} becomes {} {}", name_of(in(i).dtype),
           describe(in(i).shape), name_of(next.dtype), describe(next.shape));
    }
  }

  void operator()(const op::Result&) const { require(in(0).as<op::Loop>(), "a loop"); }

 private:
  const Node& in(size_t index) const { return *node_.inputs.at(index); }
  bool has_axis(int axis) const { return axis >= 0 && axis < node_.rank(); }
  static bool is_narrow_integer(DType type) { return is_integer(type) && size_of(type) <= 2; }

  void require(bool holds, std::string_view expected) const {
    if (!holds) throw Error(refusal(expected));
  }

  void require_equal(const Dim& a, const Dim& b, std::string_view expected) const {
    if (a != b) refuse_sizes(a, b, refusal(expected));
  }

  std::string refusal(std::string_view expected) const {
    std::string found;
    for (const Value& operand : node_.inputs) {
      found += fmt::format("{}{} {}", found.empty() ? "" : ", ", name_of(operand->dtype), describe(operand->shape));
    }
    return fmt::format("{} to {} expected {}, but found {}", name_of(node_.op), describe(node_.shape), expected, found);
  }

  void gives(DType dtype, const Shape& shape) const {
    ensure(node_.dtype == dtype && node_.shape == shape, "a node's type follows from its operands");
  }

  void computes() const { require(!is_storage_only(in(0).dtype), "a type that can be computed in"); }

  void scans() const {
    computes();
    require(in(0).rank() > 0, "at least one axis");
  }

  void multiplies() const {
    if (is_float(in(0).dtype)) return require(in(1).dtype == in(0).dtype, "operands of one type");
    require(is_narrow_integer(in(0).dtype) && is_narrow_integer(in(1).dtype), "floats, or integers of 8 or 16 bits");
    require(in(2).shape.empty() && in(3).shape == Shape{node_.dim(-1)}, "a scalar and a vector as zero points");
  }

  void addresses(const std::vector<int>& follows, const Shape& space, size_t first_index) const {
    require(std::ssize(follows) == in(0).rank(), "a source for each axis of its data");
    require(std::ranges::count(follows, op::kIndexed) + first_index == node_.inputs.size(),
            "one index for each open axis");
    for (int axis = 0; axis < in(0).rank(); ++axis) {
      if (follows[axis] == op::kIndexed) {
        require(in(0).dim(axis).bound() > 0 || count_of(space) == 0, "elements to index");
      } else {
        require(follows[axis] >= 0 && follows[axis] < std::ssize(space), "axes to follow");
        const Dim& followed = space[follows[axis]];
        if ((in(0).dim(axis) - followed).low() < 0) {
          require_equal(in(0).dim(axis), followed, "data at least as large as the axes that follow it");
        }
      }
    }
    for (size_t i = first_index; i < node_.inputs.size(); ++i) {
      require(is_integer(in(i).dtype) && in(i).shape == space, "integer indices of one shape");
    }
  }

  const Node& node_;
};

}  // namespace

void validate(const Node& node) {
  if (node.rank() > kMaxRank) fail("a tensor has {} axes; the limit is {}", node.rank(), kMaxRank);
  const Ints bounds = bounds_of(node.shape);
  if (count_of(bounds) > kMaxElements ||
      std::ranges::any_of(bounds, [](int64_t size) { return size > kMaxElements; })) {
    fail("a tensor of shape {} is over the limit of {} elements", describe(node.shape), kMaxElements);
  }
  std::visit(Validator(node), node.op);
}

Shape windowed_shape(const Shape& x, const Window& window, const Dim& channels) {
  if (x.size() != 4) fail("a window expected 4 axes, but found {}", describe(x));
  Shape result{x[0], 0, 0, channels};
  for (int axis = 0; axis < 2; ++axis) {
    const auto [least, most] =
        std::minmax({window.size[axis], window.stride[axis], window.dilation[axis],
                     Dim(Dim(window.pad_before[axis]) + 1).value(), Dim(Dim(window.pad_after[axis]) + 1).value()});
    if (least < 1 || most > kMaxElements) {
      fail("a window needs a positive size, stride and dilation, and padding that is not negative, all below 2^31");
    }
    const Dim room = x[axis + 1] + window.pad_before[axis] + window.pad_after[axis] - window.span(axis);
    if (room.bound() < 0) fail("a window that spans {} does not fit its input of {}", window.span(axis), describe(x));
    result[axis + 1] = max(room / window.stride[axis] + 1, 0);
  }
  return result;
}

}  // namespace ingot
