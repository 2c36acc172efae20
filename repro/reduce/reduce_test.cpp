#include "repro/reduce/reduce.h"

#include "oracle/signature/traits.h"
#include "oracle/targets/testing.h"

namespace stridefuzz::repro {
namespace {

using oracle::Kind;
using oracle::uses;
using testing::ElementsAre;

Case cluttered() {
  return parse_case(R"(stridefuzz case 1
dynamic

fn(a, b):
  c = mul.Tensor(a, b)
  v = unfold(a, 0, 2, 2)
  d = sum(c)
  sub_.Tensor(v, 3)
  e = cos(d)
  return c, e

call:
  pool = tensor(float64, [9])
  x = slice.Tensor(pool, 0, 0, 6)
  y = slice.Tensor(pool, 0, 3)
  return x, y

call:
  x = tensor(float64, [4])
  y = tensor(float64, [4])
  return x, y
)");
}

/// It fails each valid case for which `kind_of` has a kind.
Judge judge_by(const std::function<std::optional<Kind>(const Case&)>& kind_of) {
  return [kind_of](const Case& program) -> oracle::Verdict {
    if (!oracle::observe_reference(program).invalid.empty()) return {.status = oracle::Status::Invalid};
    const std::optional<Kind> kind = kind_of(program);
    return kind ? oracle::Verdict{.status = oracle::Status::Failed, .mismatches = {{*kind}}}
                : oracle::Verdict();
  };
}

Judge failing_with(const Traits& needed) {
  return judge_by([needed](const Case& program) {
    return std::ranges::includes(oracle::run_in_eager(program).traits, needed) ? std::optional(Kind::Values)
                                                                               : std::nullopt;
  });
}

Case reduced(const Judge& judge) {
  Reduction reduction({cluttered(), {Kind::Values}}, judge);
  reduction.run_all();
  return reduction.best().program;
}

TEST(Reduction, ASpareCallThatFailsBecomesAnOrdinaryOneWhateverItsInputsAreLike) {
  Case program = brief_case(
      "fn(a, b):;add_.Tensor(a, 1);call:;x = tensor(float32, [2]);y = tensor(float32, [2]);return x, y;"
      "call:;x = tensor(float32, [2], offset=1);y = alias(x);return x, y");
  program.calls[1].is_spare = true;
  Reduction reduction({program, {Kind::Values}}, judge_by([](const Case& candidate) {
                        const oracle::Run run = oracle::observe_reference(candidate).run;
                        const bool come_together = run.size() == 2 && run[1].inputs.size() == 2 &&
                                                   run[1].tensors[0].storage == run[1].tensors[1].storage;
                        return come_together ? std::optional(Kind::Values) : std::nullopt;
                      }));
  reduction.run_all();
  EXPECT_FALSE(reduction.best().program.calls.at(1).is_spare);
}

TEST(Reduction, AViewThatOnlyUsesItsArgumentLeavesNoTraitOfAView) {
  const Case program = brief_case("fn(a):;t(a);call:;x = tensor(float32, [2]);return x");
  Reduction reduction({program, {Kind::Values}}, judge_by([](const Case& candidate) {
                        const std::vector<Statement>& statements = candidate.fn.statements;
                        const bool uses_it = !statements.empty() && statements[0].op != "alias";
                        return uses_it ? std::optional(Kind::Values) : std::nullopt;
                      }));
  reduction.run_all();
  EXPECT_EQ(oracle::run_in_eager(reduction.best().program).traits, Traits{"a computation"});
}

TEST(Reduction, LeavesOnlyWhatTheFailureNeeds) {
  const Case small = reduced(failing_with({"write through unfold"}));
  EXPECT_EQ(small.fn.statements.size(), 2);
  EXPECT_EQ(small.fn.parameters, 1);
  EXPECT_EQ(small.calls.size(), 1);
  EXPECT_THAT(oracle::run_in_eager(small).traits,
              ElementsAre("a view", "a write", "unfold", "write through a view", "write through unfold"));
}

TEST(Reduction, TakesAwayTheConstructsAndSettingsThatTheFailureDoesNotNeed) {
  const Case program = parse_case(R"(stridefuzz case 2
dynamic auto
under inference_mode
option inplace_buffers=False

def update(p, q):
  v = unfold(p, 0, 2, 2)
  sub_.Tensor(v, 3)
  r = neg(q)
  return r

fn(a @buffer, b, n @number):
  c = mul.Tensor(b, n)
  d = invoke(update, a, c) @as="custom_op" @written="list" @graph_break
  return d

call:
  x = tensor(float32, [4])
  y = tensor(float32, [4])
  return x, y, 2
)");
  const auto reduced_to = [&](const Traits& needed) {
    const Judge judge = failing_with(needed);
    Reduction reduction({program, {Kind::Values}}, judge);
    reduction.run_all();
    return print_case(reduction.best().program);
  };
  EXPECT_THAT(reduced_to({"write through unfold"}), testing::StartsWith("stridefuzz case 2\n\nfn("));
  const std::string kept = reduced_to({"custom-op", "a write"});
  EXPECT_THAT(kept, HasSubstr("@as=\"custom_op\""));
  for (const char* gone :
       {"dynamic", "under", "option", "@buffer", "@number", "@written", "@graph_break", "neg("})
    EXPECT_THAT(kept, testing::Not(HasSubstr(gone)));
}

TEST(Reduction, KeepsTheAliasingAndTheCallsThatItNeeds) {
  const Traits traits =
      oracle::run_in_eager(reduced(failing_with({"aliased-inputs", "repeated-calls", "a write"}))).traits;
  EXPECT_THAT(traits, ElementsAre("a write", "aliased-inputs", "inputs come apart", "one input becomes two",
                                  "repeated-calls"));
}

TEST(Reduction, AWrongValueNeverTurnsIntoACrash) {
  const Case small = reduced(
      judge_by([](const Case& program) { return uses(program, "cos") ? Kind::Values : Kind::Crash; }));
  ASSERT_EQ(small.fn.statements.size(), 1);
  EXPECT_EQ(small.fn.statements[0].op, "cos");
}

TEST(Reduction, NoCandidateIsCheckedTwice) {
  std::multiset<std::string> checked;
  reduced([&, judge = failing_with({"unfold"})](const Case& program) {
    EXPECT_FALSE(checked.contains(print_case(program)));
    checked.insert(print_case(program));
    return judge(program);
  });
  EXPECT_GT(checked.size(), 5);
}

TEST(Reduction, StopsWhenToldAndKeepsItsProgress) {
  Reduction reduction({cluttered(), {Kind::Values}}, failing_with({"unfold"}),
                      [](const Failure& best) { return best.program.calls.size() == 1; });
  reduction.run_all();
  EXPECT_EQ(reduction.best().program.calls.size(), 1);
  EXPECT_EQ(reduction.best().program.fn.statements.size(), 5);
}

TEST(Reduction, RespellsOnlyTheStatementsThatStillFailSo) {
  Reduction reduction({cluttered(), {Kind::Values}}, judge_by([](const Case& program) {
                        const bool is_aten = program.fn.statements[1].spelling == Spelling::Aten;
                        return is_aten ? std::optional(Kind::Values) : std::nullopt;
                      }));
  reduction.respell(Spelling::Python);
  const std::vector<Statement>& statements = reduction.best().program.fn.statements;
  EXPECT_EQ(statements[1].spelling, Spelling::Aten);
  EXPECT_EQ(std::ranges::count(statements, Spelling::Python, &Statement::spelling), 4);
}

TEST(Reduction, EachSmallerCaseIsValidAndSimpler) {
  const std::vector<Case> cases = smaller_cases(cluttered());
  EXPECT_GT(cases.size(), 5);
  for (const Case& program : cases) {
    const oracle::Reference reference = oracle::observe_reference(program);
    EXPECT_EQ(reference.invalid, "");
    EXPECT_LT(complexity_of(program, reference),
              complexity_of(cluttered(), oracle::observe_reference(cluttered())));
  }
}

}  // namespace
}  // namespace stridefuzz::repro
