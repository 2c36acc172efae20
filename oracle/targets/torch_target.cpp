// torch.compile, with any backend: torch:NAME, torch:FILE.py:NAME or torch:module:NAME.

#include <fmt/ranges.h>

#include <algorithm>

#include "oracle/checks/refusals.h"
#include "oracle/python/client.h"
#include "oracle/targets/gate.h"
#include "oracle/targets/torch_script.h"
#include "oracle/targets/torch_target.h"
#include "support/activity.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

/// Inductor's FX passes, with the graph then interpreted.
constexpr std::string_view kInductorPasses = "inductor_passes";

TargetOptions with_backend(const TargetOptions& options, std::string_view backend) {
  return options.named(fmt::format("torch:{}", backend));
}

/// docs/oracle.md gives the evidence.
Contract promises(const TargetOptions& options) {
  return adjusted({.promised = {"values", "input-storages", "later-values", "state", "gradients", "dtypes",
                                "sizes", "shared-storage", "write-through", "returned-inputs", "input-bases",
                                "common-bases", "requires-grad", "errors", "version-moves", "input-layouts"},
                   .best_effort = {"output-identity", "is-leaf", "version-stays", "significant-strides"}},
                  options);
}

WorkerSettings settings_for(const TargetOptions& options) {
  return {.python = options.python,
          .device = options.device,
          .libraries = options.libraries,
          .backend = backend_of(options),
          .warm_backend = backend_of(options).starts_with("inductor") && !contains(backend_of(options), ":")
                              ? "inductor"
                              : "aot_eager",
          .pass = options.pass,
          .stage = options.stage,
          .compiled_autograd = options.compiled_autograd,
          .hunting = options.hunting,
          .mode = options.mode,
          .options = options.compile_options};
}

std::vector<WatchedLine> watched_lines(const Json& lines) {
  std::vector<WatchedLine> watched;
  for (const Json& line : lines) watched.push_back({line.at("file"), line.at("line"), line.at("feedback")});
  return watched;
}

class TorchTarget : public Target {
 public:
  explicit TorchTarget(const TargetOptions& options)
      : options_(options), client_(settings_for(options), torch_standard(options)) {}

  About about() const override {
    const Json& worker = client_.about();
    return {fmt::format("PyTorch {} on Python {}", worker.value("torch", ""), worker.value("python", "")),
            worker.value("device", ""), watched_lines(worker.at("watched"))};
  }

  /// Has Inductor's kernels for all the cases built together.
  void prepare(std::span<const Case> batch) override {
    std::vector<std::string> sources;
    for (const Case& program : batch) {
      if (observe_reference(program).invalid.empty()) sources.push_back(printed(program).source);
    }
    client_.prepare(sources);
  }

  Verdict judge(const Case& program, const Reference& reference) override {
    return judge(program, reference, true);
  }

  Verdict judge(const Case& program, const Reference& reference, bool with_pass) {
    Verdict verdict = client_.judge(printed(program), reference, program.fn, with_pass);
    if (options_.strict || reference.layout_dependence.empty()) return verdict;
    return with_layouts_as_a_best_effort(std::move(verdict));
  }

  Verdict judge_python(const PythonProgram& program) override { return judge_python(program, true); }
  Verdict judge_python(const PythonProgram& program, bool with_pass) {
    return client_.judge(program, with_pass);
  }

  Blame inspect(const Case& program, const Mismatch& failure, const Inquiry& inquiry) override {
    std::vector<std::string> neighbours;
    for (const Case& neighbour : inquiry.neighbours) neighbours.push_back(printed(neighbour).source);
    return client_.locate(printed(program), observe_reference(program), failure, inquiry, neighbours);
  }

  auto graphs_of(const Case& program) { return client_.graphs_of(printed(program)); }
  std::vector<WatchedLine> compare_code_with(TorchTarget& baseline) {
    return watched_lines(client_.compare_code_with(baseline.client_));
  }

