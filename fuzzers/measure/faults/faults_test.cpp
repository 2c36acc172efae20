#include <gmock/gmock.h>

#include "corpus/format/testing.h"
#include "engine/prove/prover.h"
#include "fuzzers/measure/faults/fault.h"
#include "oracle/runner/supervised.h"
#include "oracle/targets/engine_target.h"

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

/// The claims about the planted pass in one case, or with "" about the kernels.
std::vector<oracle::Claim> claims_about(const Fault& fault, const Case& program, const std::string& pass) {
  std::vector<oracle::Claim> claims =
      oracle::prove_compilations(program, fault.engine, "planted", {.of_kernels = pass.empty()}).claims;
  std::erase_if(claims, [&](const oracle::Claim& claim) { return claim.pass != pass; });
  return claims;
}

bool is_refuted(const Fault& fault, const oracle::Claim& claim) {
  return std::ranges::any_of(claim.witnesses, [&](const std::string& witness) {
    const std::variant<Json, oracle::Death> outcome = oracle::run_once({}, [&]() -> Json {
      return check_case(*oracle::make_engine_target({}, fault.engine), parse_case(witness)).failed();
    });
    return std::holds_alternative<oracle::Death>(outcome) || std::get<Json>(outcome) == true;
  });
}

TEST(Proofs, RefuteEachFaultOfAPassOnItsWitness) {
  if (!engine::has_solver()) GTEST_SKIP() << "this build has no Z3";
  int refuted = 0;
  for (const Fault& fault : every_fault()) {
    // The verifier stops a pass that loses provenance, and there is then nothing to prove.
    if (std::ranges::count(fault.engine.pipeline, "planted", &engine::Pass::name) == 0 ||
        fault.name == "APassLosesProvenance")
      continue;
    const Hunt found = hunt(fault, {.runs = 100'000, .seed = 1});
    const std::vector<oracle::Claim> claims = claims_about(fault, parse_case(found.reduced), "planted");
    const auto is_open_and_refuted = [&](const oracle::Claim& claim) {
      return claim.answer != oracle::Claim::Answer::Proved && is_refuted(fault, claim);
    };
    EXPECT_TRUE(std::ranges::any_of(claims, is_open_and_refuted)) << fault.name << "\n" << found.reduced;
    ++refuted;
  }
  EXPECT_EQ(refuted, 6);
}

TEST(Proofs, FindAKernelThatOverrunsRacesOrOverflows) {
  if (!engine::has_solver()) GTEST_SKIP() << "this build has no Z3";
  using engine::Instruction;
  const Case program = brief_case("dynamic;fn(a):;add_.Tensor(a, 1);call:;x = tensor(float32, [3]);return x");
  const auto detail_with = [&](const std::function<void(Instruction&)>& change) {
    const Fault fault{"", {.on_compilation = [&](engine::Compilation& compiled) {
                        std::ranges::for_each(compiled.forward.steps.at(0).launch.kernel.code, change);
                      }}};
    const oracle::Claim claim = claims_about(fault, program, "").at(0);
    return fmt::format("{}: {}", claim.answer, claim.detail);
  };
  const auto replacing = [](auto Instruction::* field, auto right, auto wrong) {
    return [=](Instruction& step) { step.*field = step.*field == right ? wrong : step.*field; };
  };
  using testing::HasSubstr;
  using Op = Instruction::Op;
  EXPECT_EQ(detail_with([](Instruction&) {}), "proved: ");
  EXPECT_THAT(detail_with(replacing(&Instruction::math, engine::Math::Less, engine::Math::LessEqual)),
              HasSubstr("outside buffer0"));
  EXPECT_THAT(detail_with(replacing(&Instruction::op, Op::BlockIndex, Op::Constant)),
              HasSubstr("two threads race on buffer0 where a has sizes [257]"));
  EXPECT_THAT(
      detail_with([](Instruction& step) {
        if (step.op == Op::BlockSize) step = {.op = Op::Constant, .dtype = step.dtype, .constant = {1 << 12}};
      }),
      testing::AllOf(HasSubstr("refuted: an index overflows 32 bits"), HasSubstr("too large to run")));
}

TEST(SpareCalls, ShowAMissingGuardThatTheCaseItselfDoesNot) {
  if (!has_libfuzzer()) GTEST_SKIP() << "only its loop runs the engine in the generator's process";
  const Fault unguarded{"unguarded", {.on_compilation = [](engine::Compilation& compiled) {
                          const_cast<std::vector<engine::Condition>&>(compiled.shapes.guards()).clear();
                        }}};
  const Case apart = brief_case(
      "dynamic;fn(a, b):;c = mul.Tensor(b, 2);copy_(a, c);call:;"
      "x = tensor(float32, [8]);y = slice.Tensor(x, 0, 1, 4);z = slice.Tensor(x, 0, 4, 7);return y, z");
  // Each gets only a few, which its text chooses.
  std::vector<Case> seeds(30, apart);
  for (std::size_t i = 0; i < seeds.size(); ++i) seeds[i].notes.lines = {std::to_string(i)};
  const Hunt result = hunt(unguarded, {.runs = seeds.size(), .seed = 1, .seeds = seeds});
  ASSERT_TRUE(result.finding);
  EXPECT_TRUE(result.is_the_fault) << result.reduced;
  EXPECT_EQ(parse_case(result.reduced).calls.size(), 2) << result.reduced;
}

}  // namespace

}  // namespace stridefuzz::fuzzers::faults
