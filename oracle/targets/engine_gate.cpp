#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "engine/passes/plugin.h"
#include "oracle/targets/engine_target.h"
#include "oracle/targets/gate.h"
#include "support/errors.h"
#include "support/shared_library.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

/// The engine's options with the pass in them. A plugin stays loaded while this lasts.
class GatedPipeline {
 public:
  explicit GatedPipeline(const TargetOptions& target) : options(engine_options(target)) {
    const bool is_plugin = target.pass.ends_with(".so") || contains(target.pass, "/");
    pass =
        is_plugin ? insert_plugin(options.pipeline, target.pass) : find_pass(options.pipeline, target.pass);
  }

  engine::Options options;
  engine::Pipeline::iterator pass;
  std::span<unsigned char> counters;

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
      counters = {library_->find<unsigned char>("stridefuzz_plugin_counters"), engine::kPluginCounters};
    const auto before = find_pass(pipeline, plugin->after);
    return pipeline.insert(before + 1,
                           {std::filesystem::path(path).stem(), plugin->run, before->leaves, before->leaves});
  }

  std::optional<SharedLibrary> library_;
};

std::size_t guards_of(const engine::Module& module) {
  for (const engine::Storage& storage : module.graph.storages) {
    if (!storage.bytes.is_constant()) return storage.bytes.polynomial()->owner->guards().size();
  }
  return 0;
}

class EnginePassGate : public Gate {
 public:
  explicit EnginePassGate(const TargetOptions& options) : hunting_(options.hunting), pipeline_(options) {
    engine::Options& changed = pipeline_.options;
    const auto pass = pipeline_.pass;
    // Nothing compiles without a required pass, so there every failure counts.
    if (!pass->required) {
      engine::Options baseline = changed;
      baseline.pipeline.erase(baseline.pipeline.begin() + (pass - changed.pipeline.begin()));
      baseline_ = make_engine_target(options, std::move(baseline));
    }
    pass->run = [this, inner = *pass](engine::Module& module) {
      is_in_the_pass_ = true;
      watch(inner, module);
      is_in_the_pass_ = false;
    };
    changed_ = make_engine_target(options, changed);
  }

  About about() const override { return changed_->about(); }
  void prepare(std::span<const Case> batch) override { changed_->prepare(batch); }

 private:
  /// Notes whether the pass changes anything. Outside a hunt, it also keeps the graphs of the first change.
  void watch(const engine::Pass& pass, engine::Module& module) {
    if (fired_ || fn_ == nullptr) return pass.run(module);
    const engine::Module before = module;
    if (!hunting_) {
      graphs_ = "Before the pass:\n" + engine::print_module(before, *fn_);
      fmt::print(stderr, "{}", graphs_);  // All that a crash leaves.
    }
    const std::size_t guards = guards_of(module);
    pass.run(module);
    has_guarded_ |= guards_of(module) > guards;
    module.form = pass.leaves;
    fired_ = !engine::identical(before, module);
    if (fired_ && !hunting_) graphs_ += "After the pass:\n" + engine::print_module(module, *fn_);
  }

  Verdict with_change(const Case& program, const Reference& reference) override {
    fired_ = has_guarded_ = false;
    fn_ = &program.fn;
    std::ranges::fill(pipeline_.counters, 0);
    is_in_the_pass_ = false;
    Verdict verdict = catching_refusals([&] { return changed_->judge(program, reference); });
    if (verdict.status == Status::Refused && !is_in_the_pass_) stand_in_ = verdict;
    fn_ = nullptr;
    if (fired_) verdict.notes.emplace_back(kPassFired);
    if (has_guarded_) verdict.notes.emplace_back(kPassGuarded);
    for (std::size_t i = 0; i < pipeline_.counters.size(); ++i) {
      if (pipeline_.counters[i] != 0) verdict.feedback.push_back(i * 4 + 1);
    }
    if (verdict.failed()) verdict.mismatches.front().graphs = graphs_;
    return verdict;
  }

  Verdict without_change(const Case& program, const Reference& reference) override {
    return baseline_ ? baseline_->judge(program, reference) : std::exchange(stand_in_, {});
  }

  bool hunting_;
  GatedPipeline pipeline_;
  std::unique_ptr<Target> changed_;
  std::unique_ptr<Target> baseline_;
  const Block* fn_ = nullptr;
  bool fired_ = false;
  bool has_guarded_ = false;
  bool is_in_the_pass_ = false;
  Verdict stand_in_;  // A required pass has no baseline. This is the latest refusal from outside the pass.
  std::string graphs_;
};

}  // namespace

Proofs prove_gated_pass(const TargetOptions& options, const Case& program, ProofRequest request) {
  const GatedPipeline pipeline(options);
  return prove_compilations(program, pipeline.options, pipeline.pass->name, request);
}

std::unique_ptr<Target> make_engine_gate(const TargetOptions& options) {
  return std::make_unique<EnginePassGate>(options);
}

}  // namespace stridefuzz::oracle
