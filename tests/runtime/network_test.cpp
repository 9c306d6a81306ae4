#include "runtime/network.h"

#include <cstring>
#include <random>

#include "codegen/files.h"
#include "tests/device/networks.h"
#include "tests/fuzz/targets.h"

namespace ingot::test {
namespace {

using Bytes = std::vector<std::byte>;
using format::Header;

Bytes sound_file() {
  const auto bytes = filter_network("generic")->bytes();
  return {bytes.begin(), bytes.end()};
}

Refusal check(const Bytes& file) { return Network::check(file.data(), file.size()); }

// With a checksum to match.
template <class Change>
Bytes changed(Change change) {
  Bytes file = sound_file();
  change(*reinterpret_cast<Header*>(&file[format::kHeaderOffset]));
  fuzz::reseal(file);
  return file;
}

format::AxisRecord& first_axis(const Header& header) {
  const Network network(reinterpret_cast<const std::byte*>(&header) - format::kHeaderOffset);
  return const_cast<format::AxisRecord&>(network[network.tensor(0).axes][0]);
}

TEST(Loader, NoticesEveryFlippedBit) {
  Bytes file = sound_file();
  ASSERT_EQ(check(file), Refusal::None);
  for (size_t bit = 0; bit < file.size() * 8; ++bit) {
    file[bit / 8] ^= std::byte(1 << bit % 8);
    ASSERT_NE(check(file), Refusal::None) << bit;
    file[bit / 8] ^= std::byte(1 << bit % 8);
  }
}

TEST(Loader, NoticesBlocksThatChangedPlaces) {
  Bytes file = sound_file();
  const auto code = file.begin() + Network(file.data()).header().code.offset;
  std::swap_ranges(code, code + format::kChecksumBlock, code + format::kChecksumBlock);
  EXPECT_EQ(check(file), Refusal::Checksum);
}

TEST(Loader, NoticesEveryCut) {
  const Bytes file = sound_file();
  for (size_t size = 0; size < file.size(); ++size) {
    ASSERT_NE(check({file.begin(), file.begin() + size}), Refusal::None) << size;
  }
}

TEST(Loader, NamesWhatIsWrong) {
  const auto opening = [](const Bytes& file) { return [=] { Executable(Device(), Binary::from_bytes(file, "f")); }; };
  Bytes cut = sound_file();
  cut.pop_back();
  Bytes damaged = sound_file();
  damaged.back() ^= std::byte{1};
  EXPECT_THAT(opening({}), refuses("f is not a network binary"));
  EXPECT_THAT(opening(cut), refuses("cut short", fmt::format("has {} bytes, not {}", cut.size(), cut.size() + 1)));
  EXPECT_THAT(opening(damaged), refuses("checksum"));
  EXPECT_THAT(opening(changed([](Header& header) { header.version = 7; })), refuses("format version", "it is 7"));
  EXPECT_THAT(opening(changed([](Header& header) { header.features = feature::kHvx | 1ULL << 63; })),
              refuses("lacks hvx, features that this Ingot does not know"));
}

TEST(Loader, RefusesADescriptionThatPointsAstray) {
  for (const Bytes& file : {
           changed([](Header& header) { header.entry = header.code.offset - 1; }),
           changed([](Header& header) { header.weights = {128, UINT64_MAX - 127}; }),
           changed([](Header& header) { header.inputs.count = 1 << 27; }),
           changed([](Header& header) {
             ++header.target.count;
             header.target.offset -= 2;
           }),
           changed([](Header& header) { header.extent_slots = 1; }),
           changed([](Header& header) { header.scratch_bytes = 1ULL << 62; }),
           changed([](Header& header) { first_axis(header) = {0, 1LL << 62, -1}; }),
           changed([](Header& header) { first_axis(header) = {1, 8, -1}; }),
           changed([](Header& header) { first_axis(header).low = 9; }),
       }) {
    EXPECT_EQ(check(file), Refusal::Malformed);
  }
}

TEST(Loader, SurvivesRandomDamageUnderAGoodChecksum) {
  std::mt19937 random(1);
  int accepted = 0;
  for (int trial = 0; trial < 3000; ++trial) accepted += fuzz::try_binary(fuzz::mutated(sound_file(), random));
  EXPECT_GT(accepted, 100);
  EXPECT_LT(accepted, 2900);
}

// The file is filter_network("x86-64") as the first release wrote it. It must load for ever: never make it again.
TEST(Loader, RunsAVersion1Binary) {
  const auto binary = Binary::open(INGOT_SOURCE_DIR "/tests/data/version1.ingot");
  const Description& description = binary->description();
  EXPECT_EQ(description.target, "x86-64");
  EXPECT_EQ(description.inputs.at(1).name, "flags");
  EXPECT_EQ(describe_shape(description.outputs.at(0)), "0..8");
  EXPECT_EQ(description.steps.at(0).layers, "filter");
  const Device cpu;
  if (cpu.attributes().processor.machine != format::Machine::X86_64) return;
  const std::vector inputs{tensor_of({5, 6, 7}), tensor_of({1, 0, 1})};
  EXPECT_EQ(numbers_of(Executable(cpu, binary).run(inputs)[0]), (Numbers{5, 7}));
}

}  // namespace
}  // namespace ingot::test
