#include <gtest/gtest.h>

#include "corpus/format/testing.h"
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

TEST(SpareCalls, ShowAMissingGuardThatTheCaseItselfDoesNot) {
  if (!has_libfuzzer()) GTEST_SKIP() << "only its loop runs the engine in the generator's process";
  const Fault unguarded{"unguarded", {.on_compilation = [](engine::Compilation& compiled) {
                          const_cast<std::vector<engine::Condition>&>(compiled.shapes.guards()).clear();
                        }}};
  const Case apart = brief_case(
      "dynamic;fn(a, b):;c = mul.Tensor(b, 2);copy_(a, c);call:;"
      "x = tensor(float32, [8]);y = slice.Tensor(x, 0, 1, 4);z = slice.Tensor(x, 0, 4, 7);return y, z");
  const Hunt result = hunt(unguarded, {.runs = 1, .seed = 1, .seeds = {apart}});
  ASSERT_TRUE(result.finding);
  EXPECT_TRUE(result.is_the_fault) << result.reduced;
  EXPECT_EQ(parse_case(result.reduced).calls.size(), 2) << result.reduced;
}

}  // namespace

}  // namespace stridefuzz::fuzzers::faults
