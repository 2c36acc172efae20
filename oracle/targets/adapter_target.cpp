// A compiler of exported programs, behind an adapter in Python: one of ours, or python:FILE.py:NAME.

#include <fmt/ranges.h>

#include <algorithm>

#include "oracle/client/library.h"
#include "oracle/targets/python_target.h"
#include "oracle/targets/self_description.h"
#include "oracle/targets/torch_script.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

constexpr std::string_view kUsers = "python:";
constexpr std::string_view kExported =
#include "oracle/python/stridefuzz/_compilers/exported.py.inc"
    ;

/// An exported program has inputs that share nothing, no Python around it, and no state but that of modules.
Features beyond_export(const SelfDescription& adapter) {
  using enum Feature;
  Features features;
  for (const Feature feature : {Gradients, StepsAfterCall, AliasedInputs, Set, GraphBreak, Attribute, Item,
                                Global, Closure, ReboundState, UnderAutocast, Subclass, MarkedDynamic})
    features.add(feature);
  // Such a compiler is given contiguous copies.
  for (const Feature feature : {StridedInput, OffsetInput, SelfOverlappingInput})
    features.add(feature, !adapter.promises_that("input-writes"));
  return features;
}

std::string define_compiled(const TargetOptions& options, const SelfDescription& adapter,
                            const Case& program) {
  const std::string load = options.name.starts_with(kUsers)
                               ? load_named("adapter", options.name.substr(kUsers.size())) +
                                     "adapter = adapter() if isinstance(adapter, type) else adapter\n"
                               : adapter.source + "\n\nadapter = Adapter()\n";
  return fmt::format(
      "{}{}\n\n{}compiled = Exported(fn, adapter, getattr(adapter, \"promises\", ()), is_dynamic={})\n",
      statements_that_load(options.libraries), kExported, load, program.dynamic ? "True" : "False");
}

}  // namespace

Description describe_adapter(const TargetOptions& options) {
  if (!options.pass.empty() || options.compiled_autograd || !options.mode.empty())
    throw InputError("--pass, --mode and --compiled-autograd are for torch.compile, not for {}",
                     options.name);
  SelfDescription adapter = SelfDescription::of(options);
  if (!adapter.promises) adapter.promises.emplace();
  if (adapter.promises_that("gradients"))
    throw InputError("an adapter runs without gradients, so it cannot promise them");
  Description target{.label = options.name.substr(options.name.rfind(':') + 1),
                     .profile = {.declined_features = beyond_export(adapter),
                                 .spelling = Spelling::Python,
                                 .dynamic = 0.2,
                                 .repeated_calls = 0.15,
                                 .constructs = 0.15,
                                 .harvested = 0.1,
                                 .kept_buffers = 0.4,
                                 .candidates = 12},
                     .describes_itself = true,
                     .seconds_per_case = 180,
                     .locates_its_faults = true,
                     .locate = [](const Experiments& experiments) { return experiments.inspection; },
                     .repro = {.define_compiled =
                                   [options, adapter](const Case& program, const Reference&) {
                                     return define_compiled(options, adapter, program);
                                   }},
                     .known_bugs = fmt::format("compilers/{}/", options.name)};
  adapter.apply_to(target, options);
  if (options.name != "export") target.earlier_stage = options.named("export");
  // Reducing is several times as quick there. No case of a hunt goes there.
  if (!adapter.builds_like.empty()) target.screen = {options.named("torch:" + adapter.builds_like), 0};
  return in_python(std::move(target), options,
                   {.warm_backend = adapter.builds_like.empty()
                                        ? "export:" + (options.name.starts_with(kUsers) ? "" : options.name)
                                        : adapter.builds_like,
                    .adapter = options.name});
}

}  // namespace stridefuzz::oracle
