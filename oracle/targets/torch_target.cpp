// torch.compile, with any backend: torch:NAME, torch:FILE.py:NAME or torch:module:NAME.

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "corpus/format/constructs.h"
#include "oracle/checks/refusals.h"
#include "oracle/python/client.h"
#include "oracle/python/library.h"
#include "oracle/targets/gate.h"
#include "oracle/targets/torch_target.h"
#include "support/activity.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

constexpr std::string_view kPrefix = "torch:";

constexpr std::string_view kPassInInductor =
#include "oracle/targets/templates/pass_in_inductor.py.inc"
    ;
constexpr std::string_view kPassInAotAutograd =
#include "oracle/targets/templates/pass_in_aot_autograd.py.inc"
    ;

constexpr std::string_view kSetOptions =
#include "oracle/targets/templates/set_options.py.inc"
    ;

std::string backend_of(const TargetOptions& options) { return options.name.substr(kPrefix.size()); }

TargetOptions with_backend(const TargetOptions& options, std::string_view backend) {
  return options.named(fmt::format("{}{}", kPrefix, backend));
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
          .warm_backend = backend_of(options) == "inductor" ? "inductor" : "aot_eager",
          .pass = options.pass,
          .compiled_autograd = options.compiled_autograd,
          .hunting = options.hunting,
          .mode = options.mode,
          .options = options.compile_options};
}

class TorchTarget : public Target {
 public:
  explicit TorchTarget(const TargetOptions& options)
      : options_(options), client_(settings_for(options), torch_standard(options)) {}

  About about() const override {
    const Json& worker = client_.about();
    return {fmt::format("PyTorch {} on Python {}", worker.value("torch", ""), worker.value("python", "")),
            worker.value("device", "")};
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

  std::string culprit(const Case& program, const Mismatch& failure) override {
    return client_.bisect(printed(program), observe_reference(program), failure);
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
  explicit TorchGate(const TargetOptions& options) : changed_(options) {
    if (options.baseline_python.empty()) return;
    TargetOptions baseline = options;
    baseline.python = options.baseline_python;
    other_build_.emplace(baseline);
  }

  About about() const override { return changed_.about(); }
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
  std::optional<TorchTarget> other_build_;
};

/// Tries PyTorch's own backends in turn, each of which has all the stages of the one before.
Blame locate(const TargetOptions& options, const Experiments& experiments) {
  const std::string backend = backend_of(options);
  Blame blame;
  const auto fails = [&](const std::string& other) {
    const bool result = other == backend || experiments.fails_on(with_backend(options, other));
    return blame.ablation.emplace_back(other, result).second;
  };
  if (fails("eager")) {
    blame.stage = "Dynamo";
  } else if (fails("aot_eager") || backend.starts_with("aot_")) {
    blame.stage = "AOTAutograd";
  } else if (backend == "inductor") {
    const std::string culprit = experiments.culprit();
    blame.stage = culprit.empty() ? "Inductor" : fmt::format("Inductor ({:.100})", first_line(culprit));
  } else {
    blame.stage = "the backend " + backend;
    fails("inductor");
  }
  const bool is_stock = backend == "eager" || backend == "inductor" || backend.starts_with("aot_");
  if (!is_stock)
    blame.stock_fails_too = std::ranges::any_of(blame.ablation, &std::pair<std::string, bool>::second);
  if (blame.ablation.back().first != backend) fails(backend);
  return blame;
}

/// Python statements that load FILE.py:NAME or module:NAME into `variable`, as the worker does.
std::string load_function(std::string_view variable, const std::string& spec) {
  const std::string source = spec.substr(0, spec.rfind(':'));
  const std::string name = quoted_literal(spec.substr(spec.rfind(':') + 1));
  if (!has_extension(source, ".py")) {
    return fmt::format(
        "import importlib\nimport sys\n\nsys.path.append({})\n{} = getattr(importlib.import_module({}), "
        "{})\n",
        quoted_literal(std::filesystem::current_path().string()), variable, quoted_literal(source), name);
  }
  const std::filesystem::path file = std::filesystem::absolute(source);
  return fmt::format("import runpy\nimport sys\n\nsys.path.append({})\n{} = runpy.run_path({})[{}]\n",
                     quoted_literal(file.parent_path().string()), variable, quoted_literal(file.string()),
                     name);
}

std::string define_compiled(const TargetOptions& options, const Case& program, const Reference& reference) {
  const std::string backend = backend_of(options);
  std::string text = statements_that_load(options.libraries);
  if (reference.features.has(Feature::SizesFromData) || lowest_version_of(program) > 1) {
    text += "torch._dynamo.config.capture_scalar_outputs = True\n";
    text += "torch._dynamo.config.capture_dynamic_output_shape_ops = True\n";
  }
  constexpr std::size_t kUsualRecompileLimit = 8;
  if (program.calls.size() > kUsualRecompileLimit)
    text += fmt::format("torch._dynamo.config.cache_size_limit = {}\n", program.calls.size());
  if (options.has_fx_pass()) {
    text += load_function("fx_pass", options.pass) + "\n";
    text += backend == "inductor" ? kPassInInductor : kPassInAotAutograd;
    text += "\nbackend = backend_with(fx_pass() if isinstance(fx_pass, type) else fx_pass)\n";
  } else {
    text += contains(backend, ":") ? load_function("backend", backend)
                                   : fmt::format("backend = {}\n", quoted_literal(backend));
  }
  const std::string dynamic = program.dynamic ? "DYNAMIC" : "False";
  std::vector<std::string> pairs;
  if (!options.mode.empty() && backend != "eager" && backend != "aot_eager")
    pairs.push_back(fmt::format("(\"mode\", {})", quoted_literal(options.mode)));
  for (const std::string& option : options.compile_options) {
    const std::size_t equals = option.find('=');
    pairs.push_back(fmt::format("({}, {})", quoted_literal(option.substr(0, equals)),
                                quoted_literal(option.substr(equals + 1))));
  }
  if (pairs.empty())
    return text + fmt::format("compiled = torch.compile(fn, backend=backend, dynamic={})\n", dynamic);
  return text + fmt::format(
                    "\n{}\nkeywords = {{\"dynamic\": {}, **keywords_for([{}])}}\n"
                    "compiled = torch.compile(fn, backend=backend, **keywords)\n",
                    kSetOptions, dynamic, fmt::join(pairs, ", "));
}

Description with_gate(Description target, const TargetOptions& options) {
  const std::string backend = backend_of(options);
  target = gated(std::move(target), options, [options] { return std::make_unique<TorchGate>(options); });
  target.batch_size = 1;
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
  if (backend != "aot_eager" && backend != "inductor")
    throw InputError("an FX pass runs on torch:aot_eager or torch:inductor, not on {}", options.name);
  // A pass that hangs should not take a gate's whole budget with it.
  if (backend == "aot_eager") target.seconds_per_case = 20;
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
      .locate = std::bind_front(locate, options),
      .repro = {.define_compiled = std::bind_front(define_compiled, options)}};
  if (options.compiled_autograd)
    target.repro.around_compiled = "torch._dynamo.compiled_autograd._enable(torch.compile(backend=backend))";
  if (backend_of(options) == "inductor") {
    target.earlier_stage = with_backend(options, "aot_eager");
    if (options.hunting && options.device == "cpu" && !options.compiled_autograd) target.batch_size = 40;
  }
  return options.is_gate() ? with_gate(std::move(target), options) : target;
}

}  // namespace stridefuzz::oracle
