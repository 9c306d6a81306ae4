// Loop nests that reduce. Each kept position gets a pass over the reduced axes for each reduction, and a last one if
// the result is full.
#include <algorithm>

#include "codegen/emit/loop_writer.h"

namespace ingot {
namespace {

class ReductionWriter : LoopWriter {
 public:
  explicit ReductionWriter(StepWriter& out)
      : LoopWriter(out),
        last_(nest_.sizes.size() - 1),
        is_full_(step_.root->shape == step_.group.space),
        way_(choose_way()),
        vector_axis_(along_rows() ? last_ : kept_.back()),
        lanes_(fitted(way_ == Way::Turned ? square_side() : out.wide_lanes(), vector_axis_)) {
    if (way_ == Way::Blocks) blocked_ = kept_.back();
  }

  void write() {
    with_outer_loops(kept_, vector_axis_, lanes_, [&](Expressions& outer) {
      if (way_ == Way::Turned) turn_operands(outer);
      for (const Value& member : step_.group.members) {
        if (is_reduction(member)) {
          write_total(outer, member);
        } else if (member->shape != step_.group.space) {
          blocked_ ? of_totals_.push_back(member) : void(outer.value(member));
        }
      }
      with_rows(outer, [&](Expressions& row) { write_result(row); });
    });
  }

 private:
  enum class Way : uint8_t {
    Across,  // Lanes are kept positions.
    Turned,  // The same for very short rows, which are turned in registers on their way in and out.
    Along,   // Lanes run along a row.
    Blocks,  // The same for short rows, a block in each pass, so that one row's latency hides behind the next one's
             // work.
  };

  Way choose_way() const {
    constexpr int64_t kShortRow = 512;
    const Dim& size = nest_.sizes[last_];
    if (!nest_.reduced[last_]) return Way::Across;
    if (kept_.empty()) return Way::Along;
    const bool has_rows = reduced_.size() == 1 && out_.target().threaded;
    if (has_rows && size.is_static() && size.value() > 0 && size.value() <= 2 * square_side() &&
        nest_.sizes[kept_.back()].bound() >= square_side()) {
      return Way::Turned;
    }
    if (size.bound() <= kShortAxis) return Way::Across;
    const bool has_passes = is_full_ || std::ranges::count_if(step_.group.members, is_reduction) > 1;
    return has_rows && has_passes && size.bound() <= kShortRow ? Way::Blocks : Way::Along;
  }

  bool along_rows() const { return way_ == Way::Along || way_ == Way::Blocks; }
  // Whether the reduction runs on from strip to strip.
  bool carries() const { return step_.totals != Access::kComputed; }

  // Whether one lane would add so many floats in sequence that their rounding errors need compensation.
  bool is_long_float_sum(const Node& reduction) const {
    constexpr int64_t kMaxUncompensatedTerms = 32;
    int64_t term_count = 1;
    for (const size_t axis : reduced_)
      term_count *= ceil_div(nest_.sizes[axis].bound(), axis == vector_axis_ ? lanes_ : 1);
    return is_float(reduction.dtype) && reduction.as<op::Reduce>()->combine == Combine::Sum &&
           term_count > kMaxUncompensatedTerms;
  }

  // Declares a vector for each place along a turned row.
  std::string new_columns(Expressions& here, DType type) {
    std::string name = here.fresh_name();
    out_.line("Vec<{}, N> {}[{}];", type_text(type), name, nest_.sizes[last_].text());
    return name;
  }
  std::string column_of(const std::string& columns) const { return fmt::format("{}[{}]", columns, index_of(last_)); }

  // Makes x row by row, and binds its columns.
  void turn(Expressions& outer, const Value& x) {
    const std::string columns = new_columns(outer, x->dtype);
    out_.open("make_columns({}, count, [&](int row, int left, int count) INGOT_LAMBDA", columns);
    Expressions along = outer;
    along.bind_axis(vector_axis_, index_of(vector_axis_) + " + row");
    along.bind_vector_axis(last_, "left");
    out_.line("return {};", along.value(x).wide());
    out_.close(");");
    outer.bind_value(x, column_of(columns));
  }

  void turn_operands(Expressions& outer) {
    if (gathers()) {
      // Gathers are quick only along the rows, so all that leads to the first total is made there.
      return turn(outer, (*std::ranges::find_if(step_.group.members, is_reduction))->inputs[0]);
    }
    for (const Value& x : out_.loaded_operands()) {
      const Shape strides = nest_.along_axes(out_.access_of(x).strides);
      const Dim& pitch = strides[vector_axis_];
      const bool is_shuffled = pitch.is_static() && pitch.value() >= 0 && pitch.value() <= kShortAxis;
      if (out_.access_of(x).buffer != Access::kComputed && strides[last_] == 1 && !is_shuffled) turn(outer, x);
    }
  }

