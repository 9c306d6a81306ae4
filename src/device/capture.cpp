#include "device/capture.h"

#include <cstdlib>
#include <cstring>

#include "codegen/descriptor.h"
#include "codegen/files.h"
#include "codegen/setting.h"
#include "graph/error.h"
#include "graph/npy.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// Only its owner can read it: inputs may be private.
fs::path new_folder_in(const fs::path& parent) {
  fs::create_directories(parent);
  std::string path = parent / "capture-XXXXXX";
  if (!::mkdtemp(path.data())) fail_to("make a folder in " + parent.string());
  return path;
}

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + "'";
}

// Nothing for a tensor that went with its device.
std::optional<Tensor> surviving_content_of(const Binding& tensor) {
  try {
    return content_of(tensor);
  } catch (const Error&) {
    return std::nullopt;
  }
}

fs::path write_capture(const fs::path& parent, const Binary& binary, std::span<const Binding> inputs,
                       const std::string& failure, const std::string& flags) {
  fs::path folder = new_folder_in(parent);
  replace_file(folder / "network.ingot", {binary.bytes()});
  std::string command = "ingot run network.ingot";
  std::string notes;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const std::string name = fmt::format("input{}.npy", index);
    command += " --input " + name;
    if (const std::optional<Tensor> input = surviving_content_of(inputs[index])) {
      const std::string header = npy_header(*input);
      replace_file(folder / name, {std::as_bytes(std::span(header)), input->bytes()});
    } else {
      notes += fmt::format("{} is missing: it lay on the device, which was lost.\n", name);
    }
  }
  if (binary.description().memory.state != 0) notes += "The repeat starts from the network's initial state.\n";
  replace_file(folder / "failure.txt",
               fmt::format("{}\n\nTo repeat it, in this folder:\n{} {}\n{}", failure, command, flags, notes));
  return folder;
}

}  // namespace

std::string capture(const Binary& binary, const Device& device, std::span<const Binding> tensors,
                    const std::string& failure, const RunOptions& options) {
  const std::string_view parent = options.capture_dir.empty() ? setting("INGOT_CAPTURE_DIR") : options.capture_dir;
  if (parent.empty()) return {};
  try {
    const auto inputs = tensors.first(binary.description().inputs.size());
    std::string flags = "--device " + shell_word(device.attributes().name);
    if (options.deadline.count() != 0) flags += fmt::format(" --deadline {}", options.deadline.count());
    return ". Captured in " + write_capture(parent, binary, inputs, failure, flags).string();
  } catch (const std::runtime_error& error) {
    return fmt::format(". It could not be captured: {}", error.what());
  }
}

}  // namespace ingot
