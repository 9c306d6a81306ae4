// Arguments of the kernel templates, as C++.
#pragma once

#include <string>

#include "codegen/emit/step_writer.h"
#include "codegen/select/tiles.h"

namespace ingot {

// A Slide along axis 0 or 1 of the window.
std::string slide_text(const Window& window, int axis);

// An Image of the call's first operand. `data` and `padding` are expressions.
std::string image_text(const Node& call, const StepWriter& out, const std::string& data, const Dim& channels,
                       const std::string& padding);

// The Range of the result's rows, counted through all images, that this worker makes.
std::string image_rows_text(const Node& call, const StepWriter& out);

// The pitch between pixels, if the window is one pixel and the pixels can be read in place as the rows of a matrix.
std::optional<Dim> pointwise_pitch(const Window& window, const Value& x, const StepWriter& out);

// Whether the window's taps along x, of `channels` each, lie end to end.
bool has_adjoining_taps(const Window& window, const Dim& channels, const Access& image);

// ProductPlan::last_rows, for rows that come in multiples of `granule`.
std::string last_rows_text(const StepWriter& out, const Tile& tile, const Dim& rows, const Dim& granule);

// ProductPlan::staged, for patches or none.
inline const char* staged_text(bool staged) { return staged ? "Staged::Patches" : "Staged::Nothing"; }

std::string product_name(const std::optional<Window>& window, const DotForm& form, const Tile& tile);

// The ProductShare of this worker, with rows in multiples of `granule`.
std::string product_share_text(const StepWriter& out, const Dim& rows, int64_t granule, const Dim& columns,
                               const Dim& panels);

}  // namespace ingot
