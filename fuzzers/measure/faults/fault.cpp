#include "fuzzers/measure/faults/fault.h"

#include <algorithm>

#include "oracle/targets/engine_target.h"
#include "oracle/targets/registry.h"
#include "repro/translate/load.h"
#include "support/process.h"

namespace stridefuzz::fuzzers::faults {

using namespace engine;

namespace {

class FaultyEngine : public oracle::Target {
 public:
  explicit FaultyEngine(const Fault& fault)
      : misread_(fault.misread), engine_(oracle::make_engine_target({}, fault.engine)) {}

  oracle::Verdict judge(const Case& program, const oracle::Reference& reference) override {
    Case& misread = latest_ = program;
    // Kept state is built by running the earlier calls in eager, which must not misread them too.
    if (misread_ != nullptr && !reference.features.has(oracle::Feature::KeptState))
      std::ranges::for_each(misread.fn.statements, misread_);
    return engine_->judge(misread, reference);
  }

  bool is_compiled_for(const Block& call) override { return engine_->is_compiled_for(call); }
  oracle::Verdict judge_spare_call(const Case& alone, const oracle::Reference& reference) override {
    return engine_->judge_spare_call(alone, reference);
  }

 private:
  void (*misread_)(Statement&);
  Case latest_;
  std::unique_ptr<oracle::Target> engine_;
};

}  // namespace

std::vector<std::pair<std::string, std::vector<Fault>>> all_faults() {
  return {{"analysis", analysis_faults()}, {"functionalization", functionalization_faults()},
          {"guards", guard_faults()},      {"autograd", autograd_faults()},
          {"passes", pass_faults()},       {"codegen", codegen_faults()},
          {"runtime", runtime_faults()}};
}

Hunt hunt(const Fault& fault, CampaignOptions budget) {
  const TemporaryFolder folder;
  budget.out = folder.path();
  budget.most_findings = 1;
  budget.target.name = "planted";
  oracle::add_target({{budget.target.name}, "", [fault](const oracle::TargetOptions& options) {
                        oracle::Description target = oracle::describe(options.named("engine"));
                        target.start = [fault] { return std::make_unique<FaultyEngine>(fault); };
                        target.locate = oracle::Description().locate;
                        return target;
                      }});
  const double start = cpu_seconds();
  const repro::Summary summary = run_campaign(budget);
  Hunt result{.cases = summary.cases(), .seconds = cpu_seconds() - start};
  for (const repro::Finding& finding : summary.findings_that_are(repro::Finding::Status::New)) {
    result.finding = finding;
    result.reduced = read_file(finding.case_file);
    result.is_the_fault = check_case(*oracle::make_target({}), repro::read_case(finding.case_file)).agreed();
  }
  return result;
}

Options in_analysis(const std::function<void(Analysis&)>& fault) { return {.on_analysis = fault}; }

Options in_each_output(const std::function<void(Analysis&, TensorState&, OutputKind)>& fault) {
  return in_analysis([fault](Analysis& analysis) {
    for (std::size_t i = 0; i < analysis.outputs.size(); ++i)
      fault(analysis, analysis.tracer[analysis.outputs[i]], analysis.output_kinds[i]);
  });
}

Options after_pass(const std::string& name, const std::function<void(Module&)>& fault) {
  Options options;
  const auto pass = std::ranges::find(options.pipeline, name, &Pass::name);
  options.pipeline.insert(pass + 1, {"planted", fault, pass->leaves, pass->leaves});
  return options;
}

}  // namespace stridefuzz::fuzzers::faults
