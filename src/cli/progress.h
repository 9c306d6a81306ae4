// One line that says what long work is doing, if the standard error is a terminal.
#pragma once

#include <string_view>

namespace ingot::cli {

void show_progress(std::string_view stage);
// Erases the line. Call it before printing anything else.
void end_progress();

}  // namespace ingot::cli
