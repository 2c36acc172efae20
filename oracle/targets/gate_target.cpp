#include "oracle/targets/gate_target.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "engine/passes/plugin.h"
#include "oracle/targets/engine_target.h"
#include "oracle/targets/torch_target.h"
#include "support/errors.h"
#include "support/shared_library.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

class Gate : public Target {
 public:
  explicit Gate(const TargetOptions& options) : hunting_(options.hunting) {}

  std::optional<Verdict> excuse(const Case& program, const Reference& reference) override {
    return hunting_ ? std::nullopt : unless_right_before(program, reference);
  }

  /// A hunt saves half its time by asking the baseline only about the cases that fail.
  Verdict judge(const Case& program, const Reference& reference) override {
    Verdict verdict = with_change(program, reference);
    if (verdict.pass_fired()) {
      for (const Statement& statement : program.fn.statements)
        verdict.feedback.push_back(stable_hash(statement.name()) >> 16);
    }
    return hunting_ && verdict.failed() ? unless_right_before(program, reference).value_or(verdict) : verdict;
  }

 protected:
  virtual Verdict with_change(const Case& program, const Reference& reference) = 0;
  virtual Verdict without_change(const Case& program, const Reference& reference) = 0;

  const bool hunting_;

 private:
  std::optional<Verdict> unless_right_before(const Case& program, const Reference& reference) {
    const Verdict before = without_change(program, reference);
    if (before.status == Status::Agreed) return std::nullopt;
    return before.failed() ? Verdict{.status = Status::Refused, .reason = "it fails without the change too"}
                           : before;
  }
};

class BuildGate : public Gate {
 public:
  BuildGate(const TargetOptions& options, const TargetOptions& baseline)
      : Gate(options), changed_(options), baseline_(baseline) {}

  About about() const override { return changed_.about(); }

 private:
  Verdict with_change(const Case& program, const Reference& reference) override {
    return changed_.judge(program, reference);
  }
  Verdict without_change(const Case& program, const Reference& reference) override {
    return baseline_.judge(program, reference);
  }

  TorchTarget changed_;
  TorchTarget baseline_;
};

class FxPassGate : public Gate {
 public:
  explicit FxPassGate(const TargetOptions& options) : Gate(options), torch_(options) {}

  About about() const override { return torch_.about(); }

 private:
  Verdict with_change(const Case& program, const Reference& reference) override {
    return judge_with(true, program, reference);
  }
  Verdict without_change(const Case& program, const Reference& reference) override {
    return judge_with(false, program, reference);
  }

  Verdict judge_with(bool pass, const Case& program, const Reference& reference) {
    torch_.runs_pass = pass;
    return torch_.judge(program, reference);
  }

  TorchTarget torch_;
};

class EnginePassGate : public Gate {
 public:
  explicit EnginePassGate(const TargetOptions& options) : Gate(options) {
    engine::Options changed = engine_options(options);
    const bool is_plugin = options.pass.ends_with(".so") || contains(options.pass, "/");
    const auto pass =
        is_plugin ? insert_plugin(changed.pipeline, options.pass) : find_pass(changed.pipeline, options.pass);
    // Nothing compiles without a required pass, so there every failure counts.
    if (!pass->required) {
      engine::Options baseline = changed;
      baseline.pipeline.erase(baseline.pipeline.begin() + (pass - changed.pipeline.begin()));
      baseline_ = make_engine_target(options, std::move(baseline));
    }
    pass->run = [this, inner = *pass](engine::Module& module) { watch(inner, module); };
    changed_ = make_engine_target(options, std::move(changed));
  }

  About about() const override { return changed_->about(); }
  void prepare(std::span<const Case> batch) override { changed_->prepare(batch); }

 private:
  static engine::Pipeline::iterator find_pass(engine::Pipeline& pipeline, const std::string& name) {
    const auto found = std::ranges::find(pipeline, name, &engine::Pass::name);
    if (found != pipeline.end()) return found;
    std::vector<std::string> names;
    for (const engine::Pass& pass : pipeline) names.push_back(pass.name);
    throw InputError(
        "the engine has no pass '{}'; the nearest is '{}'. They are {}, and yours is a PLUGIN.so or "
        "FILE.py:NAME",
        name, nearest(name, names), fmt::join(names, ", "));
  }

