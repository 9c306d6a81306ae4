#include "codegen/select/arguments.h"

namespace ingot {

std::string slide_text(const Window& window, int axis) {
  return fmt::format("{{{}, {}, {}, {}, {}}}", window.size[axis], window.stride[axis], window.dilation[axis],
                     window.pad_before[axis], window.pad_before[axis] + window.pad_after[axis] > 0);
}

std::string image_text(const Node& call, const StepWriter& out, const std::string& data, const Dim& channels,
                       const std::string& padding) {
  const Value& x = call.inputs[0];
  const Shape& strides = out.access_of(x).strides;
  return fmt::format("Image<{}>{{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}}}", type_text(x->dtype), data, x->dim(1).text(),
                     x->dim(2).text(), channels.text(), strides[0].text(), strides[1].text(), strides[2].text(),
                     call.dim(1).text(), call.dim(2).text(), padding);
}

std::string image_rows_text(const Node& call, const StepWriter& out) {
  return out.in_strip() ? "w.strip" : out.share(call.dim(0) * call.dim(1), 1);
}

std::optional<Dim> pointwise_pitch(const Window& window, const Value& x, const StepWriter& out) {
  if (window.taps() * window.stride[0] * window.stride[1] > 1 || window.is_padded()) return std::nullopt;
  const auto matrix = reshaped(out.access_of(x), x->shape, {x->dim(0) * x->dim(1) * x->dim(2), x->dim(3)});
  return matrix ? std::optional(matrix->strides[0]) : std::nullopt;
}

bool has_adjoining_taps(const Window& window, const Dim& channels, const Access& image) {
  return window.size[1] == 1 || (window.dilation[1] == 1 && image.strides[2] == channels);
}

std::string last_rows_text(const StepWriter& out, const Tile& tile, const Dim& rows, const Dim& granule) {
  if (granule % tile.rows == 0) return "0";
  return out.in_strip() && rows != granule ? "kDynamic" : size_text(rows % tile.rows);
}

std::string product_name(const std::optional<Window>& window, const DotForm& form, const Tile& tile) {
  const std::string what = window ? fmt::format("conv {}x{}", window->size[0], window->size[1]) : "matmul";
  return fmt::format("{}, {} {}x{}", what, form.tile, tile.rows, tile.vectors * form.lanes);
}

// Workers split the weights where those outweigh the rows.
std::string product_share_text(const StepWriter& out, const Dim& rows, int64_t granule, const Dim& columns,
                               const Dim& panels) {
  if (out.is_parallel() && !out.in_strip() && columns.bound() > 2 * rows.bound()) {
    return fmt::format("share_panels(w, {}, {}, {})", rows.text(), granule, panels.text());
  }
  return fmt::format("{{{}, {{0, {}}}}}", out.share_rows(rows, granule), panels.text());
}

}  // namespace ingot
