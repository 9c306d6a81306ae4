#include "codegen/schedule/memory_plan.h"

#include <gtest/gtest.h>

#include <random>

namespace ingot {
namespace {

TEST(MemoryPlan, ReusesWhatHasDied) {
  std::vector<ProgramBuffer> blocks{{0, 100, 0, 1}, {0, 60, 1, 2}, {0, 100, 2, 3}};
  EXPECT_EQ(plan_memory(blocks, 16), 172);
}

TEST(MemoryPlan, TheCheckSeesOverlaps) {
  EXPECT_FALSE(is_free_of_overlaps({{0, 10, 0, 1}, {9, 10, 1, 2}}));
  EXPECT_FALSE(is_free_of_overlaps({{4, 2, 0, 5}, {0, 10, 3, 3}}));
  EXPECT_TRUE(is_free_of_overlaps({{0, 10, 0, 1}, {10, 10, 1, 2}, {5, 5, 2, 3}}));
}

TEST(MemoryPlan, RandomLifetimesNeverOverlap) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<ProgramBuffer> blocks(60);
    for (ProgramBuffer& block : blocks) {
      const int first = static_cast<int>(random() % 150);
      block = {0, static_cast<int64_t>(random() % 1000), first, first + static_cast<int>(random() % 70)};
    }
    plan_memory(blocks, 64);
    ASSERT_TRUE(is_free_of_overlaps(blocks));
  }
}

}  // namespace
}  // namespace ingot
