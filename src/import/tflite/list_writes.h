// A loop that collects its steps, as Keras's recurrent layers do, writes row i of a list as the concatenation of
// list[:i], the row, and list[i + 1:]. The two slices change size on every trip, so the three are lowered as one.
#pragma once

#include <set>

#include "import/tflite/layer.h"

namespace ingot::tfl {

class ListWrites {
 public:
  ListWrites() = default;
  ListWrites(const ModelFile& file, const Subgraph& subgraph);

  // Whether this is one of the slices, which need no lowering of their own.
  bool absorbs(const Operator& op) const { return slices_.contains(&op); }
  // Null unless the layer is one of the concatenations.
  Value lower(const Layer& layer) const;

 private:
  std::map<const Operator*, std::pair<const Operator*, const Operator*>> writes_;
  std::set<const Operator*> slices_;
};

}  // namespace ingot::tfl
