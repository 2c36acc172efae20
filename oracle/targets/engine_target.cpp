#include "oracle/targets/engine_target.h"

#include <fmt/ranges.h>

#include "engine/runtime/function.h"
#include "oracle/eager/configure.h"
#include "oracle/eager/devices.h"
#include "oracle/observe/observe.h"
#include "oracle/targets/gate.h"
#include "oracle/targets/gpu_reference.h"
#include "support/errors.h"

namespace stridefuzz::oracle {
namespace {

Contract engine_promises(const TargetOptions& options) {
  Contract contract = adjusted(Contract::everything(), options);
  // Without the base, what is left of view-ness is what torch targets promise.
  if (options.drop_lone_base) contract.drop({"bases"});
  return contract;
}

class EngineTarget : public Target {
 public:
  EngineTarget(const TargetOptions& options, engine::Options engine)
      : options_(std::move(engine)),
        contract_(engine_promises(options)),
        is_on_the_gpu_(options.device != "cpu") {
    if (options.name == "engine:host") {
      backend_ = host_ = engine::make_host_backend();
    } else {
      // Without the poison, the engine gets blocks in which CUDA eager has just left the right answer.
      backend_ =
          options.name == "engine:cuda" ? engine::make_cuda_backend(kPoison) : engine::make_interpreter();
    }
    if (is_on_the_gpu_) start_cuda_eager();
  }

  About about() const override { return {Target::about().release, backend_->device()}; }

  void prepare(std::span<const Case> batch) override {
    std::vector<engine::KernelSource> kernels;
    for (const Case& program : batch) {
      ignoring_target_errors([&] { collect_kernels(program, kernels); });
    }
    ignoring_target_errors([&] { backend_->prepare(kernels); });
  }

  Verdict judge(const Case& program, const Reference& reference) override {
    engine::CompiledFunction& compiled = compiled_.emplace(program.fn, program.dynamic, options_, backend_);
    Verdict verdict =
        is_on_the_gpu_ ? judge_on_the_gpu(program, reference) : judge_spare_call(program, reference);
    for (const auto& compilation : compiled.compilations()) {
      const std::vector<std::uint64_t>& features = compilation->analysis.features;
      verdict.feedback.insert(verdict.feedback.end(), features.begin(), features.end());
    }
    if (compiled.compilations().size() < program.calls.size())
      verdict.notes.emplace_back("a later call reused a compilation");
    return verdict;
  }

  bool is_compiled_for(const Block& call) override {
    bool is_compiled = false;
    ignoring_target_errors([&] { is_compiled = compiled_ && compiled_->is_compiled_for(Frame().run(call)); });
    return is_compiled;
  }

  Verdict judge_spare_call(const Case& program, const Reference& reference) override {
    const auto run = [&] {
      const Callable compiled = std::ref(compiled_.value());
      return compare(reference.run,
                     is_on_the_gpu_ ? run_on_the_gpu(program, compiled, reference)
                                    : observe(program, compiled, reference),
                     contract_, &program.fn);
    };
    if (host_) host_->descending = false;
    Verdict verdict = run();
    if (!host_ || verdict.failed()) return verdict;
    host_->descending = true;
    return run();
  }

 private:
  Verdict judge_on_the_gpu(const Case& program, const Reference& on_the_cpu) {
    const Reference reference = observe_on_the_gpu(program, on_the_cpu, contract_);
    return reference.invalid.empty() ? judge_spare_call(program, reference)
                                     : Verdict::invalid(reference.invalid_code, reference.invalid);
  }

  /// Whatever goes wrong for a batch goes wrong again in `judge`, where the right case is blamed.
  template <typename Step>
  static void ignoring_target_errors(const Step& step) {
    try {
      step();
    } catch (const EnvironmentError&) {
      throw;
    } catch (const std::exception&) {
      return;
    }
  }

  void collect_kernels(const Case& program, std::vector<engine::KernelSource>& kernels) const {
    for (const auto& compilation : compile_case(program, options_)) {
      for (const engine::Executable* executable : compilation->executables()) {
        for (const auto& [copy, launch] : executable->steps) {
          if (!copy) kernels.push_back(engine::source_of(launch));
        }
      }
    }
  }

