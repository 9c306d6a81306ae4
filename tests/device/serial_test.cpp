#include <cstring>
#include <numeric>

#include "device/executable.h"
#include "rpc/serial.h"
#include "tests/device/networks.h"
#include "tests/device/serial_board.h"

namespace ingot::test {
namespace {

using namespace std::chrono_literals;

std::vector<uint8_t> encoded(const serial::Frame& frame, uint32_t payload_bytes) {
  std::vector<uint8_t> bytes;
  serial::encode(frame, payload_bytes, [&](uint8_t byte) { bytes.push_back(byte); });
  return bytes;
}

int intact_frames(serial::Decoder& decoder, const std::vector<uint8_t>& bytes) {
  return std::accumulate(bytes.begin(), bytes.end(), 0,
                         [&](int count, uint8_t byte) { return count + decoder.take(byte); });
}

TEST(SerialFrames, UseEthernetsCrc) {
  const std::string_view check = "123456789";
  EXPECT_EQ(~std::accumulate(check.begin(), check.end(), serial::kCrcStart, serial::add_to_crc), 0xCBF43926);
}

TEST(SerialFrames, CarryEveryByteAndAreDroppedWhenAnyIsDamaged) {
  serial::Frame frame{.session = 0x7E7D7E7D};
  std::iota(frame.payload, frame.payload + serial::kMaxPayload, 0);
  const std::vector<uint8_t> line = encoded(frame, serial::kMaxPayload);
  serial::Decoder decoder;
  for (size_t at = 1; at + 1 < line.size(); ++at) {
    std::vector<uint8_t> damaged = line;
    damaged[at] ^= 1 << at % 8;
    ASSERT_EQ(intact_frames(decoder, damaged), 0) << at;
  }
  EXPECT_EQ(intact_frames(decoder, std::vector<uint8_t>(5000, 1)), 0);
  ASSERT_EQ(intact_frames(decoder, line), 1);
  ASSERT_EQ(decoder.payload_bytes(), serial::kMaxPayload);
  EXPECT_EQ(std::memcmp(&decoder.frame(), &frame, serial::kHeadBytes + serial::kMaxPayload), 0);
}

TEST(SerialDevice, RecoversFromLostAndDamagedBytes) {
  SerialBoard board("cortex-m4");
  const Device device(board.name() + "?baud=3000000");
  board.harm_one_byte_in(1500);
  Numbers input(2000);
  std::iota(input.begin(), input.end(), 0);
  const Numbers output = run_on(Executable(device, reverse_network("cortex-m4", 3, 2000)), input);
  for (int index = 0; index < 2000; ++index) ASSERT_EQ(output[index], (1999 - index) * 3 + 1);
  EXPECT_GE(board.bytes_harmed(), 5);
}

TEST(SerialDevice, ReportsAResetOfTheBoardAndStartsAgain) {
  SerialBoard board("cortex-m55");
  const Device device(board.name());
  const Executable before(device, reverse_network("cortex-m55"));
  board.press_reset();
  EXPECT_THAT([&] { run_on(before, {1, 2, 3, 4}); }, refuses("the board was reset"));
  device.reset();
  EXPECT_EQ(run_on(Executable(device, reverse_network("cortex-m55")), {1, 2, 3, 4}), (Numbers{9, 7, 5, 3}));
}

TEST(SerialDevice, ABoardRestartsByItselfAfterACrash) {
  SerialBoard board("cortex-m4");
  const Device device(board.name(), {.timeout = 10s});
  EXPECT_THAT([&] { run_on(Executable(device, obedient_network("cortex-m4")), {kCrash}); },
              refuses("culprit", "crashed"));
  device.reset();
  EXPECT_EQ(run_on(Executable(device, obedient_network("cortex-m4")), {kBehave}), Numbers{kBehave});
}

TEST(SerialDevice, SaysWhatIsWrongWithAPort) {
  EXPECT_THAT([] { Device("serial:///dev/null"); }, refuses("not a serial port"));
  SerialBoard board("cortex-m4");
  EXPECT_THAT([&] { Device(board.name() + "?baud=12"); }, refuses("no speed \"12\""));
  {
    const Device first(board.name());
    EXPECT_THAT([&] { Device{board.name()}; }, refuses("in use"));
  }
  board.harm_one_byte_in(2);
  EXPECT_THAT([&] { Device(board.name(), {.timeout = 200ms}); }, refuses("no agent answered"));
}

}  // namespace
}  // namespace ingot::test
