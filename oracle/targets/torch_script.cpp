#include "oracle/targets/torch_script.h"

#include <fmt/ranges.h>

#include "corpus/format/constructs.h"
#include "oracle/client/library.h"
#include "support/files.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

constexpr std::string_view kPassForms =
#include "oracle/python/stridefuzz/_passes/pass_forms.py.inc"
    ;
constexpr std::string_view kPassHooks =
#include "oracle/python/stridefuzz/_passes/pass_hooks.py.inc"
    ;
constexpr std::string_view kSetOptions =
#include "oracle/targets/templates/set_options.py.inc"
    ;

constexpr std::string_view kFullPrecision =
    R"(torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
)";

std::string define_backend_with_pass(const TargetOptions& options) {
  const std::string text =
      fmt::format("{}\n{}\n{}", kPassForms, kPassHooks, load_named("fx_pass", options.pass));
  if (backend_of(options) == "aot_eager") return text + "backend = aot_eager_with(adapt(fx_pass).run)\n";
  return text + fmt::format("hook_into_inductor(adapt(fx_pass).run, {}, {})\nbackend = \"inductor\"\n",
                            quoted_literal(options.stage), quoted_literal(options.pass));
}

std::string keywords_of(const TargetOptions& options) {
  const std::string backend = backend_of(options);
  std::vector<std::string> pairs;
  if (!options.mode.empty() && backend != "eager" && backend != "aot_eager")
    pairs.push_back(fmt::format("(\"mode\", {})", quoted_literal(options.mode)));
  for (const std::string& option : options.compile_options) {
    const std::size_t equals = option.find('=');
    pairs.push_back(fmt::format("({}, {})", quoted_literal(option.substr(0, equals)),
                                quoted_literal(option.substr(equals + 1))));
  }
  return fmt::to_string(fmt::join(pairs, ", "));
}

}  // namespace

std::string load_named(std::string_view variable, const std::string& spec) {
  const std::string source = spec.substr(0, spec.rfind(':'));
  const std::string name = spec.substr(spec.rfind(':') + 1);
  const bool is_a_file = has_extension(source, ".py");
  const Path file = std::filesystem::absolute(source);
  std::string found = is_a_file ? fmt::format("runpy.run_path({})", quoted_literal(file.string()))
                                : fmt::format("vars(importlib.import_module({}))", quoted_literal(source));
  const std::vector<std::string_view> parts = split(name, ".");
  found += fmt::format("[{}]", quoted_literal(parts.front()));
  for (const std::string_view part : std::span(parts).subspan(1)) {
    const bool is_an_index = part.find_first_not_of("0123456789") == std::string_view::npos;
    found = is_an_index ? fmt::format("{}[{}]", found, part)
                        : fmt::format("getattr({}, {})", found, quoted_literal(part));
  }
  return fmt::format("import {}\n\nsys.path.append({})\n{} = {}\n", is_a_file ? "runpy" : "importlib",
                     quoted_literal(file.parent_path().string()), variable, found);
}

std::string backend_of(const TargetOptions& options) {
  return options.name.substr(options.name.find(':') + 1);
}

namespace {

/// `settings` are statements, and `dynamic` and `more` go into the call of torch.compile.
std::string compiling(const TargetOptions& options, std::string_view settings, std::string_view dynamic,
                      std::string_view more = "") {
  std::vector<std::string> libraries = options.libraries;
  if (options.has_fx_pass()) {
    std::erase(libraries, library_name(options.source_of_pass()));
    std::erase(libraries, library_name(options.pass));
  }
  std::string text = fmt::format("{}{}", statements_that_load(libraries), settings);
  const std::string name = backend_of(options);
  if (options.has_fx_pass()) text += define_backend_with_pass(options);
  if (contains(name, ":")) text += load_named("backend", name);
  const bool is_a_variable = contains(name, ":") || options.has_fx_pass();
  const std::string backend = is_a_variable ? "backend" : quoted_literal(name);
  const std::string keywords = keywords_of(options);
  if (keywords.empty())
    return text +
           fmt::format("compiled = torch.compile(fn, backend={}, dynamic={}{})\n", backend, dynamic, more);
  return text + fmt::format(
                    "\n{}\nkeywords = dict(dynamic={}{})\nkeywords.update(keywords_for([{}]))\n"
                    "compiled = torch.compile(fn, backend={}, **keywords)\n",
                    kSetOptions, dynamic, more, keywords, backend);
}

}  // namespace

std::string define_compiled(const TargetOptions& options, const Case& program, const Reference& reference) {
  std::string settings;
  if (reference.features.has(Feature::SizesFromData) || has_constructs(program)) {
    settings += "torch._dynamo.config.capture_scalar_outputs = True\n";
    settings += "torch._dynamo.config.capture_dynamic_output_shape_ops = True\n";
  }
  if (options.device != "cpu") settings += kFullPrecision;
  constexpr std::size_t kUsualRecompileLimit = 8;
  if (program.calls.size() > kUsualRecompileLimit)
    settings += fmt::format("torch._dynamo.config.cache_size_limit = {}\n", program.calls.size());
  return compiling(options, settings, program.dynamic ? "DYNAMIC" : "False");
}

std::string compile_a_program(const TargetOptions& options) {
  return compiling(options, "", "dynamic", ", fullgraph=fullgraph");
}

}  // namespace stridefuzz::oracle
