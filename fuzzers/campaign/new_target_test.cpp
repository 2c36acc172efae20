// All that it takes to add a target: this file, and one row.

#include "fuzzers/campaign/testing.h"
#include "oracle/observe/observe.h"
#include "support/process.h"

namespace stridefuzz::fuzzers {
namespace {

using namespace oracle;

/// A compiler with one rewrite, which is wrong: it takes `flip` for a copy.
class Toy : public Target {
 public:
  Verdict judge(const Case& program, const Reference& reference) override {
    Block fn = program.fn;
    for (Statement& statement : fn.statements) {
      if (statement.op != "flip") continue;
      statement.op = "clone";
      statement.arguments.resize(1);
    }
    const Run run =
        observe(program, [&](const Tensors& arguments) { return Frame(arguments).run(fn); }, reference);
    return compare(reference.run, run, {.promised = {"values"}}, &program.fn);
  }
};

Description describe_toy(const TargetOptions& /*options*/) {
  const auto define_compiled = [](const Case&, const Reference&) {
    return R"(class Toy(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        return args[0].clone() if "flip" in str(func) else func(*args, **(kwargs or {}))

def compiled(*args):
    with Toy():
        return fn(*args)
)";
  };
  return {
      .start = [] { return std::make_unique<Toy>(); },
      .profile = {.takes_operator = [](std::string_view op) { return op == "flip" || op == "add.Tensor"; },
                  .gradients = 0},
      .locate = [](const Experiments&) { return Blame{"the toy's rewrite"}; },
      .repro = {.define_compiled = define_compiled}};
}

TEST(ANewTarget, GetsOnlyWhatItTakesAndAFindingWithItsOwnBlameAndRepro) {
  add_target({{"toy"}, "", describe_toy});
  TestCampaign campaign;
  campaign.options.target.name = "toy";
  campaign.options.runs = 100;
  const std::vector<repro::Finding> findings = campaign.run();

  EXPECT_FALSE(campaign.summary.features.contains("gradients"));
  EXPECT_FALSE(campaign.summary.operators.contains("mul"));
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].title, "[toy] wrong values from flip");
  EXPECT_EQ(findings[0].stage, "the toy's rewrite");
  const ScriptResult repro = run_python_script(campaign.options.target, findings[0].python_file);
  EXPECT_EQ(repro.status, 1) << repro.output;
  EXPECT_THAT(repro.output, HasSubstr("output 0 DIFFERS"));
}

}  // namespace
}  // namespace stridefuzz::fuzzers
