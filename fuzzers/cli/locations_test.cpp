// Where triage says that a Python program goes wrong, and the script that it writes for one.

#include "fuzzers/cli/testing.h"
#include "support/text.h"

namespace stridefuzz::cli {
namespace {

class Locations : public Shell {
 protected:
  /// The finding whose first place is that function.
  static Json finding_at(const Json& findings, const std::string& file, const std::string& function) {
    for (const Json& finding : findings) {
      const Json& places = finding["location"];
      if (!places.empty() && places[0]["file"] == file && contains(places[0].value("function", ""), function))
        return finding;
    }
    ADD_FAILURE() << "nothing is in " << file << ", " << function << ": " << findings.dump(2);
    return Json::object();
  }
};

TEST_F(Locations, PublicBugsGetTheirFunctionsAndScriptsThatNeedOnlyTorch) {
  if (!contains(run("stridefuzz --version").out, "PyTorch 2.14.1"))
    GTEST_SKIP() << "these are bugs of PyTorch 2.14.1";
  const Outcome outcome =
      run("stridefuzz triage $ROOT/fuzzers/cli/testdata/locations/*.py --target torch:inductor --json");
  ASSERT_EQ(outcome.status, 1) << outcome.err;
  const Json findings = outcome.json()["findings"];
  EXPECT_EQ(finding_at(findings, "torch/fx/passes/_tensorify_python_scalars.py", "_sympy_interp")["kind"],
            "error");
  EXPECT_EQ(
      finding_at(findings, "torch/_inductor/fx_passes/decompose_mem_bound_mm.py", "decompose_addmm")["stage"],
      "Inductor (decompose_addmm)");
  EXPECT_EQ(finding_at(findings, "torch/_dynamo/guards.py", "GuardBuilder")["stage"], "the guards");
  EXPECT_EQ(finding_at(findings, "torch/_decomp/decompositions.py", "upsample_nearest")["location"].size(),
            1);
  // A script is kept only if it has shown the failure.
  EXPECT_EQ(run("grep -L 'needs stridefuzz' stridefuzz-out/findings/*/repro.py | wc -l").out, "4\n");
}

TEST_F(Locations, AScriptSeesStateAndExitsWithZeroOnceTheBugIsGone) {
  write("backend.py", R"(import os
def compile(graph, inputs):
    wrong = lambda *args: [result + 1 for result in graph(*args)]
    return graph if "MENDED" in os.environ else wrong
)");
  write("p.py", R"(from __future__ import annotations
import torch
kept = {}
def fn(x: Undefined):
    kept["{it}\""] = -x
def calls():
    return [(torch.ones(1),)]
)");
  expect(1, "stridefuzz triage p.py --target torch:backend.py:compile --out o", "reduced.py");
  expect(1, "grep 'needs stridefuzz' o/findings/*/repro.py");
  expect(0, "MENDED=1 python o/findings/*/repro.py");
  expect(0, "cat o/findings/*/report.md", "kept['{it}\"']  DIFFERS");
}

}  // namespace
}  // namespace stridefuzz::cli
