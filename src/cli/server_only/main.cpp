#include <fmt/core.h>

#include "cli/serve.h"

int main(int count, char** words) {
  CLI::App app("Offers a device to TVM's RPC clients and to tcp://.", "ingot-serve");
  ingot::cli::add_serve(app);
  try {
    app.parse(count, words);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "ingot-serve: {}\n", error.what());
    return 1;
  }
}
