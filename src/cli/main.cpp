// The command line's grammar, and the exit status: 0 for success, 1 for a refusal or failure, 2 for wrong usage.
#include <CLI/CLI.hpp>
#include <csignal>

#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/serve.h"
#include "session/shapes.h"

namespace ingot::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

void add_shape(Arguments& arguments, const std::string& text) {
  const size_t equals = text.rfind('=');
  try {
    if (equals == std::string::npos) fail("write NAME=SHAPE, such as input=1x3x224x224, not '{}'", text);
    arguments.shapes[text.substr(0, equals)] = parse_shape(text.substr(equals + 1));
  } catch (const Error& error) {
    throw CLI::ValidationError("--shape", error.what());
  }
}

class Grammar {
 public:
  explicit Grammar(CLI::App& app) : app_(app) {
    add_compile();
    add_run();
    add_measurements();
    CLI::App& inspect = command("inspect", "Describe a network: tensors, memory and steps", inspect_command);
    add_file(inspect);
    add_json(inspect);
    add_html(inspect);
    CLI::App& verify = device_command("verify", "Hold compiled code against the reference evaluator", verify_command);
    verify.add_option("--output-dir", arguments_.output_dir, "Where a reproducer goes (default: ingot-reproducer)");
    add_json(command("devices", "List the kinds of device, and which can be used here", devices_command));
    add_launch();
    add_serve(*app_.add_subcommand("serve", "Offer a device to TVM's RPC clients and to tcp://"));
  }

 private:
  CLI::App& command(const char* name, const char* summary, void (*action)(const Arguments&)) {
    return *app_.add_subcommand(name, summary)->callback([this, action] { action(arguments_); });
  }

  void add_json(CLI::App& command) { command.add_flag("--json", arguments_.json, "Print JSON"); }
  void add_html(CLI::App& command) {
    command.add_option("--html", arguments_.html, "Also write a self-contained page")->type_name("FILE");
  }

  void add_file(CLI::App& command, const char* what = "An ONNX or TFLite model, or a network binary") {
    command.add_option("file", arguments_.file, what)->required();
    command.add_option("--target", arguments_.target,
                       "The CPU to compile for, by clang's name (default: the device's)");
    command
        .add_option("--signature", arguments_.signature,
                    "The TFLite signature to compile (default: the first subgraph)")
        ->type_name("NAME");
    command.add_option("--shape", "Fix or bound an input's shape: NAME=1x3x224x224 or NAME=1x1..512")
        ->type_name("NAME=SHAPE")
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->each([this](const std::string& text) { add_shape(arguments_, text); });
    command
        .add_option("--max-size", arguments_.max_size,
                    "Bound the sizes that the model computes, such as frames of speech")
        ->type_name("N")
        ->check(CLI::Range(1, INT32_MAX));
    command.add_option("--ram", arguments_.ram_bytes, "The most working memory to plan for, such as 65536 or 64K")
        ->transform(CLI::AsSizeValue(false).description(""))
        ->type_name("BYTES");
  }

  CLI::App& device_command(const char* name, const char* summary, void (*action)(const Arguments&)) {
    CLI::App& added = command(name, summary, action);
    add_file(added);
    add_device(added, arguments_.device, arguments_.threads);
    added.add_option("-i,--input", arguments_.inputs, "A .npy, .npz or .pb file, an image, audio, or raw elements")
        ->type_name("[NAME=]FILE");
    ImageOptions& image = arguments_.image;
    added.add_option("--mean", image.mean, "Subtracted from an image: one value, or R,G,B")->delimiter(',');
    added.add_option("--std", image.deviation, "Then divides it: one value, or R,G,B")->delimiter(',');
    added.add_option("--white", image.white, "A full pixel before that (default: 1; 255 if --mean or --std is over 1)");
    added.add_flag("--bgr", image.bgr, "Feed images in blue, green, red order, which --mean and --std then follow");
    return added;
  }

  void add_speed_options(CLI::App& command) {
    command
        .add_option("--precision", arguments_.precision,
                    "bf16 lets products round their operands, where that is quicker")
        ->check(CLI::IsMember({"float32", "bf16"}));
    command.add_flag("--tune", arguments_.tunes, "Measure other kernels on the device, and remember the quickest");
  }

  void add_compile() {
    CLI::App& compile = command("compile", "Compile a model into a network binary", compile_command);
    add_file(compile, "An ONNX or TFLite model");
    add_speed_options(compile);
    add_device(compile, arguments_.device, arguments_.threads);
    compile.add_option("-o,--output", arguments_.output,
                       "The network binary (default: the model's name, .ingot, here)");
    compile
        .add_option("--emit-lib", arguments_.library_dir,
                    "Also write a static library and a C header for Cortex-M firmware there")
        ->type_name("DIR");
  }

  void add_launch() {
    CLI::App& launch = command("launch", "Run a model once, as TVM's Hexagon launcher does", launch_command);
    launch.add_option("--in_config", arguments_.in_config, "The model and its inputs")->type_name("JSON")->required();
    launch.add_option("--out_config", arguments_.out_config, "Where the result goes")->type_name("JSON")->required();
    add_device(launch, arguments_.device, arguments_.threads);
  }

  void add_run() {
    CLI::App& run = device_command("run", "Run a network once", run_command);
    add_speed_options(run);
    run.add_option("--output-dir", arguments_.output_dir, "Write output0.npy, output1.npy, ... there");
    run.add_option("--deadline", arguments_.deadline_ms, "Give up after this long")
        ->type_name("MS")
        ->check(CLI::PositiveNumber);
    run.add_option("--capture-dir", arguments_.capture_dir, "If the run fails, leave the binary and the inputs there");
    run.add_option("--labels", arguments_.labels, "Print the top classes, from a file of one label a line");
    run.add_option("--top", arguments_.top, "How many classes (default: 5)")->check(CLI::Range(1, 1'000'000));
  }

  void add_measurements() {
    CLI::App& bench = device_command("bench", "Time a network; inputs not given are random", bench_command);
    CLI::App& profile = device_command("profile", "Time each step of a network", profile_command);
    for (CLI::App* measure : {&bench, &profile}) {
      measure->add_option("--seconds", arguments_.seconds, "How long to measure (default: 1)")
          ->check(CLI::Range(0.0, 86400.0));
      measure->add_option("--runs", arguments_.runs, "Measure this many runs instead")->check(CLI::Range(1, 1'000'000));
      add_json(*measure);
      add_speed_options(*measure);
    }
    add_html(profile);
    profile.add_option("--trace", arguments_.trace, "Also write a trace for Perfetto")->type_name("FILE");
  }

  CLI::App& app_;
  Arguments arguments_;
};

int report_failure(const char* message) {
  end_progress();
  std::fflush(stdout);
  fmt::print(stderr, "ingot: {}\n", message);
  return kFailure;
}

int parse_and_run(int count, char** words) {
  CLI::App app("Compiles ONNX and TFLite models, and runs them on edge devices.", "ingot");
  app.set_version_flag("--version", "ingot " INGOT_VERSION);
  app.require_subcommand(0, 1);
  const Grammar grammar(app);
  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return kWrongUsage;
  }
  return std::fflush(stdout) == 0 ? 0 : report_failure("cannot write the standard output");
}

}  // namespace
}  // namespace ingot::cli

int main(int count, char** words) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit is then a failed write, which is cleaned up.
  try {
    return ingot::cli::parse_and_run(count, words);
  } catch (const std::bad_alloc&) {
    return ingot::cli::report_failure("out of memory");
  } catch (const std::exception& error) {
    return ingot::cli::report_failure(error.what());
  }
}
