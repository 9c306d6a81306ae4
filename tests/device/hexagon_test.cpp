#include "ports/hexagon/vtcm.h"
#include "tests/device/fastrpc/messages.h"
#include "tests/device/networks.h"
#include "tests/device/servers.h"
#include "tests/scoped_setting.h"

namespace ingot::test {
namespace {

TEST(VtcmPool, GivesAlignedPagesAndJoinsThoseThatComeBack) {
  alignas(8192) static uint8_t memory[8192];
  hexagon::VtcmPool pool(memory, sizeof memory);
  EXPECT_EQ(pool.allocate(1, 1), memory);
  EXPECT_EQ(pool.allocate(1, 4096), memory + 4096);
  EXPECT_EQ(pool.allocate(2049, 1), nullptr);
  memory[2048] = 1;
  pool.release(memory, 1);
  EXPECT_EQ(pool.allocate(2049, 1), memory);
  EXPECT_EQ(memory[2048], 0);
  EXPECT_EQ(pool.allocate(0, 1), memory + 6144);
  EXPECT_EQ(pool.allocate(0, 1), nullptr);
}

TEST(Hexagon, TensorsLieInSharedMemoryOfA32BitSpace) {
  install_dsp_stand_in();
  for (const char* name : {"qemu:hexagon", "hexagon"}) {
    const Device device(name, {.threads = 1});
    const Executable network(device, summing_network(device.attributes().target));
    const DeviceTensor input = network.allocate_input(0);
    const DeviceTensor output = network.allocate_output(0);
    *reinterpret_cast<int32_t*>(input.buffer().host_address()) = 42;
    network.trigger();
    EXPECT_EQ(*reinterpret_cast<int32_t*>(output.buffer().host_address()), 42);
    EXPECT_THAT([&] { device.allocate(size_t{1} << 32); }, refuses("32-bit address space"));
  }
}

TEST(Hexagon, SetUpFailuresNameTheirCause) {
  install_dsp_stand_in();
  const std::string name = "hexagon+" + adb_device();
  for (const auto& [fault, cause] : {std::pair{"domain", "no compute DSP"},
                                     {"unsigned", "refuses unsigned code"},
                                     {"search", "DSP_LIBRARY_PATH"},
                                     {"rpcmem", "cannot share memory"}}) {
    const ScopedSetting setting(kFaultSetting, fault);
    EXPECT_THAT([&] { Device{name}; }, refuses(cause));
  }
  const ScopedSetting path("LD_LIBRARY_PATH", "");
  EXPECT_THAT([&] { Device{name}; }, refuses("cannot load libcdsprpc.so"));
}

}  // namespace
}  // namespace ingot::test
