// What the links promise beyond the conformance suite.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "codegen/cache.h"
#include "device/executor.h"
#include "device/kinds.h"
#include "device/links/linux.h"
#include "device/remote/remote.h"
#include "rpc/protocol.h"
#include "tests/device/networks.h"
#include "tests/device/servers.h"
#include "tests/device/traffic.h"
#include "tests/scoped_setting.h"

namespace ingot::test {
namespace {

using namespace std::chrono_literals;

Device watched_device(const std::string& name, Traffic& traffic) {
  return Device(open_remote(name, [&traffic, name] { return watched(open_link(name), traffic); }, {}));
}

auto opening(const std::string& name, const DeviceOptions& options = {}) {
  return [=] { Device{name, options}; };
}

TEST(Agent, IsSmall) {
  EXPECT_LT(linux_agent(format::Machine::X86_64).bytes.size(), 100'000);
  EXPECT_LT(linux_agent(format::Machine::AArch64).bytes.size(), 100'000);
}

TEST(Remote, AnInferenceOrAChainIsOneRoundTrip) {
  Traffic traffic;
  const Executor executor(watched_device("local", traffic));
  const auto binary = reverse_network(executor.device().attributes().target);
  const Group chain = {executor.load(binary), executor.load(binary), executor.load(binary)};
  const Tensor result = tensor_of(Numbers(4));
  chain[0].bind_input(0, tensor_of({1, 2, 3, 4}));
  chain[1].bind_input(0, chain[0].allocate_output(0));
  chain[2].bind_input(0, chain[1].allocate_output(0));
  chain[2].bind_output(0, result);
  const auto both = [&] {
    run_on(chain[0], {1, 2, 3, 4});
    executor.submit(chain);
    executor.trigger();
  };
  both();  // The first run makes room on the device for the host's tensors.
  traffic.round_trips = 0;
  both();
  EXPECT_EQ(traffic.round_trips, 2);
  EXPECT_EQ(numbers_of(result), (Numbers{39, 31, 23, 15}));
}

TEST(Remote, InstancesShareOneCopyOfTheBinary) {
  Traffic traffic;
  const Device device = watched_device("local", traffic);
  const auto binary = reverse_network("generic");
  const Executable first(device, binary);
  traffic.sent.clear();
  const Executable second(device, Binary::from_bytes(binary->bytes()));
  EXPECT_LT(traffic.sent.size(), binary->bytes().size() / 2);
}

TEST(Remote, CarriesTensorsLargerThanAnyBuffer) {
  constexpr int kSize = 1 << 20;
  Numbers input(kSize);
  input.front() = 5;
  Numbers expected(kSize, 1);
  expected.back() = 11;
  EXPECT_EQ(run_on(Executable(Device("local"), reverse_network("generic", 2, kSize)), input), expected);
}

TEST(Remote, AResetEndsATaskThatHangs) {
  const Executor executor(Device("local"));
  const Executable network = executor.load(obedient_network("generic"));
  network.bind_input(0, tensor_of({kHang}));
  network.allocate_output(0);
  executor.submit({network});
  const auto task = executor.trigger_async();
  ASSERT_EQ(task.wait_for(100ms), std::future_status::timeout);
  executor.device().reset();
  EXPECT_THROW(task.get(), Error);
  EXPECT_EQ(run_on(executor.load(obedient_network("generic")), {kBehave}), Numbers{kBehave});
}

TEST(Remote, AForkedChildLeavesItsParentsDeviceAlone) {
  std::optional<Executable> sum(std::in_place, Device("local"), summing_network("generic"));
  const pid_t child = ::fork();
  if (child == 0) {
    const bool refused = testing::Value([&] { run_on(*sum, {5}); }, refuses("forked"));
    sum.reset();
    ::_exit(refused ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(run_on(*sum, {1}), Numbers{1});
}

// Goes dead, or silent, once the agent has reported from inside a task.
class FailingLink final : public Link {
 public:
  explicit FailingLink(bool silent) : silent_(silent) {}

  size_t send_some(std::span<const std::byte> from, Clock::time_point limit) override {
    return link_->send_some(from, limit);
  }
  size_t receive_some(std::span<std::byte> to, Clock::time_point limit) override {
    if (reports_ >= 3 && silent_) return 0;
    if (reports_ >= 3) cut();
    const size_t bytes = link_->receive_some(to, limit);
    reports_ += bytes % sizeof(rpc::ReportPacket) == 0 &&
                reinterpret_cast<rpc::ReportPacket*>(to.data())->code == rpc::Code::Report;
    return bytes;
  }
  void cut() override { link_->cut(); }

 private:
  std::unique_ptr<Link> link_ = open_link("local");
  bool silent_;
  int reports_ = 0;
};

TEST(Remote, ACutOrSilentLinkNamesTheStepWithoutADeadline) {
  for (const auto& [silent, cause] : {std::pair{false, "ended"}, {true, "did not answer"}}) {
    const Device device(
        open_remote("frail", [silent] { return std::make_unique<FailingLink>(silent); }, {.threads = 1}));
    const Executable network(device, obedient_network("generic"));
    EXPECT_THAT([&] { run_on(network, {kHang}); }, refuses("failed on frail at step 1 (culprit)", cause));
  }
}

TEST(Devices, BadNamesAndOptionsAreRefused) {
  EXPECT_THAT(opening("gpu"), refuses("no device \"gpu\"", "cpu, local, ssh://"));
  EXPECT_THAT(opening("locale"), refuses("no device"));
  EXPECT_THAT(opening("ssh://"), refuses("the form is ssh://"));
  EXPECT_THAT(opening("ssh://-oProxyCommand=false"), refuses("the form is ssh://"));
  EXPECT_THAT(opening("tcp://127.0.0.1:99999"), refuses("the form of an address is HOST[:PORT]"));
  EXPECT_THAT(opening("cpu", {.threads = -1}), refuses("threads"));
}

TEST(Devices, AMissingProgramIsNamedWithItsPackage) {
  const ScopedSetting adb("INGOT_ADB", "");
  const ScopedSetting path("PATH", "/nonexistent");
  EXPECT_THAT(opening("adb://"), refuses("adb is not on PATH", "package adb"));
  const std::vector<DeviceListing> listings = list_devices();
  EXPECT_TRUE(listings.at(0).available);
  const auto qemu = std::ranges::find(listings, "qemu:aarch64[:CPU]", &DeviceListing::name);
  EXPECT_FALSE(qemu->available);
}

TEST(Qemu, EmulatesTheCpuThatIsNamed) {
  const auto features = [](const char* name) { return Device(name).attributes().processor.features; };
  constexpr uint64_t kBoth = feature::kDotProd | feature::kI8mm;
  EXPECT_EQ(features("qemu:aarch64") & kBoth, kBoth);
  EXPECT_EQ(features("qemu:aarch64:cortex-a76") & kBoth, feature::kDotProd);
  EXPECT_EQ(features("qemu:aarch64:cortex-a53") & kBoth, 0);
  EXPECT_THAT(opening("qemu:aarch64:pentium"), refuses("cannot open", "pentium"));
}

TEST(Qemu, CountsTheSameInstructionsEachTime) {
  const Device device("qemu:aarch64");
  ASSERT_EQ(device.attributes().counter, "instructions");
  const auto counts = [&](int size) {
    const Executable network(device, reverse_network("aarch64", 2, size));
    return network.measure(std::vector{tensor_of(Numbers(size))}, 2);
  };
  const std::vector<Sample> small = counts(10'000);
  EXPECT_EQ(small[0].count, small[1].count);
  EXPECT_NEAR(counts(20'000)[0].count, 2 * small[0].count, 300);
}

TEST(Ssh, SendsABinaryOnlyIfTheBoardLacksASoundCopy) {
  const auto binary = reverse_network("generic", 77);
  const auto sends_it = [&] {
    Traffic traffic;
    EXPECT_EQ(run_on(Executable(watched_device(ssh_device(), traffic), binary), {0, 0, 0, 1}), (Numbers{78, 1, 1, 1}));
    return !std::ranges::search(traffic.sent, binary->bytes()).empty();
  };
  EXPECT_TRUE(sends_it());
  EXPECT_FALSE(sends_it());
  replace_file(board_folder() / (Key().add(binary->bytes()).text() + ".ingot"),
               std::string(binary->bytes().size(), 'x'));
  EXPECT_TRUE(sends_it());
}

TEST(Ssh, DoesNotRecallAnotherBinaryWithTheSameChecksum) {
  const auto [first, second] = build_colliding_networks("generic");
  EXPECT_EQ(run_on(Executable(Device(ssh_device()), first), {10}), Numbers{11});
  EXPECT_EQ(run_on(Executable(Device(ssh_device()), second), {10}), Numbers{12});
}

TEST(Ssh, KeepsItsFolderSmallAndTouchesOnlyItsOwnFiles) {
  const std::filesystem::path folder = board_folder() / "crowded";
  std::filesystem::create_directories(folder);
  replace_file(folder / "mine.ingot", "");
  for (int index = 0; index < 40; ++index) replace_file(folder / fmt::format("{:032x}.ingot", index), "");
  (void)Device(ssh_device() + "/crowded");
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder)), 33);
  EXPECT_TRUE(std::filesystem::exists(folder / "mine.ingot"));
}

TEST(Ssh, PassesOnWhatSshSays) {
  ssh_device();
  const int closed_port = Listener().port;
  EXPECT_THAT(opening(fmt::format("ssh://127.0.0.1:{}", closed_port)), refuses("Connection refused"));
  replace_file(board_folder().parent_path() / "file", "");
  EXPECT_THAT(opening(ssh_device() + "/../file"), refuses("mkdir"));
}

// Answers one client's handshake.
std::string greet_client(const Listener& listener, std::span<const int32_t> answer) {
  SocketLink client(Descriptor(::accept4(listener.socket.number(), nullptr, nullptr, SOCK_CLOEXEC), "accept"));
  int32_t head[2] = {};
  receive_all(client, std::as_writable_bytes(std::span(head)), 1min);
  std::string greeting(head[0] == 0xFF271 ? head[1] : 0, '\0');
  receive_all(client, std::as_writable_bytes(std::span(greeting)), 1min);
  send_all(client, std::as_bytes(answer), 1min);
  return greeting;
}

TEST(Tcp, ShakesHandsAsTvmDoes) {
  const ScopedSetting key("INGOT_KEY", "secret");
  const Listener listener;
  const std::string name = fmt::format("tcp://127.0.0.1:{}", listener.port);
  const auto answering = [&](std::vector<int32_t> answer) {
    return std::async([&listener, answer] { return greet_client(listener, answer); });
  };
  auto server = answering({0xFF271, 4, 0});
  open_link(name);
  EXPECT_EQ(server.get(), "client:secret -ingot");
  server = answering({0xFF273});
  EXPECT_THAT(opening(name), refuses("refused the key", "INGOT_KEY"));
  server = answering({0x50545448});
  EXPECT_THAT(opening(name), refuses("is not `ingot serve`"));
  EXPECT_THAT(opening(name, {.timeout = 50ms}), refuses("did not answer for 50 ms"));
}

}  // namespace
}  // namespace ingot::test
