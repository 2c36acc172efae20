#include <fmt/ranges.h>

#include <algorithm>

#include "corpus/format/print.h"
#include "engine/ops/registry.h"
#include "engine/runtime/backend.h"
#include "fuzzers/cli/commands.h"
#include "oracle/client/library.h"
#include "oracle/runner/eager_run.h"
#include "oracle/runner/supervised.h"
#include "oracle/targets/engine_target.h"
#include "repro/translate/export.h"
#include "repro/translate/load.h"
#include "repro/triage/bug_list.h"
#include "repro/triage/programs.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::cli {
namespace {

/// The stage after which the graphs are printed, or "" for what is no graph.
std::string stage_of(const Flags& flags, const engine::Pipeline& pipeline) {
  std::vector<std::string> names;
  for (const engine::Pass& pass : pipeline) names.push_back(pass.name);
  if (!flags.dump_after.empty() && std::ranges::count(names, flags.dump_after) == 0) {
    throw InputError("there is no pass '{}'; they are {}", flags.dump_after, fmt::join(names, ", "));
  }
  if (!flags.dump_after.empty()) return flags.dump_after;
  if (flags.emit == "functional") return names.front();
  if (flags.emit == "kernels") return names.back();
  const auto is_functional = [](const engine::Pass& pass) { return pass.leaves == engine::Form::Functional; };
  return flags.emit == "backward" ? std::find_if(pipeline.rbegin(), pipeline.rend(), is_functional)->name
                                  : "";
}

std::string compiled_text(const Flags& flags, const Case& program) {
  engine::Options options = oracle::engine_options(flags.target());
  const std::string stage = stage_of(flags, options.pipeline);
  std::string text;
  int compilations = 0;
  options.observe = [&](std::string_view graph, std::string_view pass, const engine::Module& module) {
    if (graph == "forward" && pass == options.pipeline.front().name) ++compilations;
    const bool is_wanted =
        flags.emit == "backward" ? graph != "forward" : flags.emit != "functional" || graph == "forward";
    if (pass != stage || !is_wanted) return;
    text += fmt::format("{}# Compilation {}, {}, after {}\n{}", text.empty() ? "" : "\n", compilations, graph,
                        pass, engine::print_module(module, program.fn));
  };
  const oracle::Compilations compiled = oracle::compile_case(program, options);
  if (!stage.empty())
    return text.empty() ? "# There is no backward: nothing that the caller can see requires grad.\n" : text;

  std::vector<const engine::Executable*> executables;
  for (std::size_t i = 0; i < compiled.size(); ++i) {
    std::ranges::copy(compiled[i]->executables(), std::back_inserter(executables));
    text += fmt::format("{}# Compilation {}\n{}", i == 0 ? "" : "\n", i + 1,
                        engine::print_analysis(compiled[i]->analysis, program.fn, compiled[i]->shapes));
  }
  if (flags.emit == "analysis") return text;
  const std::string cuda = engine::print_cuda(executables, program.fn);
  return flags.emit == "cuda" ? cuda : engine::compile_to_ptx(cuda, flags.architecture);
}

/// Making the text runs the case in eager, which may crash.
std::string make_in_child_process(const std::function<std::string()>& make_text) {
  return oracle::run_to_the_end({}, [&](const oracle::Link&) { return make_text(); });
}

/// A program that defines an operator is its own library.
oracle::Import import_with_its_operators(const oracle::PythonProgram& program,
                                         oracle::TargetOptions& target) {
  try {
    return oracle::Importer(target).import(program);
  } catch (const oracle::UnknownOperator&) {
    const std::string library = oracle::library_name(program.file);
    oracle::load_library(library, target.python);
    oracle::Import imported = oracle::Importer(target).import(program);
    target.libraries.push_back(library);
    const std::string note = "it needs --library " + comment_text(Path(library).filename().string());
    imported.caveats.push_back(note);
    imported.program.notes.lines.push_back(note);
    return imported;
  }
}

std::string outcome_of(const oracle::Verdict& verdict) {
  return verdict.failed() ? fmt::format("failed in {}", verdict.worst().kind)
                          : fmt::format("the verdict '{}'", verdict.status);
}

/// Throws InputError if the case has lost the program's failure.
void compare_on_the_target(const oracle::PythonProgram& program, const oracle::Verdict& original,
                           const Case& imported, const oracle::TargetOptions& target) {
  const oracle::Verdict verdict = oracle::Runner(target).check(imported);
  if (original.failed() && !verdict.shows(original.worst())) {
    throw InputError(
        "{} fails on {} ({}), and its case does not. `stridefuzz reduce` with -o SMALL.py keeps the failure",
        program.file, target.name, original.worst().message);
  }
  fmt::print(stderr, "On {}, the program has {}, and its case has {}.\n", target.name, outcome_of(original),
             outcome_of(verdict));
}

/// The file of `flags.paths`, imported if it is a Python program.
Case only_case(const Flags& flags) {
  oracle::Importer importer(flags.target());
  return repro::load_case(flags.paths.front(), importer);
}

}  // namespace

