#include <map>

#include "tests/device/conformance.h"
#include "tests/device/servers.h"

namespace ingot::test {
namespace {

Subject named(const char* label, const char* name) {
  return {label, [name] { return name; }};
}

INSTANTIATE_TEST_SUITE_P(Devices, Conformance,
                         testing::ValuesIn(std::vector<Subject>{
                             {"cpu", [] { return "cpu"; }, false},
                             {"cpu_alone", [] { return "cpu"; }, false, 1},
                             named("local", "local"),
                             named("qemu_aarch64", "qemu:aarch64"),
                             named("qemu_hexagon", "qemu:hexagon"),
                             {"qemu_cortex_m4", [] { return "qemu:cortex-m4"; }, true, 1},
                             {"qemu_cortex_m55", [] { return "qemu:cortex-m55"; }, true, 1},
                             {"ssh", ssh_device},
                             {"adb_stand_in", adb_device},
                             {"hexagon_stand_in",
                              [] {
                                install_dsp_stand_in();
                                return "hexagon";
                              }},
                             {"hexagon_adb_stand_in",
                              [] {
                                install_dsp_stand_in();
                                return "hexagon+" + adb_device();
                              }},
                         }),
                         [](const auto& info) { return info.param.label; });

}  // namespace

// Subjects take turns within each test, so all stay open.
const Device& Conformance::shared_device() {
  static std::map<std::string, Device> devices;
  const auto found = devices.find(GetParam().label);
  return found != devices.end() ? found->second : devices.emplace(GetParam().label, open_device()).first->second;
}

}  // namespace ingot::test
