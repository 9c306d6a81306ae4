// Kernels that have no tiles to choose.
#include "codegen/select/arguments.h"
#include "codegen/select/kernel.h"
#include "codegen/select/select.h"
#include "graph/build.h"

namespace ingot {
namespace {

class PoolKernel : public Kernel {
 public:
  PoolKernel(const op::Pool& pool, int64_t results) : pool_(pool), results_(results) {}

  std::string name() const override { return fmt::format("pool {}x{}", pool_.window.size[0], pool_.window.size[1]); }
  double cycles() const override { return static_cast<double>(results_ * pool_.window.taps()) / 16; }
  std::optional<Window> window() const override { return pool_.window; }

  void write(const Node& call, StepWriter& out) const override {
    out.write_epilogue();
    out.line("pool<PoolPlan{{Combine::{}, {}, {}, {}, {}}}, {}>({}, {}, epilogue);", name_of(pool_.combine),
             slide_text(pool_.window, 0), slide_text(pool_.window, 1), call.dim(3).value(), out.wide_lanes(),
             type_text(call.dtype), image_text(call, out, out.pointer(call.inputs[0]), call.dim(3), "0"),
             image_rows_text(call, out));
  }

 private:
  op::Pool pool_;
  int64_t results_;
};

// Calls a function on each row: (row, size, result), and the result's size if `passes_count`.
class RowKernel : public Kernel {
 public:
  RowKernel(std::string name, std::string function, bool passes_count, int64_t elements)
      : name_(std::move(name)), function_(std::move(function)), passes_count_(passes_count), elements_(elements) {}

  std::string name() const override { return name_; }
  double cycles() const override { return static_cast<double>(elements_) * 4; }
  bool has_epilogue() const override { return false; }
  bool takes_strides(size_t /*operand*/) const override { return false; }

  void write(const Node& call, StepWriter& out) const override {
    const std::string size = call.inputs[0]->dim(-1).text();
    const std::string count = call.dim(-1).text();
    out.line("const Range rows = {};", out.share(count_of(std::span(call.shape).first(call.rank() - 1)), 1));
    out.line("for (int row = rows.begin; row < rows.end; ++row) {}({} + row * {}, {}, {} + row * {}{});", function_,
             out.pointer(call.inputs[0]), size, size, out.target_pointer(), count, passes_count_ ? ", " + count : "");
  }

 private:
  std::string name_;
  std::string function_;
  bool passes_count_;
  int64_t elements_;
};

}  // namespace

Value select_pool(const Node& pool, const Value& x) {
  // The kernel widens integers as it reads them.
  const bool widens =
      x->is(Fn::Cast) && is_integer(x->inputs[0]->dtype) && size_of(x->inputs[0]->dtype) < size_of(x->dtype);
  return make(call_of<PoolKernel>(*pool.as<op::Pool>(), count_of(bounds_of(pool.shape))), {widens ? x->inputs[0] : x},
              pool.dtype, pool.shape);
}

Value select_row_kernel(const Node& node, const Value& x) {
  const auto* sort = node.as<op::ArgSort>();
  const std::string function = sort ? fmt::format("argsort<{}>", sort->descending)
                                    : fmt::format("cumulate<Combine::{}>", name_of(node.as<op::Cumulate>()->combine));
  return make(
      call_of<RowKernel>(std::string(name_of(node.op)), function, sort != nullptr, count_of(bounds_of(x->shape))), {x},
      node.dtype, node.shape);
}

}  // namespace ingot
