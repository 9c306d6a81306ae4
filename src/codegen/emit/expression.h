// Writes a group's element-wise members as statements on vectors, at one point of a loop nest.
#pragma once

#include <unordered_map>

#include "codegen/emit/nest.h"
#include "codegen/emit/rescaling.h"
#include "codegen/emit/step_writer.h"

namespace ingot {

// A copy stands for an inner scope: it knows what the outer one has computed, and what it adds ends with it.
class Expressions {
 public:
  // A variable of N lanes if it `varies` along the vector axis, else of one.
  struct Term {
    std::string name;
    bool varies;

    std::string wide() const { return varies ? name : "splat<N>(" + name + "[0])"; }
  };

  Expressions(StepWriter& out, const Nest& nest);

  void bind_axis(size_t axis, const std::string& index) { indices_[axis] = index; }
  // From here on, the first `count` of `N` lanes run along this axis from `first`.
  void bind_vector_axis(size_t axis, const std::string& first);
  void bind_value(const Value& x, const std::string& name, bool varies = true) { terms_[x.get()] = {name, varies}; }

  Term value(const Value& x);
  void store(const Value& x);
  // Reads x back from where `store` put it.
  void reload(const Value& x);
  // The address of the target's element here.
  std::string target_address();
  // The address that a gather or a scatter of one lane reaches.
  std::string indexed_address(const std::string& pointer, const std::vector<int>& follows, const Access& access,
                              const Shape& shape, std::span<const Value> indices, const std::string& lane);
  std::string fresh_name() { return fmt::format("v{}", (*names_)++); }

 private:
  Term define(const std::string& expression, bool varies);
  std::string offset_text(const Shape& strides) const;
  Dim vector_stride(const Shape& strides) const;
  Term load(const std::string& pointer, const Shape& strides);
  Term read(const Value& x);
  Term gather(const Node& node);
  Term map(const Node& node);
  Term requantize(const Requantization& parts, DType type);
  Term shift_and_add(const ShiftAndAdd& parts);

  StepWriter& out_;
  const Nest& nest_;
  std::vector<std::string> indices_;
  std::optional<size_t> vector_axis_;
  std::unordered_map<const Node*, Term> terms_;
  std::shared_ptr<int> names_ = std::make_shared<int>(0);
};

}  // namespace ingot
