#include <gtest/gtest.h>

#include "fuzzers/measure/faults/fault.h"

namespace stridefuzz::fuzzers::faults {
namespace {

std::vector<Fault> every_fault() {
  std::vector<Fault> all;
  for (const auto& [part, faults] : all_faults()) all.insert(all.end(), faults.begin(), faults.end());
  return all;
}

class Planted : public testing::TestWithParam<Fault> {};

TEST_P(Planted, IsFoundAndReduced) {
  const Hunt result = hunt(GetParam(), {.runs = 100'000, .seed = 1});
  ASSERT_TRUE(result.finding);
  EXPECT_LE(result.finding->statements, 5) << result.reduced;
  EXPECT_TRUE(result.is_the_fault) << result.reduced;
}

INSTANTIATE_TEST_SUITE_P(Engine, Planted, testing::ValuesIn(every_fault()),
                         [](const testing::TestParamInfo<Fault>& info) { return info.param.name; });

}  // namespace

}  // namespace stridefuzz::fuzzers::faults
