// The commands, and the command line that they are given. Each reports failure by an exception.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "import/import.h"

namespace ingot::cli {

struct ImageOptions {
  std::vector<double> mean;       // One, or one for each channel.
  std::vector<double> deviation;  // Likewise.
  std::optional<double> white;    // The value of a full channel before both apply.
  bool bgr = false;
};

struct Arguments {
  std::string file;
  std::string target;
  std::string signature;
  std::map<std::string, std::vector<SizeRange>> shapes;
  std::optional<int64_t> max_size;
  std::optional<int64_t> ram_bytes;
  std::string precision = "float32";
  bool tunes = false;

  std::string device = "cpu";
  int threads = 0;
  std::vector<std::string> inputs;  // [NAME=]FILE
  ImageOptions image;

  std::string output;
  std::string library_dir;
  std::string output_dir;
  int64_t deadline_ms = 0;
  std::string capture_dir;
  std::string labels;
  int top = 5;
  std::optional<int> runs;
  double seconds = 1;
  bool json = false;
  std::string html;
  std::string trace;

  std::string in_config;
  std::string out_config;
};

void compile_command(const Arguments& arguments);
void run_command(const Arguments& arguments);
void bench_command(const Arguments& arguments);
void inspect_command(const Arguments& arguments);
void profile_command(const Arguments& arguments);
void verify_command(const Arguments& arguments);
void launch_command(const Arguments& arguments);
void devices_command(const Arguments& arguments);

}  // namespace ingot::cli
