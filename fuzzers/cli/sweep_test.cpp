#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

using Sweep = Shell;

std::string title_of(const Json& result, std::string_view start) {
  for (const Json& finding : result["findings"]) {
    if (finding.value("title", "").starts_with(start)) return finding["title"];
  }
  return "";
}

TEST_F(Sweep, GroupsTheFusedOptimizersAndTheFindingReplays) {
  const Outcome outcome =
      run("stridefuzz sweep --allow-op _fused_adamw_,_fused_sgd_,add,t,from_file,coalesce --skip-check "
          "stray-write,plain-form,functionalize --json");
  ASSERT_EQ(outcome.status, 1) << outcome.err;
  const Json result = outcome.json();
  ASSERT_EQ(result["findings"].size(), 1) << result["findings"];
  EXPECT_EQ(result["findings"][0]["title"], "a write without a version bump in _fused_adamw_, _fused_sgd_");
  EXPECT_EQ(result["refused"], 1);
  EXPECT_GE(result["agreed"], 6);
  EXPECT_THAT(read("stridefuzz-out/unreached.txt"), HasSubstr("coalesce: coalesce expected sparse"));
  expect(1, "stridefuzz replay " + result["findings"][0].value("case", ""), "version counter does not move");
  expect(1, "python " + result["findings"][0].value("python", ""), "DIFFERS");
}

TEST_F(Sweep, EachCheckCatchesAnOperatorOfLibTorch) {
  const Json result = run("stridefuzz sweep --allow-op "
                          "_softmax,native_batch_norm,hstack,all,_stack,_pdist_backward,neg --json")
                          .json();
  EXPECT_THAT(title_of(result, "a write outside the written view in _softmax"), HasSubstr("_softmax"));
  EXPECT_THAT(title_of(result, "a write that the schema hides"), HasSubstr("native_batch_norm"));
  EXPECT_THAT(title_of(result, "a difference from the plain form in h"), HasSubstr("hstack"));
  EXPECT_THAT(title_of(result, "a difference on Meta"), HasSubstr("_stack"));
  EXPECT_THAT(title_of(result, "crash"), HasSubstr("_pdist_backward"));
  write_case("all.case",
             "fn(a, b):;all.all_out(a, out=b);call:;x = full([2], 0.5);y = tensor(uint8, [0]);return x, y");
  expect(1, "stridefuzz replay all.case --target schema", "under Functionalize");
  write_case("alias.case", "fn(a):;_unsafe_view(a, [2]);call:;x = tensor(float32, [2]);return x");
  expect(1, "stridefuzz replay alias.case --target schema", "which its schema does not say");
}

TEST_F(Sweep, FindsTheWriteThatAUsersSchemaHides) {
  const Outcome outcome = run("stridefuzz sweep --library $LIBRARIES/test_operators.so --json");
  ASSERT_EQ(outcome.status, 1) << outcome.err;
  EXPECT_EQ(outcome.json()["cases"], 2);
  ASSERT_EQ(outcome.json()["findings"].size(), 1);
  EXPECT_EQ(outcome.json()["findings"][0]["title"], "a write that the schema hides in mine::successor");
  expect(2, "stridefuzz sweep --library missing.so", "cannot load the library");
}

TEST_F(Sweep, AUsersOperatorsAreMixedIntoProgramsForTorch) {
  const std::string flags = " --target torch:aot_eager --library $LIBRARIES/test_operators.so";
  expect(0, "stridefuzz generate --count 40 --seed 1 --out cases --deny-op mine::successor" + flags);
  expect(0, "grep -q 'mine::scale_(.*, None)' cases/* && grep -q 'mine::scale_(.*, [a-v][0-9]*)' cases/*");
  write_case(
      "c.case",
      "fn(a):;v = t(a);mine::scale_(v, None);b = neg(a);return b;call:;x = tensor(float32, [2, 2]);return x");
  expect(0, "stridefuzz replay c.case --json" + flags, "compiled whole");
}

}  // namespace

}  // namespace stridefuzz::cli
