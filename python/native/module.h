// The parts of the extension module, and the conversions that they share.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <optional>

#include "codegen/compile.h"
#include "graph/tensor.h"

namespace ingot::python {

namespace nb = nanobind;

void import_numpy();
// Shares the memory of a NumPy array or DLPack tensor if that is dense, row-major and aligned; else copies it.
// Lists and Python numbers take the type `hint`. The result may be released without the GIL.
Tensor to_tensor(nb::handle value, std::optional<DType> hint = {});
// The same, but refuses what it would have to copy.
Tensor to_shared_tensor(nb::handle value, bool for_writing);
// Shares the tensor's memory.
nb::object to_array(Tensor tensor);

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
template <class Work>
auto without_gil(Work work) {
  const nb::gil_scoped_release unlocked;
  return work();
}

std::chrono::milliseconds duration_from(double seconds);

using ShapeTexts = std::map<std::string, std::string>;
// From a path or bytes.
Model model_from(nb::handle source, const ImportOptions& options);
CompileOptions options_from(const ShapeTexts& shapes, const std::optional<std::string>& signature);

void bind_device(nb::module_& module);
void bind_executor(nb::module_& module);
void bind_importing(nb::module_& module);
void bind_session(nb::module_& module);

}  // namespace ingot::python
