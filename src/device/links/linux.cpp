#include "device/links/linux.h"

#include "codegen/toolchain.h"
#include "device/remote/connection.h"
#include "device/remote/socket_link.h"
#include "graph/error.h"
#include "ports/linux/system.h"

namespace ingot {
namespace {

Blob instruction_counter() {
  return compile_and_link(base_target(os::this_processor().machine),
                          {.source = "#include \"ports/qemu/counter.cpp\"\n", .link_flags = {"-shared"}});
}

// A QEMU that was built without plugins, or for another version of them, does not start with ours.
bool takes_plugin(const Descriptor& plugin, const Descriptor& agent) {
  const std::vector<std::string> command = {"qemu-aarch64", "-plugin", "/proc/self/fd/3", "/proc/self/fd/4"};
  Connection trial(std::make_unique<ProcessLink>(command, std::vector{&plugin, &agent}), std::chrono::minutes(1));
  try {
    trial.greet(1);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Target base_target(format::Machine machine) {
  if (machine == format::Machine::X86_64) return {.flags = {"--target=x86_64-linux-gnu"}};
  if (machine == format::Machine::Hexagon) return {.flags = {"--target=hexagon-unknown-none-elf", "-mv66"}};
  return {.flags = {"--target=aarch64-linux-gnu", "-mno-outline-atomics"}};
}

Blob linux_agent(format::Machine machine) {
  const char* program = machine == format::Machine::Hexagon ? "qemu/hexagon" : "linux/standalone";
  return compile_and_link(base_target(machine), {.source = fmt::format("#include \"ports/{}.cpp\"\n", program),
                                                 .compile_flags = {"-ffunction-sections", "-fdata-sections"},
                                                 .link_flags = {"-static", "--gc-sections", "--strip-all"}});
}

std::unique_ptr<Link> connect_local() {
  const Descriptor agent = memory_file(linux_agent(os::this_processor().machine).bytes);
  return std::make_unique<ProcessLink>(std::vector<std::string>{"/proc/self/fd/3"}, std::vector{&agent});
}

std::unique_ptr<Link> connect_qemu_aarch64(const std::string& cpu) {
  const Descriptor counts = memory_file();  // First, to be qemu::kCounterFile.
  const Descriptor agent = memory_file(linux_agent(format::Machine::AArch64).bytes);
  const Descriptor plugin = memory_file(instruction_counter().bytes);
  std::vector<std::string> command = {"qemu-aarch64", "-cpu", cpu, "/proc/self/fd/4"};
  if (static const bool counting = takes_plugin(plugin, agent); counting) {
    command.insert(command.begin() + 1, {"-plugin", "/proc/self/fd/5"});
    command.emplace_back("--count");
  }
  return std::make_unique<ProcessLink>(command, std::vector{&counts, &agent, &plugin});
}

}  // namespace ingot
