#pragma once

#include <map>
#include <string>

#include "import/tflite/quantized.h"

namespace ingot::tfl {

// Values that outlive a run, by name, as of the operator that is being lowered.
//
// The first `read` or `write` of a variable fixes its type, shape and quantisation parameters. It starts as its
// initial value if it has one, and else as the real number 0.
class Variables {
 public:
  using Snapshot = std::map<std::string, Value>;

  void set_initial_value(const std::string& name, const Encoded& value);
  Value get_initial_value(const std::string& name, const Encoding& encoding, const Shape& default_shape) const;

  Value read(const std::string& name, const Encoding& encoding, const Shape& default_shape);
  void write(const std::string& name, const Encoded& value);

  // Control flow passes variables through its subgraphs as stored values, with these.
  Snapshot take_snapshot() const;
  // Restores `snapshot`, and returns the values written since it was taken.
  Snapshot roll_back(const Snapshot& snapshot);
  Value& get_stored_value(const std::string& name) { return variables_.at(name).latest; }

  std::vector<State> states() const;

 private:
  struct Variable {
    Encoding encoding;
    Value initial;
    Value state;  // The graph's state starts as zero bytes, so it holds the bits that differ from `initial`.
    Value at_run_start;
    Value latest;
  };

  Variable& find_or_declare(const std::string& name, const Encoding& encoding, const Shape& default_shape);

  std::map<std::string, Encoded> initial_values_;
  std::map<std::string, Variable> variables_;
};

}  // namespace ingot::tfl