  bool is_spent() const override { return client_.is_spent(); }

 private:
  PythonProgram printed(const Case& program) const {
    const auto spare = std::ranges::count(program.calls, true, &Block::is_spare);
    return {print_python(program, options_.device) +
            (spare > 0 ? fmt::format("SPARE_CALLS = {}\n", spare) : "")};
  }

  TargetOptions options_;
  CompilerClient client_;
};

/// The baseline is another Python's PyTorch, or else the same worker without the FX pass.
class TorchGate : public Gate {
 public:
  explicit TorchGate(const TargetOptions& options) : changed_(options), about_(changed_.about()) {
    if (options.baseline_python.empty()) return;
    TargetOptions baseline = options;
    baseline.python = options.baseline_python;
    other_build_.emplace(baseline);
    if (options.hunting) about_.watched = changed_.compare_code_with(*other_build_);
  }

  About about() const override { return about_; }

  /// Each check of a pass has a story of its own.
  void prepare(std::span<const Case> batch) override {
    if (other_build_) changed_.prepare(batch);
  }

  Blame inspect(const Case& program, const Mismatch& failure, const Inquiry& inquiry) override {
    Blame blame = changed_.inspect(program, failure, inquiry);
    if (!inquiry.wants_places) return blame;
    const auto old_graphs = baseline().graphs_of(program);
    for (const auto& [stage, graphs] : changed_.graphs_of(program)) {
      const auto old = std::ranges::find(old_graphs, stage, &std::pair<std::string, std::string>::first);
      const std::string before = old == old_graphs.end() ? "" : old->second;
      if (graphs == before) continue;
      blame.first_difference = stage;
      blame.graphs = fmt::format("After {0} in the baseline:\n{1}\nAfter {0} in the new build:\n{2}", stage,
                                 before.empty() ? "It changes nothing.\n" : before,
                                 graphs.empty() ? "It changes nothing.\n" : graphs);
      break;
    }
    return blame;
  }

  bool is_spent() const override { return changed_.is_spent() || (other_build_ && other_build_->is_spent()); }

  Verdict judge_python(const PythonProgram& program) override {
    const Verdict before = [&] {
      const StepScope step(Step::Baseline);
      return baseline().judge_python(program, /*with_pass=*/false);
    }();
    if (std::optional<Verdict> excused = excuse_for(before)) return *excused;
    return held_to_baseline([&] { return changed_.judge_python(program); }, [&] { return Verdict(before); });
  }

 private:
  Verdict with_change(const Case& program, const Reference& reference) override {
    return changed_.judge(program, reference);
  }
  Verdict without_change(const Case& program, const Reference& reference) override {
    return baseline().judge(program, reference, /*with_pass=*/false);
  }

  TorchTarget& baseline() { return other_build_ ? *other_build_ : changed_; }

  TorchTarget changed_;
  About about_;
  std::optional<TorchTarget> other_build_;
};

/// Where the worker has found no stage, as for a crash, a user's backend or a Python program, this tries
/// PyTorch's own backends in turn. Each has all the stages of the one before.
Blame locate(const TargetOptions& options, const Experiments& experiments) {
  const std::string backend = backend_of(options);
  const bool is_stock = backend == "eager" || backend == "inductor" || backend.starts_with("aot_");
  Blame blame = experiments.inspection;
  if (!blame.stage.empty()) {
    if (!is_stock) blame.stock_fails_too = true;
    return blame;
  }
  const auto fails = [&](const std::string& other) {
    const bool result = other == backend || experiments.fails_on(with_backend(options, other));
    return blame.ablation.emplace_back(other, result).second;
  };
  if (fails("eager")) {
    blame.stage = "Dynamo";
  } else if (fails("aot_eager") || backend.starts_with("aot_")) {
    blame.stage = "AOTAutograd";
  } else if (backend == "inductor") {
    blame.stage = fails(std::string(kInductorPasses)) ? "Inductor (FX passes)" : "Inductor";
  } else {
    blame.stage = "the backend " + backend;
    fails("inductor");
  }
  if (!is_stock)
    blame.stock_fails_too = std::ranges::any_of(blame.ablation, &std::pair<std::string, bool>::second);
  if (blame.ablation.back().first != backend) fails(backend);
  return blame;
}

