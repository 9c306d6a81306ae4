#include "module.h"

#include "codegen/tools.h"
#include "graph/error.h"

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param): nanobind's signature
  using namespace ingot::python;
  // Sessions in globals and tracebacks may outlive the module.
  nb::set_leak_warnings(false);
  import_numpy();
  const nb::exception<ingot::Error> error(module, "Error", PyExc_RuntimeError);
  const nb::exception<ingot::ToolchainError> toolchain_error(module, "ToolchainError", error);
  // A message may quote a name from the model, which need not be UTF-8.
  nb::register_exception_translator(
      [](const std::exception_ptr& exception, void* error_type) {
        try {
          std::rethrow_exception(exception);
        } catch (const ingot::ToolchainError&) {
          throw;
        } catch (const ingot::Error& cause) {
          const nb::object message = nb::bytes(cause.what()).attr("decode")("utf-8", "backslashreplace");
          PyErr_SetObject(static_cast<PyObject*>(error_type), message.ptr());
        }
      },
      error.ptr());
  // Ctrl-C also ends clang or an agent. The caller then gets the KeyboardInterrupt alone, not an Error and later that.
  nb::register_exception_translator([](const std::exception_ptr& exception, void* /*payload*/) {
    if (PyErr_CheckSignals() == 0) std::rethrow_exception(exception);
  });
  module.attr("__version__") = INGOT_VERSION;
  bind_device(module);
  bind_executor(module);
  bind_importing(module);
  bind_session(module);
}
