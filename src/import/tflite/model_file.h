// Checked access to the tables and constants of a TFLite file.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "graph/error.h"
#include "graph/tensor.h"
#include "schema_generated.h"

namespace ingot::tfl {

// An absent vector is an empty one.
template <class Result, class Element>
std::vector<Result> list_of(const flatbuffers::Vector<Element>* vector) {
  if (!vector) return {};
  if constexpr (std::is_arithmetic_v<Element>) {
    // The verifier passes numbers of 8 bytes that are aligned to only 4.
    std::vector<Element> numbers(vector->size());
    std::copy_n(vector->Data(), numbers.size() * sizeof(Element), reinterpret_cast<uint8_t*>(numbers.data()));
    return {numbers.begin(), numbers.end()};
  } else {
    return {vector->begin(), vector->end()};
  }
}

template <class Table>
const Table& entry_of(const flatbuffers::Vector<flatbuffers::Offset<Table>>* tables, int64_t index, const char* what) {
  const int64_t count = tables ? tables->size() : 0;
  if (index < 0 || index >= count) fail("the file refers to {} {}, but has only {}", what, index, count);
  return *tables->Get(index);
}

std::string tensor_name(const TensorInfo& tensor);
// Integers narrower than a byte are widened to one.
DType dtype_of(const TensorInfo& tensor);
// As `dtype_of`, but F32 for the real part of a complex tensor, and I32 for a resource handle.
DType get_value_type(const TensorInfo& tensor);
int get_bit_count(const TensorInfo& tensor);
Ints sizes_of(const TensorInfo& tensor);

class ModelFile {
 public:
  // Verifies the FlatBuffer. The bytes must outlive this and every constant read from it.
  explicit ModelFile(std::span<const std::byte> bytes);

  const Subgraph& subgraph(int64_t index) const { return entry_of(model_->subgraphs(), index, "subgraph"); }
  int64_t get_subgraph_index(const Subgraph& subgraph) const {
    return std::find(model_->subgraphs()->begin(), model_->subgraphs()->end(), &subgraph) -
           model_->subgraphs()->begin();
  }
  std::vector<const SignatureInfo*> get_signatures() const {
    return list_of<const SignatureInfo*>(model_->signatures());
  }
  // A builtin operator's name in the format, or a custom operator's own.
  std::string operator_name(const Operator& op) const;
  std::vector<uint8_t> read_custom_options(const Operator& op) const;

  bool is_constant(const TensorInfo& tensor) const { return !data_of(tensor).empty(); }
  // Dense, however it is stored.
  Tensor constant(const TensorInfo& tensor) const;

 private:
  std::span<const std::byte> get_byte_range(uint64_t offset, uint64_t size, std::string_view owner) const;
  std::span<const std::byte> data_of(const TensorInfo& tensor) const;

  std::span<const std::byte> bytes_;
  const Model* model_ = nullptr;
};

}  // namespace ingot::tfl