  engine::Pipeline::iterator insert_plugin(engine::Pipeline& pipeline, const std::string& path) {
    const engine::Plugin* plugin = nullptr;
    try {
      plugin =
          library_.emplace(std::filesystem::absolute(path)).find<const engine::Plugin>("stridefuzz_plugin");
    } catch (const EnvironmentError& error) {
      throw InputError("{} is no pass that STRIDEFUZZ_PASS made: {}", path, error.what());
    }
    if (plugin->interface != engine::kPluginInterface)
      throw InputError("{} was built against the headers of another release; build it again", path);
    if (library_->has("stridefuzz_plugin_counters"))
      counters_ = {library_->find<unsigned char>("stridefuzz_plugin_counters"), engine::kPluginCounters};
    const auto before = find_pass(pipeline, plugin->after);
    return pipeline.insert(before + 1,
                           {std::filesystem::path(path).stem(), plugin->run, before->leaves, before->leaves});
  }

  /// Notes whether the pass changes anything. Outside a hunt, it also keeps the graphs of the first change.
  void watch(const engine::Pass& pass, engine::Module& module) {
    if (fired_ || fn_ == nullptr) return pass.run(module);
    const engine::Module before = module;
    if (!hunting_) {
      graphs_ = "Before the pass:\n" + engine::print_module(before, *fn_);
      fmt::print(stderr, "{}", graphs_);  // All that a crash leaves.
    }
    pass.run(module);
    module.form = pass.leaves;
    fired_ = !engine::identical(before, module);
    if (fired_ && !hunting_) graphs_ += "After the pass:\n" + engine::print_module(module, *fn_);
  }

  Verdict with_change(const Case& program, const Reference& reference) override {
    fired_ = false;
    fn_ = &program.fn;
    std::ranges::fill(counters_, 0);
    Verdict verdict = changed_->judge(program, reference);
    fn_ = nullptr;
    if (fired_) verdict.notes.emplace_back(kPassFired);
    for (std::size_t i = 0; i < counters_.size(); ++i) {
      if (counters_[i] != 0) verdict.feedback.push_back(i * 4 + 1);
    }
    if (verdict.failed()) verdict.mismatches.front().graphs = graphs_;
    return verdict;
  }

  Verdict without_change(const Case& program, const Reference& reference) override {
    return baseline_ ? baseline_->judge(program, reference) : Verdict();
  }

  std::optional<SharedLibrary> library_;
  std::span<unsigned char> counters_;
  std::unique_ptr<Target> changed_;
  std::unique_ptr<Target> baseline_;
  const Block* fn_ = nullptr;
  bool fired_ = false;
  std::string graphs_;
};

}  // namespace

std::unique_ptr<Target> make_gate_target(const TargetOptions& options) {
  if (!options.baseline_python.empty()) {
    if (!options.pass.empty()) throw InputError("a gate has either --pass or --baseline-python");
    if (!options.is_torch())
      throw InputError("--baseline-python compares two builds of PyTorch, and needs --target torch:BACKEND");
    TargetOptions baseline = options;
    baseline.python = options.baseline_python;
    return std::make_unique<BuildGate>(options, baseline);
  }
  if (options.has_fx_pass()) {
    if (options.name != "torch:aot_eager" && options.name != "torch:inductor")
      throw InputError("an FX pass runs on torch:aot_eager or torch:inductor, not on {}", options.name);
    return std::make_unique<FxPassGate>(options);
  }
  if (options.pass.ends_with(".py")) throw InputError("name the function too: --pass {}:NAME", options.pass);
  if (!options.is_engine())
    throw InputError("an engine pass runs on an engine target, not on {}", options.name);
  return std::make_unique<EnginePassGate>(options);
}

}  // namespace stridefuzz::oracle