  engine::Options options_;
  Contract contract_;
  bool is_on_the_gpu_;  // With --device cuda.
  std::shared_ptr<engine::Backend> backend_;
  std::shared_ptr<engine::HostBackend> host_;
  std::optional<engine::CompiledFunction> compiled_;  // For the latest case.
};

TargetOptions on_the_interpreter(TargetOptions options) {
  options.name = "engine";
  options.device = "cpu";
  return options;
}

/// Tries the interpreter, then the interpreter without each optimization, and then the solver.
Blame locate_in_engine(const TargetOptions& options, const Experiments& experiments) {
  const TargetOptions interpreted = on_the_interpreter(options);
  if (options.name != "engine" && !experiments.fails_on(interpreted))
    return {options.device == "cpu"
                ? "the CUDA text, since the interpreter agrees"
                : "the CUDA text or the runtime for tensors on a GPU, since the interpreter agrees"};
  std::vector<std::string> suspects;
  for (const engine::Pass& pass : engine_options(options).pipeline) {
    TargetOptions without = interpreted;
    without.disabled_passes.push_back(pass.name);
    if (!pass.required && !experiments.fails_on(without)) suspects.push_back(pass.name);
  }
  // Without a right pass, a wrong one may never get to act. And a required pass cannot be left out.
  if (suspects.size() != 1) {
    for (const Claim& claim : experiments.proofs().claims) {
      if (claim.answer == Claim::Answer::Refuted && !claim.pass.empty())
        return {fmt::format("the engine, whose pass {} is refuted", claim.pass)};
    }
  }
  if (suspects.empty()) return {"the engine, outside its optimizations"};
  return {fmt::format("the engine, which agrees without {}", fmt::join(suspects, " or without "))};
}

}  // namespace

Description describe_engine(const TargetOptions& options) {
  const bool is_interpreted = options.name == "engine";
  Description target{.start = [options] { return make_engine_target(options, engine_options(options)); },
                     .contract = engine_promises(options),
                     .profile = {.takes_operator = engine::has_operator,
                                 .may_depend_on_layout = true,
                                 .constructs = 0.65,
                                 .spare_calls = 0.1,
                                 .local_edits = 0.9,
                                 .most_recipes = 5,
                                 .candidates = 1,
                                 .starts_from_seeds = true},
                     .needs_gpu = options.name == "engine:cuda",
                     .batch_size = is_interpreted ? 1U : 400U,
                     .has_edge_counters = is_interpreted,
                     .merge_target = "engine",
                     .locate = std::bind_front(locate_in_engine, options)};
  target.prove = [options](const Case& program, ProofRequest request) {
    return options.is_gate() ? prove_gated_pass(options, program, request)
                             : prove_compilations(program, engine_options(options), "", request);
  };
  if (!is_interpreted) target.earlier_stage = on_the_interpreter(options);
  target.takes_a_device = target.needs_gpu && (options.device == "cuda" || options.device == "cuda:0");
  if (target.takes_a_device) {
    target.share = [] {
      load_cuda_eager();
      return nullptr;
    };
  }
  if (!options.is_gate()) return target;

  target = gated(std::move(target), options, [options] { return make_engine_gate(options); });
  if (options.pass.empty())
    throw InputError("--baseline-python compares two builds of PyTorch, and needs --target torch:BACKEND");
  if (options.has_fx_pass())
    throw InputError("an FX pass runs on torch:aot_eager or torch:inductor, not on {}", options.name);
  // A pass that hangs should not take a gate's whole budget with it.
  if (is_interpreted) target.seconds_per_case = 5;
  return target;
}

engine::Options engine_options(const TargetOptions& options) {
  return {.pipeline = engine::pipeline_without(options.disabled_passes),
          .recompute = !options.no_recompute,
          .donate = !options.no_donation,
          .drop_lone_base = options.drop_lone_base};
}

std::unique_ptr<Target> make_engine_target(const TargetOptions& options, engine::Options engine) {
  return std::make_unique<EngineTarget>(options, std::move(engine));
}

Compilations compile_case(const Case& program, const engine::Options& options) {
  engine::CompiledFunction compiled(program.fn, program.dynamic, options, engine::make_interpreter());
  for (std::size_t call = 0; call < program.calls.size(); ++call)
    compiled.compile_for(arguments_of_call(program, call));
  return compiled.compilations();
}

}  // namespace stridefuzz::oracle
