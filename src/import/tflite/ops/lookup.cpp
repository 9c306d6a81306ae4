// Operators that look up rows of a table.
#include "import/lower/movement.h"
#include "import/tflite/layer.h"

namespace ingot::tfl {
namespace {

Value lower_embedding_lookup(const Layer& layer) {
  const Encoding result = layer.output();
  const Encoded table = is_integer(result.dtype) ? layer.encoded(1) : layer.get_hybrid_weights(1);
  const Value row_indices = layer.input(0);
  const bool is_copy =
      result.is_quantized() && table.is_quantized() ? are_equivalent(table, result) : table.dtype == result.dtype;
  if (is_copy) return take(table.value, row_indices, 0);
  if (!table.is_quantized()) return encode_real(Encoded(table, take(table.value, row_indices, 0)).real(), result);
  const Value rows = dequantize_rows(table.value, table.get_block_parameters(), lower::flatten(row_indices));
  return encode_real(lower::split_axis(rows, 0, row_indices->shape), result);
}

// Sums weighted rows of the table into the entries that the leading columns of input 1 select.
Value lower_sparse_embedding_lookup(const Layer& layer) {
  const Value table = layer.input(4);
  const Value coordinates = with_rank(layer.input(1), 2);
  const int64_t entry_rank = positive(coordinates->dim(1).value(), "index rank") - 1;
  const Shape entry_shape = lower::part(layer.dims(2, entry_rank + 1), 0, static_cast<int>(entry_rank));
  const auto sum_by_entry = [&](const Value& terms) {
    const Shape shape = lower::joined({{1}, entry_shape, lower::part(terms->shape, 1, terms->rank())});
    // The leading axis of size 1 gives an index column to a lookup that has only one entry.
    const Value indices = pad(slice(coordinates, 1, 0, entry_rank), 1, 1, 0, scalar(coordinates->dtype, 0));
    return squeeze(lower::scatter_nd(full(terms->dtype, shape, 0), indices, terms, Combine::Sum), 0);
  };
  const Value weights = lower::along_axis(layer.input(3), 0, table->rank());
  const Value sums = sum_by_entry(take(table, with_rank(layer.input(0), 1), 0) * weights);
  const Combiner combiner = layer.options<EmbeddingLookupSparseOptions>().combiner();
  if (combiner == Combiner::SUM) return sums;
  if (combiner != Combiner::MEAN && combiner != Combiner::SQRTN)
    fail("the combiner {} is unknown", static_cast<int>(combiner));
  const Value divisors =
      combiner == Combiner::MEAN ? sum_by_entry(weights) : lower::sqrt(sum_by_entry(weights * weights));
  return select(equal(sum_by_entry(full(weights->dtype, weights->shape, 1)), 0), sums, sums / divisors);
}

// Returns the row for each query, or zeros if no key equals it, and U8 flags of the queries that were found.
Values lower_hashtable_lookup(const Layer& layer) {
  const Value matches = equal(unsqueeze(with_rank(layer.input(0), 1), 1), with_rank(layer.input(1), 1));
  const Value flags = cast(matches, DType::U8);
  const Value hits = squeeze(reduce(flags, Combine::Max, {1}), 1);
  const Value rows = take(layer.input(2), squeeze(lower::arg_extreme(flags, Combine::Max, 1), 1), 0);
  const Value is_found = lower::along_axis(cast(hits, DType::Bool), 0, rows->rank());
  return {select(is_found, rows, make_zeros(layer.output(), {})), hits};
}

}  // namespace

Lowerings get_lookup_lowerings() {
  return {{"EMBEDDING_LOOKUP", lower_embedding_lookup},
          {"EMBEDDING_LOOKUP_SPARSE", lower_sparse_embedding_lookup},
          {"HASHTABLE_LOOKUP", lower_hashtable_lookup}};
}

}  // namespace ingot::tfl
