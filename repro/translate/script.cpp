#include "repro/translate/script.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "corpus/format/print.h"
#include "oracle/targets/registry.h"
#include "repro/translate/export.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

constexpr std::string_view kPreamble =
#include "repro/translate/templates/preamble.py.inc"
    ;
constexpr std::string_view kReplay =
#include "repro/translate/templates/replay.py.inc"
    ;
constexpr std::string_view kObserver =
#include "repro/translate/templates/observer.py.inc"
    ;
constexpr std::string_view kComparison =
#include "repro/translate/templates/comparison.txt.inc"
    ;

std::string replay_statements(const std::vector<std::string>& texts, std::string_view suffix,
                              const oracle::TargetOptions& target) {
  std::string lines;
  for (const std::string& text : texts) {
    lines += "    [\n";
    for (const std::string_view line : split(text, "\n"))
      lines += fmt::format("        {},\n", quoted_literal(line));
    lines += "    ],\n";
  }
  std::vector<std::string> flags = target.arguments();
  std::ranges::transform(flags, flags.begin(), quoted_literal);
  return fmt::format("{}\ncases = [\n{}]\nsys.exit(replay(cases, {}, {}, [{}], {}))\n", kReplay, lines,
                     quoted_literal(suffix),
                     quoted_literal(std::filesystem::read_symlink("/proc/self/exe").string()),
                     fmt::join(flags, ", "), quoted_literal(std::filesystem::current_path().string()));
}

/// A script for the real device, of what a simulated one has shown. No script can see a kernel's fault
/// itself.
std::pair<std::string, oracle::Mismatch> heading_and_symptom(const oracle::TargetOptions& target,
                                                             oracle::Mismatch failure) {
  if (failure.check == "kernels") failure.check = "values";
  return {fmt::format("# This was found on a simulated GPU, and has not run on a real one. Without a GPU:\n"
                      "#   stridefuzz replay repro.py {}\n",
                      comment_text(target.flags())),
          failure};
}

}  // namespace

std::string indented(std::string_view statements) {
  std::string text;
  if (statements.ends_with('\n')) statements.remove_suffix(1);
  for (const std::string_view line : split(statements, "\n"))
    text += line.empty() ? "\n" : fmt::format("    {}\n", line);
  return text;
}

std::string script_preamble(const Case& program) {
  std::string text;
  for (const std::string& line : program.notes.lines)
    text += line.empty() ? "#\n" : "# " + comment_text(line) + "\n";
  return fmt::format("{}{}\n", text, kPreamble);
}

std::string main_block(std::string_view statements) {
  return "if __name__ == \"__main__\":\n" + indented(statements);
}

std::string main_block(const Observer& observer) {
  using fmt::arg;
  const std::string body = fmt::format(
      fmt::runtime(kComparison), arg("observer", kObserver), arg("compile", indented(observer.compile)),
      arg("context", observer.context.empty() ? "contextlib.nullcontext()" : observer.context),
      arg("wanted", observer.wanted), arg("load", observer.load),
      arg("caches", observer.with_caches ? "True" : "False"));
  // In a function, so that its names do not meet the program's.
  return main_block(
      fmt::format("\ndef compare_with_eager():\n{}\nsys.exit(compare_with_eager())\n", indented(body)));
}

std::string exception_type_of(const oracle::Mismatch& failure) {
  const std::string_view line = first_line(failure.log);
  const std::string_view type = line.substr(0, line.find_first_of(": "));
  return std::string(failure.kind == oracle::Kind::Error && contains(line, ":") ? type : "");
}

void ScriptTolerance::cover(const oracle::Elements& elements) {
  const std::size_t parts = oracle::parts_of(elements.dtype);
  for (std::size_t i = 0; i < elements.tolerance.size() / parts; ++i) {
    const double bound = elements.tolerance[i * parts] + (parts == 2 ? elements.tolerance[i * parts + 1] : 0);
    const double size = std::abs(elements[i]);
    if (16 * bound < size) relative = std::max(relative, bound / size);
    if (16 * bound >= size && std::isfinite(bound)) absolute = std::max(absolute, bound);
  }
}

std::string export_repro(const Case& program, const oracle::Reference& reference,
                         const oracle::TargetOptions& target, const oracle::Mismatch& failure) {
  if (const auto real = oracle::describe(target).simulated) {
    const auto [heading, symptom] = heading_and_symptom(target, failure);
    return heading +
           export_comparison(program, reference, *real, failure.check == "kernels" ? nullptr : &symptom);
  }
  const oracle::ReproRecipe recipe = oracle::describe(target).repro;
  // A script that needs only torch has its caches off.
  if (recipe.define_compiled && !program.warm_cache)
    return export_comparison(program, reference, target, &failure);
  const std::string own = recipe.main ? recipe.main(program, failure) : "";
  if (own.empty()) return export_replay({&program, 1}, target);
  return fmt::format("{}{}\n\n{}", script_preamble(program), oracle::print_python(program), main_block(own));
}

std::string export_replay(std::span<const Case> cases, const oracle::TargetOptions& target) {
  std::vector<std::string> texts;
  for (const Case& program : cases) texts.push_back(print_case(program));
  // A replay needs no torch, so it comes before that is imported.
  return fmt::format("{}{}\n{}", script_preamble(cases.back()),
                     main_block(replay_statements(texts, ".case", target)),
                     oracle::print_python(cases.back()));
}

std::string export_replay(const oracle::PythonProgram& program, const oracle::TargetOptions& target) {
  return fmt::format("{}\n{}", kPreamble, main_block(replay_statements({program.source}, ".py", target)));
}

std::vector<std::string> standalone_scripts(const oracle::PythonProgram& program,
                                            const oracle::TargetOptions& target,
                                            const oracle::Mismatch& failure) {
  if (const auto real = oracle::describe(target).simulated) {
    const auto [heading, symptom] = heading_and_symptom(target, failure);
    std::vector<std::string> scripts = standalone_scripts(program, *real, symptom);
    for (std::string& script : scripts) script.insert(0, heading);
    return scripts;
  }
  const oracle::ReproRecipe recipe = oracle::describe(target).repro;
  // A hang would only take its time once more.
  if (!recipe.compile_a_program || failure.kind == oracle::Kind::Timeout) return {};
  std::string future;  // Python takes these only at the top of a file.
  std::string source;
  for (const std::string_view line : split(program.source, "\n"))
    (line.starts_with("from __future__ import ") ? future : source) += fmt::format("{}\n", line);
  source.pop_back();
  const std::string tolerance =
      target.has_tolerance() ? fmt::format("({}, {})", std::max(target.rtol, 0.0), std::max(target.atol, 0.0))
                             : "None";
  const std::string wanted =
      fmt::format("[{}], {}, {}, raises={}, tolerance={}", quoted_literal(failure.check), failure.call,
                  quoted_literal(failure.message), quoted_literal(exception_type_of(failure)), tolerance);
  const auto script = [&](bool with_caches) {
    const Observer main{recipe.compile_a_program(), recipe.around_compiled, wanted,
                        fmt::format("load(__file__, {})", quoted_literal(target.device)), with_caches};
    return fmt::format(
        "# The program is at the end of this file. What comes first compares it with eager.\n{}{}\n{}\n\n{}",
        future, kPreamble, main_block(main), source);
  };
  // One call can leave a wrong graph in the caches for the next. With empty ones, every kernel is built anew.
  if (failure.call == 0) return {script(false)};
  return {script(false), script(true)};
}

}  // namespace stridefuzz::repro