void refuse_to_overwrite_an_input(const Flags& flags) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(flags.output, ignored)) return;
  std::vector<Path> inputs = repro::files_in(flags.paths);
  // Such as my_pass.py in `--pass my_pass.py:NAME`.
  for (const std::string& word : flags.target().only_what_names_code().arguments())
    std::ranges::copy(split(word, ":"), std::back_inserter(inputs));
  for (const Path& input : inputs) {
    if (std::filesystem::equivalent(input, flags.output, ignored))
      throw InputError("-o would overwrite {}, which this command reads. Name another file", input.string());
  }
}

void write_output(const Flags& flags, std::string_view text) {
  if (flags.output.empty() || flags.output == "-") return fmt::print("{}", text);
  write_named_file(flags.output, text);
}

int compile(const Flags& flags) {
  oracle::Importer importer(flags.target());
  const std::vector<Path> paths = repro::programs_in(flags.paths);
  if (paths.empty())
    throw InputError("there is no case file or Python program in {}", flags.paths.front().string());
  std::string text;
  for (const Path& path : paths) {
    const Case program = repro::load_case(path, importer);
    try {
      text += make_in_child_process([&] {
        if (const std::string invalid = oracle::observe_untried(program).invalid; !invalid.empty())
          throw InputError("{} is not valid: {}", path.string(), invalid);
        return compiled_text(flags, program);
      });
    } catch (const Refusal& refusal) {
      throw InputError("{}: {}", path.string(), refusal.what());
    }
  }
  write_output(flags, text);
  return 0;
}

int operators(const Flags& flags) {
  write_output(flags, engine::print_operators());
  return 0;
}

int import_case(const Flags& flags) {
  if (!repro::is_python(flags.paths.front()))
    throw InputError("{} is no Python program: its name does not end in .py", flags.paths.front().string());
  const oracle::PythonProgram program = repro::read_python(flags.paths.front());
  oracle::TargetOptions target = flags.target();
  oracle::describe(target);
  const std::shared_ptr<oracle::ForkServer> python = oracle::ForkServer::of(target.python);
  const oracle::Import imported = import_with_its_operators(program, target);
  for (const std::string& caveat : imported.caveats)
    fmt::print(stderr, "{}: note: {}\n", program.file, caveat);
  if (flags.names_target) {
    const oracle::Verdict original = repro::Programs(flags.target()).check(program).verdict;
    compare_on_the_target(program, original, imported.program, target);
  }
  write_output(flags, print_case(imported.program));
  return 0;
}

int bugs(const Flags& flags) {
  write_output(flags, repro::bug_list());
  return 0;
}

int export_case(const Flags& flags) {
  const bool has_a_script = oracle::describe(flags.target()).repro.define_compiled != nullptr;
  const Case program = only_case(flags);
  Flags chosen = flags;
  if (!has_a_script) {
    chosen.campaign.target.name = oracle::target_for_export(program);
    chosen.names_target = true;
    complete_targets(chosen);
  }
  write_output(flags, make_in_child_process([&] {
                 const oracle::Reference eager = oracle::run_in_eager(program).reference;
                 if (flags.language == "cpp") return repro::export_cpp(program, eager);
                 // A script that needs only torch has its caches off.
                 return program.warm_cache ? repro::export_replay({&program, 1}, chosen.target())
                                           : repro::export_comparison(program, eager, chosen.target());
               }));
  return 0;
}

}  // namespace stridefuzz::cli
