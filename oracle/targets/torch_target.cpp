// torch.compile, with any backend: torch:NAME, torch:FILE.py:NAME or torch:module:NAME. Also `triton`, which
// is Inductor on a simulated GPU.

#include <fmt/ranges.h>

#include <algorithm>

#include "corpus/format/constructs.h"
#include "oracle/targets/python_target.h"
#include "oracle/targets/registry.h"
#include "oracle/targets/self_description.h"
#include "oracle/targets/torch_script.h"
#include "oracle/targets/torch_target.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

/// Inductor's FX passes, with the graph then interpreted.
constexpr std::string_view kInductorPasses = "inductor_passes";

bool is_simulated(const TargetOptions& options) { return backend_of(options) == kTargetWithTriton; }
bool is_inductor(const TargetOptions& options) {
  return backend_of(options) == "inductor" || is_simulated(options);
}

TargetOptions with_backend(const TargetOptions& options, std::string_view backend) {
  return options.named(fmt::format("torch:{}", backend));
}

/// docs/oracle.md says why the other checks are left out.
Contract promises(const TargetOptions& options) {
  return adjusted(
      {.promised = {"values", "input-storages", "later-values", "state", "gradients", "dtypes", "sizes",
                    "shared-storage", "write-through", "returned-inputs", "input-bases", "common-bases",
                    "requires-grad", "errors", "version-moves", "input-layouts", "rejections", "kernels"},
       .best_effort = {"output-identity", "is-leaf", "version-stays", "significant-strides"}},
      options);
}

WorkerSettings settings_for(const TargetOptions& options) {
  const std::string backend = backend_of(options);
  return {.backend = backend,
          .warm_backend = is_simulated(options)                                        ? backend
                          : backend.starts_with("inductor") && !contains(backend, ":") ? "inductor"
                                                                                       : "aot_eager",
          .pass = options.pass,
          .stage = options.stage,
          .compiled_autograd = options.compiled_autograd};
}

/// Where the worker has found no stage, as for a crash or a user's backend, this tries
/// PyTorch's own backends in turn. Each has all the stages of the one before.
Blame locate(const TargetOptions& options, const Experiments& experiments) {
  const std::string backend = backend_of(options);
  const bool is_stock = backend == "eager" || is_inductor(options) || backend.starts_with("aot_");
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
    blame.stage = kDynamo;
  } else if (fails("aot_eager") || backend.starts_with("aot_")) {
    blame.stage = "AOTAutograd";
  } else if (backend == "inductor") {
    blame.stage = fails(std::string(kInductorPasses)) ? "Inductor (FX passes)" : "Inductor";
  } else if (is_simulated(options)) {
    blame.stage = fails("inductor") ? "Inductor" : "Inductor (lowering and Triton code generation)";
  } else {
    blame.stage = "the backend " + backend;
    fails("inductor");
  }
  if (!is_stock)
    blame.stock_fails_too = std::ranges::any_of(blame.ablation, &std::pair<std::string, bool>::second);
  if (blame.ablation.back().first != backend) fails(backend);
  return blame;
}

bool leaves_the_width_open(const TargetOptions& options) {
  return backend_of(options) == "inductor" && options.device == "cpu" &&
         std::ranges::none_of(options.compile_options,
                              [](const auto& one) { return contains(one, kVectorWidth); });
}

/// It takes a hundred times as long to check a case as to make one. Each backend gets most of what only it
/// can get wrong.
Profile profile_for(const TargetOptions& options) {
  const std::string backend = backend_of(options);
  const bool is_dynamo_alone = backend == "eager";
  const bool generates_code = !is_dynamo_alone && backend != "aot_eager";
  const bool is_for_a_gpu =
      is_simulated(options) || (backend == "inductor" && options.device.starts_with("cuda"));
  return {.may_depend_on_layout = true,
          .spelling = Spelling::Python,
          .dynamic = 0.2,
          .repeated_calls = 0.25,
          .constructs = 0.45,
          .spare_calls = 0.5,
          .harvested = is_for_a_gpu     ? 0.3
                       : generates_code ? 0.4
                                        : 0.1,
          .arithmetic = is_for_a_gpu     ? 0.6
                        : generates_code ? 0.4
                                         : 0.02,
          .pairs = is_for_a_gpu ? 0.25 : 0.6,
          .python_programs = is_dynamo_alone  ? 0.85
                             : generates_code ? 0.06
                                              : 0.2,
          .backends_weight = is_dynamo_alone  ? 0.3
                             : generates_code ? 4.0
                                              : 1.0,
          .special_calls = generates_code ? 5 : 1,
          .packed = backend == "inductor" ? 4 : 2,
          .takes_dispatch_modes = true,
          .takes_inductor_settings = is_inductor(options),
          .takes_vector_widths = leaves_the_width_open(options),
          .is_for_a_gpu = is_for_a_gpu,
          .candidates = 12};
}

Description with_pass(Description target, const TargetOptions& options) {
  const std::string backend = backend_of(options);
  if (!options.has_fx_pass())
    throw InputError("an engine pass runs on an engine target, not on {}", options.name);
  if (backend != "aot_eager" && !is_inductor(options) && backend != kInductorPasses)
    throw InputError("an FX pass runs on torch:aot_eager, torch:inductor or triton, not on {}", options.name);
  if (backend == "aot_eager" && !options.stage.empty())
    throw InputError("--stage is a place in Inductor, so it cannot go with {}", options.name);
  target.batch_size = 1;
  if (options.stage.empty()) target.screen.reset();
  if (target.screen) target.screen->share = 1;
  // A pass that hangs should not take a gate's whole budget with it.
  if (!is_inductor(options)) target.seconds_per_case = 20;
  return target;
}

}  // namespace

Standard torch_standard(const TargetOptions& options) { return standard_of(promises(options), options); }

Description describe_torch(const TargetOptions& options) {
  Description target{.label = options.name.substr(options.name.rfind(':') + 1),
                     .contract = promises(options),
                     .profile = profile_for(options),
                     .describes_itself = contains(backend_of(options), ":"),
                     .seconds_per_case = 180,
                     .locates_its_faults = !options.compiled_autograd,
                     .locate = std::bind_front(locate, options),
                     .repro = {.define_compiled = std::bind_front(define_compiled, options),
                               .compile_a_program = std::bind_front(compile_a_program, options)}};
  if (options.compiled_autograd)
    target.repro.around_compiled =
        "torch._dynamo.compiled_autograd._enable(torch.compile(backend=" +
        (contains(backend_of(options), ":") || options.has_fx_pass() ? "backend"
                                                                     : quoted_literal(backend_of(options))) +
        "))";
  if (backend_of(options) == "inductor") {
    target.earlier_stage = with_backend(options, "aot_eager");
    if (options.hunting && options.device == "cpu" && !options.compiled_autograd) target.batch_size = 40;
    // A mode is mostly about generated code.
    if (options.hunting && options.mode.empty())
      target.screen = {with_backend(options, kInductorPasses), 0.5};
  }
  if (is_simulated(options)) {
    if (options.device != "cpu")
      throw InputError(
          "triton simulates its GPU, and takes no --device; a real one is torch:inductor --device cuda");
    target.earlier_stage = with_backend(options, "aot_eager");
    target.simulated = with_backend(options, "inductor");
    target.simulated->device = "cuda";
    target.known_bugs = "compilers/triton/";
  }
  SelfDescription::of(options).apply_to(target, options);
  target = in_python(std::move(target), options, settings_for(options));
  return options.pass.empty() ? target : with_pass(std::move(target), options);
}

}  // namespace stridefuzz::oracle
