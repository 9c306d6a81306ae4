#include "device/kinds.h"

#include "codegen/tools.h"
#include "device/cpu.h"
#include "device/links/cortex_m.h"
#include "device/links/hexagon.h"
#include "device/links/linux.h"
#include "device/links/serial.h"
#include "device/links/tcp.h"
#include "device/remote/remote.h"
#include "device/remote/socket_link.h"
#include "graph/error.h"
#include "runtime/port.h"

namespace ingot {
namespace {

struct Kind {
  std::string_view prefix;
  std::string_view rest;  // What may follow the prefix, as the listing shows it.
  std::string_view what;
  const char* program;  // What must be installed, if anything,
  const char* package;  // and Debian's package of it.
  bool builds_agent;
  bool emulated;
  std::unique_ptr<Link> (*connect)(std::string_view rest, const DeviceOptions& options);
};

constexpr Kind kKinds[] = {
    {"local", "", "this machine, in a process of its own", nullptr, nullptr, true, false,
     [](std::string_view, const DeviceOptions&) { return connect_local(); }},
    {"ssh://", "[USER@]HOST[:PORT][/FOLDER]", "a Linux board, x86-64 or AArch64", "ssh", "openssh-client", true, false,
     [](std::string_view rest, const DeviceOptions& options) { return connect_ssh(rest, options.timeout); }},
    {"adb://", "[SERIAL][/FOLDER]", "an Android device", "adb", "adb", true, false,
     [](std::string_view rest, const DeviceOptions& options) { return connect_adb(rest, options.timeout); }},
    {"tcp://", "HOST[:PORT]", "what an `ingot serve` offers", nullptr, nullptr, false, false,
     [](std::string_view rest, const DeviceOptions& options) { return connect_tcp(rest, options.timeout); }},
    {"qemu:aarch64", "[:CPU]", "an emulated AArch64 processor", "qemu-aarch64", "qemu-user", true, true,
     [](std::string_view rest, const DeviceOptions&) {
       return connect_qemu_aarch64(rest.empty() ? "max" : std::string(rest.substr(1)));
     }},
    {"hexagon", "", "this machine's Hexagon DSP, if it is a Qualcomm board", nullptr, nullptr, true, false,
     [](std::string_view, const DeviceOptions&) { return connect_fastrpc(); }},
    {"hexagon+ssh://", "[USER@]HOST[:PORT][/FOLDER]", "the DSP of a Qualcomm Linux board", "ssh", "openssh-client",
     true, false,
     [](std::string_view rest, const DeviceOptions& options) {
       return connect_ssh(rest, options.timeout, fastrpc_bridge);
     }},
    {"hexagon+adb://", "[SERIAL][/FOLDER]", "the DSP of a Qualcomm Android device", "adb", "adb", true, false,
     [](std::string_view rest, const DeviceOptions& options) {
       return connect_adb(rest, options.timeout, fastrpc_bridge);
     }},
    {"qemu:hexagon", "", "an emulated Hexagon v66 DSP", "qemu-hexagon", "qemu-user", true, true,
     [](std::string_view, const DeviceOptions&) { return connect_qemu_hexagon(); }},
    {"serial://", "PORT[?baud=N]", "a microcontroller that runs the agent", nullptr, nullptr, false, false,
     [](std::string_view rest, const DeviceOptions& options) { return connect_serial(rest, options.timeout); }},
    {"qemu:cortex-m4", "", "an emulated MPS2 board", "qemu-system-arm", "qemu-system-arm", true, true,
     [](std::string_view, const DeviceOptions& options) {
       return connect_qemu_cortex_m("cortex-m4", options.timeout);
     }},
    {"qemu:cortex-m55", "", "an emulated MPS3 board", "qemu-system-arm", "qemu-system-arm", true, true,
     [](std::string_view, const DeviceOptions& options) {
       return connect_qemu_cortex_m("cortex-m55", options.timeout);
     }},
};

bool is_of_kind(std::string_view name, const Kind& kind) {
  if (!name.starts_with(kind.prefix)) return false;
  const std::string_view rest = name.substr(kind.prefix.size());
  return rest.empty() || kind.prefix.ends_with("://") || (!kind.rest.empty() && rest.starts_with(':'));
}

const Kind& kind_of(std::string_view name) {
  std::string known = "cpu";
  for (const Kind& kind : kKinds) {
    if (is_of_kind(name, kind)) return kind;
    known += fmt::format(", {}{}", kind.prefix, kind.rest);
  }
  fail("there is no device \"{}\"; the devices are {}", name, known);
}

std::string missing_program(const Kind& kind) {
  if (!kind.program || find_program(kind.program)) return {};
  return fmt::format("{} is not on PATH; Debian has it in the package {}", kind.program, kind.package);
}

DeviceListing listing_of(const Kind& kind) {
  std::string obstacle = missing_program(kind);
  try {
    if (kind.builds_agent) {
      find_clang();
      find_lld();
    }
  } catch (const Error& error) {
    obstacle = error.what();
  }
  return {fmt::format("{}{}", kind.prefix, kind.rest), obstacle.empty(),
          obstacle.empty() ? std::string(kind.what) : obstacle};
}

}  // namespace

std::unique_ptr<Link> open_link(std::string_view name, const DeviceOptions& options) {
  const Kind& kind = kind_of(name);
  try {
    return kind.connect(name.substr(kind.prefix.size()), options);
  } catch (const MissingProgram& error) {
    const std::string advice = missing_program(kind);
    throw Error(advice.empty() ? error.what() : advice);
  }
}

std::shared_ptr<Driver> open_driver(std::string_view name, const DeviceOptions& options) {
  if (options.threads < 0 || options.threads > port::kMaxWorkers) {
    fail("a device takes 1 to {} threads, or 0 for its own choice, and not {}", port::kMaxWorkers, options.threads);
  }
  if (options.timeout.count() <= 0 || options.timeout > std::chrono::days(365)) {
    fail("a device's timeout must be positive, and a year at most");
  }
  if (name == "cpu") return open_cpu(options);
  const auto connect = [name = std::string(name), options] { return open_link(name, options); };
  return open_remote(std::string(name), connect, options, kind_of(name).emulated);
}

std::vector<DeviceListing> list_devices() {
  std::vector<DeviceListing> listings = {{"cpu", true, describe_cpu()}};
  for (const Kind& kind : kKinds) listings.push_back(listing_of(kind));
  return listings;
}

}  // namespace ingot
