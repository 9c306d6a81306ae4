#include "api/handles.h"

namespace ingot::c_api {
namespace {

thread_local std::string last_error;

}  // namespace

void remember_current_exception() noexcept { last_error = message_of(std::current_exception()); }

RunOptions options_of(const ingot_run_options* options) {
  if (!options) return {};
  return {std::chrono::milliseconds(options->deadline_ms), options->capture_dir ? options->capture_dir : ""};
}

}  // namespace ingot::c_api

const char* ingot_last_error() { return ingot::c_api::last_error.c_str(); }