  void with_rows(Expressions& outer, const Body& body) {
    if (!blocked_) return body(outer);
    Expressions row = outer;
    open_loop(row, *blocked_, "block", "block_end");
    for (const Value& x : of_totals_) row.value(x);
    body(row);
    out_.close();
  }

  void with_pass(const Expressions& row, const Body& body) {
    const auto reloading = [&](Expressions& here) {
      if (reload_) reload_(here);
      body(here);
    };
    with_loops(row, reduced_, vector_axis_, lanes_, reloading, carries() ? "w.strip" : "");
  }

  // How to keep a costly value for the later passes, and how to get it back; neither if there is no room for it.
  std::pair<Body, Body> parking_for(Expressions& outer, const Value& x) {
    if (reload_ || !is_transcendental(*x)) return {};
    if (way_ == Way::Turned) {
      const std::string place = column_of(new_columns(outer, x->dtype));
      return {[=, this](Expressions& here) { out_.line("{} = {};", place, here.value(x).wide()); },
              [=](Expressions& here) { here.bind_value(x, place); }};
    }
    if (way_ == Way::Blocks) {
      const int64_t pitch = round_up(nest_.sizes[last_].bound(), lanes_);
      out_.need_scratch(kBlockRows * pitch * size_of(x->dtype));
      const std::string place = fmt::format("reinterpret_cast<{}*>({}) + ({} - block) * {} + {}", type_text(x->dtype),
                                            out_.scratch(), index_of(kept_.back()), pitch, index_of(last_));
      return {[=, this](Expressions& here) { out_.line("store({}, {});", place, here.value(x).wide()); },
              [=](Expressions& here) { here.bind_value(x, "load<N>(" + place + ")"); }};
    }
    if (!is_full_ || x->dtype != step_.root->dtype) return {};
    return {[=](Expressions& here) { here.store(x); }, [=](Expressions& here) { here.reload(x); }};
  }

  void write_total(Expressions& outer, const Value& reduction) {
    const Value& x = reduction->inputs[0];
    const std::pair<Body, Body> parking = parking_for(outer, x);
    const std::string total = outer.fresh_name();
    const std::string how = fmt::format("Combine::{}", name_of(reduction->as<op::Reduce>()->combine));
    const std::string whole = fmt::format("{}_all[{}]", total, blocked_ ? index_of(*blocked_) + " - block" : "0");
    if (along_rows()) out_.line("Vec<{}, 1> {}_all[{}];", type_text(x->dtype), total, blocked_ ? kBlockRows : 1);
    with_rows(outer, [&](Expressions& row) {
      const std::string lanes = along_rows() ? std::to_string(lanes_) : "N";
      out_.line("Vec<{0}, {1}> {2} = identity<{3}, {0}>();", type_text(x->dtype), lanes, total, how);
      const bool is_blocked = is_long_float_sum(*reduction);
      if (is_blocked) out_.line("BlockedSum<{}, {}> {}_blocks;", type_text(x->dtype), lanes, total);
      const std::string saved = carries() ? out_.totals_pointer(x->dtype) + " + " + index_of(vector_axis_) : "";
      if (carries()) out_.line("if (w.strip.begin > 0) {} = load<N>({}, count);", total, saved);
      with_pass(row, [&](Expressions& here) {
        out_.line("accumulate<{}>({}, {}, {});", how, total, here.value(x).wide(), along_rows() ? "count" : "N");
        if (is_blocked) out_.line("{0}_blocks.count_term({0});", total);
        if (parking.first) parking.first(here);
      });
      if (is_blocked) out_.line("{0} = {0}_blocks.finish_sum({0});", total);
      if (carries())
        out_.line("if (w.strip.end < {}) return store({}, {}, count);", step_.group.space[1].text(), saved, total);
      if (along_rows()) out_.line("{} = combine_lanes<{}>({});", whole, how, total);
    });
    if (parking.second) reload_ = parking.second;
    outer.bind_value(reduction, along_rows() ? whole : total, !along_rows());
  }

  void write_result(Expressions& row) {
    const Value& root = step_.root;
    if (!is_full_) return row.store(root);
    const Shape strides = nest_.along_axes(step_.target.strides);
    if (way_ != Way::Turned || strides[last_] != 1) return with_pass(row, [&](Expressions& here) { here.store(root); });
    const std::string columns = new_columns(row, root->dtype);
    with_pass(row, [&](Expressions& here) { out_.line("{} = {};", column_of(columns), here.value(root).wide()); });
    row.bind_axis(last_, "0");
    out_.line("store_columns({}, {}, {}, count);", row.target_address(), strides[vector_axis_].text(), columns);
  }

  const size_t last_;
  const bool is_full_;
  const Way way_;
  const size_t vector_axis_;
  const int lanes_;
  Values of_totals_;  // In blocks: what has been made so far from the totals alone.
  Body reload_;
};

}  // namespace

void write_reduction(StepWriter& out) { ReductionWriter(out).write(); }

}  // namespace ingot
