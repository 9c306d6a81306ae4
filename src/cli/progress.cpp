#include "cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

namespace ingot::cli {
namespace {

void replace_line(std::string_view text) {
  if (::isatty(STDERR_FILENO)) fmt::print(stderr, "\r\033[K{}", text);
}

}  // namespace

void show_progress(std::string_view stage) { replace_line(fmt::format("{}...", stage)); }
void end_progress() { replace_line(""); }

}  // namespace ingot::cli
