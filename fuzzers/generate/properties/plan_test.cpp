#include "fuzzers/generate/plan.h"

#include "corpus/format/parse.h"
#include "fuzzers/generate/near_misses.h"
#include "fuzzers/generate/plain_calls.h"
#include "fuzzers/generate/properties/cases.h"
#include "fuzzers/generate/special_values.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

Case one_call_of(std::string_view statement) {
  return parse_case(
      fmt::format("stridefuzz case 2\nfn(a):\n  b = {}\n  return b\n"
                  "call:\n  x = tensor(float32, [4, 8], start=1)\n  return x\n",
                  statement));
}

TEST(Plan, ALaterHuntBeginsWithPairsThatNoEarlierOneHasCovered) {
  const Policy policy({.name = "torch:aot_eager"}, {.harvested = 0});
  Covered covered;
  for (int hunt = 0; hunt < 2; ++hunt) {
    Random random(1);
    Plan plan(policy, covered);
    for (int i = 0; i < 60; ++i) {
      for (const std::uint64_t item : plan.next(random).value_or(PlannedCase()).covers)
        EXPECT_TRUE(covered.insert(item).second);
    }
  }
  const auto [done, all] = Plan(policy, {}).progress(covered).at("pairs of ingredients");
  EXPECT_EQ(done, covered.size());
  EXPECT_GT(done, 50);
  EXPECT_GT(all, done);
}

TEST(Plan, NearlyEveryPlannedCaseIsValidAndCanBeStored) {
  const Policy policy({.name = "torch:inductor"}, {.harvested = 0});
  Random random(2);
  Plan plan(policy, {});
  int planned = 0;
  int valid = 0;
  while (planned < 150) {
    const std::optional<PlannedCase> next = plan.next(random);
    if (!next) continue;
    ++planned;
    ASSERT_EQ(print_case(parse_case(print_case(next->program))), print_case(next->program));
    valid += oracle::observe_reference(next->program).invalid.empty() ? 1 : 0;
  }
  EXPECT_GE(valid, 140);
}

TEST(SpecialValues, EachKindComesInASpareCallOfTheSameLayout) {
  std::string all;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed);
    Case program = one_call_of("amax(a, [1])");
    add_special_calls(random, program, 5);
    ASSERT_GT(program.calls.size(), 1);
    for (const oracle::Observation& call : oracle::observe_reference(program).run)
      EXPECT_EQ(call.tensors.at(0).sizes, (std::vector<std::int64_t>{4, 8}));
    all += print_case(program);
  }
  for (const char* value : {"nan", "-inf", "-0.0", "e+3", "e-"}) EXPECT_TRUE(contains(all, value)) << value;
}

TEST(NearMisses, TryThePreferredConstantsAndWhatWasLeftOut) {
  Case program = one_call_of("slice.Tensor(a, 1, 0, 3)");
  const Statement original = program.fn.statements[0];
  const std::vector<double> preferred{77};
  std::string all;
  for (const Statement& other : with_other_arguments(original, preferred)) {
    EXPECT_NE(other, original);
    program.fn.statements[0] = other;
    all += print_case(program);
  }
  EXPECT_TRUE(contains(all, "(a, 1, 0, 77)")) << all;
  EXPECT_TRUE(contains(all, "(a, 1, 0, 2)")) << all;
  EXPECT_TRUE(contains(all, "step=")) << all;
}

TEST(Packing, GivesTheResultsOfEachPart) {
  const std::vector<Case> parts{one_call_of("neg(a)"), one_call_of("sum(a)")};
  const oracle::Observation whole = oracle::observe_reference(packed(parts)).run.at(0);
  for (std::size_t i = 0; i < parts.size(); ++i)
    EXPECT_EQ(whole.tensors.at(2 + i).values.bytes,
              oracle::observe_reference(parts[i]).run.at(0).tensors.at(1).values.bytes);
}

}  // namespace
}  // namespace stridefuzz::fuzzers