Description with_gate(Description target, const TargetOptions& options) {
  const std::string backend = backend_of(options);
  target = gated(std::move(target), options, [options] { return std::make_unique<TorchGate>(options); });
  if (options.pass.empty()) {
    target.share = [options] {
      return std::make_shared<std::array<std::shared_ptr<ForkServer>, 2>>(
          std::array{ForkServer::of(options.python, options.device),
                     ForkServer::of(options.baseline_python, options.device)});
    };
    return target;
  }
  if (!options.has_fx_pass())
    throw InputError("an engine pass runs on an engine target, not on {}", options.name);
  if (backend != "aot_eager" && backend != "inductor" && backend != kInductorPasses)
    throw InputError("an FX pass runs on torch:aot_eager or torch:inductor, not on {}", options.name);
  if (backend == "aot_eager" && !options.stage.empty())
    throw InputError("--stage is a place in Inductor, so it cannot go with {}", options.name);
  target.batch_size = 1;
  if (options.stage.empty()) target.screen.reset();
  if (target.screen) target.screen->share = 1;
  // A pass that hangs should not take a gate's whole budget with it.
  if (backend != "inductor") target.seconds_per_case = 20;
  return target;
}

}  // namespace

Standard torch_standard(const TargetOptions& options) {
  Standard standard{.contract = promises(options), .is_strict = options.strict};
  if (options.has_tolerance())
    standard.tolerance = {std::max(options.rtol, 0.0), std::max(options.atol, 0.0)};
  return standard;
}

Description describe_torch(const TargetOptions& options) {
  Description target{
      .label = options.name.substr(options.name.rfind(':') + 1),
      .start = [options] { return std::make_unique<TorchTarget>(options); },
      .share = [options] { return ForkServer::of(options.python, options.device); },
      .contract = promises(options),
      // It takes a hundred times as long to check a case as to make one, and longer still for these.
      .intake = {.may_depend_on_layout = true,
                 .spelling = Spelling::Python,
                 .dynamic = 0.2,
                 .repeated_calls = 0.25,
                 .constructs = 0.45,
                 .spare_calls = 0.5,
                 .harvested = 0.25,
                 .takes_dispatch_modes = true,
                 .takes_inductor_settings = backend_of(options) == "inductor",
                 .candidates = 12},
      .takes_python_programs = true,
      .runs_in_python = true,
      .needs_gpu = options.device.starts_with("cuda"),
      .seconds_per_case = 180,
      .locates_its_faults = !options.compiled_autograd,
      .locate = std::bind_front(locate, options),
      .repro = {.define_compiled = std::bind_front(define_compiled, options)}};
  if (options.compiled_autograd)
    target.repro.around_compiled =
        "torch._dynamo.compiled_autograd._enable(torch.compile(backend=" +
        (contains(backend_of(options), ":") || options.has_fx_pass() ? "backend"
                                                                     : quoted_literal(backend_of(options))) +
        "))";
  if (backend_of(options) == "inductor") {
    target.earlier_stage = with_backend(options, "aot_eager");
    if (options.hunting && options.device == "cpu" && !options.compiled_autograd) target.batch_size = 40;
    // That leaves about a third of the time to the real Inductor. A mode is mostly about generated code.
    if (options.hunting && options.mode.empty())
      target.screen = {with_backend(options, kInductorPasses), 0.8};
  }
  return options.is_gate() ? with_gate(std::move(target), options) : target;
}

}  // namespace stridefuzz::oracle
