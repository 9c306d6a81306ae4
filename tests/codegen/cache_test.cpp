#include "codegen/cache.h"

#include <gtest/gtest.h>

#include <thread>

#include "codegen/work_folder.h"
#include "graph/error.h"
#include "tests/scoped_setting.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

class Cache : public testing::Test {
 protected:
  static Blob content_of(int id, size_t bytes) { return Blob::holding(std::vector(bytes, static_cast<std::byte>(id))); }

  // Whether the entry had to be made.
  static bool misses(int id, size_t bytes = 100) {
    bool made = false;
    const Blob entry = cached(Key().add(id), [&] {
      made = true;
      return content_of(id, bytes);
    });
    EXPECT_TRUE(entry.text() == content_of(id, bytes).text());
    return made;
  }

  std::vector<fs::path> files() const { return {fs::directory_iterator(folder_ / "cache"), {}}; }

  WorkFolder folder_;
  ScopedSetting place_{"INGOT_CACHE_DIR", folder_ / "cache"};
  ScopedSetting capacity_{"INGOT_CACHE_MB", "1"};
};

TEST(Key, TellsFieldsApart) {
  EXPECT_NE(Key().add("ab").add("c").text(), Key().add("a").add("bc").text());
  EXPECT_NE(Key().add("a").add("b").text(), Key().add("b").add("a").text());
  EXPECT_EQ(Key().add("a").add(1).text(), Key().add("a").add(1).text());
}

TEST_F(Cache, MakesAnEntryOnce) {
  EXPECT_TRUE(misses(1));
  EXPECT_FALSE(misses(1));
  EXPECT_TRUE(misses(2));
}

TEST_F(Cache, MakesADamagedEntryAgain) {
  for (const size_t length : {0, 50, 108}) {
    misses(1);
    replace_file(files().at(0), std::string(length, '\1'));
    EXPECT_TRUE(misses(1));
    EXPECT_FALSE(misses(1));
  }
}

TEST_F(Cache, EvictsTheLeastRecentlyUsedAndNoForeignFile) {
  constexpr size_t kBytes = 400'000;
  misses(1, kBytes);
  misses(2, kBytes);
  replace_file(folder_ / "cache/notes.txt", "mine");
  EXPECT_FALSE(misses(1, kBytes));
  misses(3, kBytes);
  EXPECT_EQ(files().size(), 3);
  EXPECT_FALSE(misses(1, kBytes));
  EXPECT_TRUE(misses(2, kBytes));
  EXPECT_TRUE(fs::exists(folder_ / "cache/notes.txt"));
}

TEST_F(Cache, PassesOnWhatItCannotHold) {
  EXPECT_TRUE(misses(1, 2 << 20));
  EXPECT_TRUE(misses(1, 2 << 20));
  replace_file(folder_ / "file", "not a folder");
  const ScopedSetting unwritable("INGOT_CACHE_DIR", folder_ / "file/cache");
  EXPECT_TRUE(misses(2));
}

TEST_F(Cache, KeepsNothingOfAFailure) {
  EXPECT_THROW(cached(Key().add(1), []() -> Blob { fail("refused"); }), Error);
  EXPECT_TRUE(misses(1));
}

TEST_F(Cache, ServesWritersThatRaceAndEvict) {
  std::vector<std::jthread> writers(4);
  for (std::jthread& writer : writers) {
    writer = std::jthread([] {
      for (int round = 0; round < 40; ++round) misses(round % 5, 300'000);
    });
  }
  writers.clear();
  for (const fs::path& file : files()) EXPECT_EQ(file.extension(), ".ingot-cache");
}

}  // namespace
}  // namespace ingot
