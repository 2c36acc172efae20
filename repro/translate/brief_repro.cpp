#include "repro/translate/brief_repro.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <regex>

#include "corpus/format/edit.h"
#include "oracle/runner/eager_run.h"
#include "oracle/targets/registry.h"
#include "repro/translate/named_elements.h"
#include "repro/translate/script.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

using oracle::Kind;

/// What `run` does for one check. {a} and {b} are the tensors that the failure is about.
struct Comparison {
  std::string_view check;
  std::string_view subject;  // The last subject must begin so.
  std::string_view what;
  std::string_view before;
  std::string_view result;
  bool is_a_tensor = false;
  bool goes_on = false;  // To `after` and the backward.
};

constexpr std::string_view kKeepStorage = "storage = {b}.untyped_storage()\n";
constexpr std::string_view kKeepVersion = "version = {a}._version\n";
constexpr std::string_view kStrides = "[stride for stride, size in zip({a}.stride(), {a}.shape) if size > 1]";
constexpr std::string_view kGradient = "torch.zeros_like(leaf) if leaf.grad is None else leaf.grad";

constexpr auto kComparisons = std::to_array<Comparison>({
    {"values", "", "{A}", "", "{a}.detach()", true},
    {"later-values", "", "{A}, in the end,", "", "{a}.detach()", true, true},
    {"input-storages", "", "{A}", "whole = {a}.new_empty(0).set_({a}.untyped_storage())\n",
     "whole.set_(whole.untyped_storage())", true},
    {"gradients", "a leaf behind", "the gradient of {A}",
     "node = {a}.grad_fn\nwhile not hasattr(node, \"variable\"):\n    node = node.next_functions[0][0]\nleaf "
     "= node.variable\n",
     kGradient, true, true},
    {"gradients", "the base of", "the gradient of {A}", "leaf = {a}._base\n", kGradient, true, true},
    {"gradients", "", "the gradient of {A}", "", "torch.zeros_like({a}) if {a}.grad is None else {a}.grad",
     true, true},
    {"sizes", "", "the shape of {A}", "", "{a}.shape"},
    {"dtypes", "", "the dtype of {A}", "", "{a}.dtype"},
    {"shared-storage", "the storage of", "whether {A} is on {B}", kKeepStorage,
     "{a}.untyped_storage()._cdata == storage._cdata"},
    {"shared-storage", "", "whether {A} and {B} share a storage", "", "torch._C._is_alias_of({a}, {b})"},
    {"returned-inputs", "", "whether {B} is {A} itself", "", "{b} is {a}"},
    {"output-identity", "", "whether {B} is {A} itself", "", "{b} is {a}"},
    {"input-bases", "", "whether {A} is a view of {B}", "",
     "{a}._base is ({b} if {b}._base is None else {b}._base)"},
    {"common-bases", "", "whether {A} and {B} have one base", "",
     "len({{id(t if t._base is None else t._base) for t in ({a}, {b})}}) == 1"},
    {"requires-grad", "", "requires_grad of {A}", "", "{a}.requires_grad"},
    {"is-leaf", "", "is_leaf of {A}", "", "{a}.is_leaf"},
    {"version-moves", "", "whether the version of {A} moves", kKeepVersion, "{a}._version != version"},
    {"version-stays", "", "whether the version of {A} moves", kKeepVersion, "{a}._version != version"},
    {"input-layouts", "", "the offset or a stride of {A}", "",
     "{a}.storage_offset(), [stride for stride, size in zip({a}.stride(), {a}.shape) if size > 1]"},
    {"significant-strides", "", "a stride of {A}", "", kStrides},
});
constexpr Comparison kRuns{.goes_on = true};

constexpr std::string_view kCompareTensors =
#include "repro/translate/templates/compare_tensors.txt.inc"
    ;
constexpr std::string_view kCompareFacts =
#include "repro/translate/templates/compare_facts.txt.inc"
    ;
constexpr std::string_view kExpectNoError =
#include "repro/translate/templates/expect_no_error.txt.inc"
    ;

/// Those of torch.testing.assert_close.
ScriptTolerance default_tolerance(DType dtype) {
  switch (oracle::part_of(dtype)) {
    case DType::Float16: return {1e-3, 1e-5};
    case DType::BFloat16: return {1.6e-2, 1e-5};
    case DType::Float32: return {1.3e-6, 1e-5};
    case DType::Float64: return {1e-7, 1e-7};
    default: return {};
  }
}

/// "input 2", wherever it stands in a subject.
struct Handle {
  std::string role;
  std::size_t index = 0;
};

Handle handle_in(const std::string& subject) {
  std::smatch match;
  if (!std::regex_search(subject, match, std::regex(R"((input|output|result) (\d+))"))) return {};
  return {match[1], std::stoul(match[2])};
}

/// Null if the run has none of that name.
const oracle::Elements* compared_in(const oracle::Run& run, const oracle::Mismatch& failure) {
  if (failure.call >= run.size() || failure.subjects.empty()) return nullptr;
  const oracle::Observation& call = run[failure.call];
  if (failure.check == "gradients") {
    const auto found = std::ranges::find(call.gradients, failure.subjects[0], &oracle::Gradient::leaf);
    return found != call.gradients.end() && found->values ? &*found->values : nullptr;
  }
  const auto [role, index] = handle_in(failure.subjects[0]);
  if (failure.check == "input-storages") return &call.inputs.at(index).storage;
  const auto& tensors = role == "result"            ? call.extras
                        : failure.check == "values" ? call.tensors
                                                    : call.at_end;
  const std::size_t place = role == "output" ? call.inputs.size() + index : index;
  return place < tensors.size() ? &tensors[place].values : nullptr;
}

std::string run_in_float64(Case program, const oracle::Mismatch& failure) {
  for (Block* block : blocks_of(program)) {
    for (Statement& statement : block->statements) {
      for_each_expr(statement, [](Expr& expr) {
        if (expr == Expr(DType::Float16) || expr == Expr(DType::BFloat16) || expr == Expr(DType::Float32))
          expr = DType::Float64;
      });
    }
  }
  const oracle::Reference precise = oracle::run_in_eager(program).reference;
  const oracle::Elements* elements = precise.invalid.empty() ? compared_in(precise.run, failure) : nullptr;
  if (elements == nullptr || elements->dtype != DType::Float64) return "";
  std::vector<double> values;
  for (std::size_t i = 0; i < elements->size(); ++i) values.push_back((*elements)[i].real());
  return fmt::format("[{:.9g}]", fmt::join(values, ", "));
}

class BriefExporter {
 public:
  BriefExporter(const Case& program, const oracle::TargetOptions& options, const oracle::Mismatch& failure,
                const oracle::Reference& reference, const Comparison& comparison)
      : program_(program),
        options_(options),
        failure_(failure),
        reference_(reference),
        comparison_(comparison) {}

  BriefRepro write(const std::string& define_compiled) const {
    const std::string definitions =
        fmt::format("{}\n\n{}\n\n", oracle::print_python(program_, options_.device), run_function());
    const std::string assertion =
        comparison_.is_a_tensor
            ? fmt::format("torch.testing.assert_close(actual, expected, equal_nan=True{})",
                          tolerance_arguments())
            : "assert actual == expected";
    const bool only_runs = comparison_.result.empty();
    const std::string main =
        fmt::format(fmt::runtime(only_runs                 ? kExpectNoError
                                 : comparison_.is_a_tensor ? kCompareTensors
                                                           : kCompareFacts),
                    fmt::arg("what", filled(comparison_.what)), fmt::arg("assertion", assertion),
                    fmt::arg("sign", quoted_literal(exception_type_of(failure_))));
    const std::string checks =
        only_runs ? "run(fn)\nrun(compiled)\n" : "expected, actual = run(fn), run(compiled)\n" + assertion;
    return {.script = script_preamble(program_) + definitions + main_block(define_compiled + main),
            .test = fmt::format("{}{}def test_matches_eager():\n{}",
                                contains(define_compiled, "sys.") ? "import sys\n" : "", definitions,
                                indented(define_compiled + checks)),
            .float64 = measured_tolerance().relative + measured_tolerance().absolute > 0
                           ? run_in_float64(program_, failure_)
                           : ""};
  }

 private:
  bool has_one_output() const { return program_.fn.returns.size() == 1 && !program_.after; }

  std::string expression_of(const Handle& handle) const {
    if (handle.role == "output" && has_one_output()) return "output";
    return fmt::format("{}[{}]", handle.role == "input" ? "args" : handle.role + "s", handle.index);
  }

  std::string filled(std::string_view text) const {
    const std::string first = failure_.subjects.empty() ? "" : failure_.subjects.front();
    const std::string last = failure_.subjects.empty() ? "" : failure_.subjects.back();
    return fmt::format(fmt::runtime(text), fmt::arg("A", first), fmt::arg("B", last),
                       fmt::arg("a", expression_of(handle_in(first))),
                       fmt::arg("b", expression_of(handle_in(last))));
  }

  /// With the weights that the oracle has used.
  std::string backward() const {
    const oracle::Observation& call = reference_.run[failure_.call];
    std::vector<std::string> roots;
    for (const std::size_t place : call.roots) {
      const std::size_t handle = place % call.handles();
      const bool is_an_input = handle < call.inputs.size();
      roots.push_back(fmt::format("{}: {}{}", place,
                                  expression_of({is_an_input ? "input" : "output",
                                                 is_an_input ? handle : handle - call.inputs.size()}),
                                  place == handle ? "" : "._base"));
    }
    if (roots.empty()) return "";
    return fmt::format(
        "roots = {{{}}}\n"
        "weights = [((torch.arange(t.numel()) + k) % 5 + 1).view(t.shape).to(t) for k, t in roots.items()]\n"
        "torch.autograd.backward(list(roots.values()), weights)\n",
        fmt::join(roots, ", "));
  }

  std::string run_function() const {
    const bool runs_after = comparison_.goes_on && program_.after;
    std::string later = runs_after ? "after(args, outputs)\n" : "";
    const std::string result =
        comparison_.result.empty() ? "" : "return " + filled(comparison_.result) + "\n";
    if (contains(result, "results[")) later.insert(0, "results = ");
    if (comparison_.goes_on) later += backward();
    std::string call = oracle::needs_a_caller(program_) ? "call(f, *args)" : "f(*args)";
    if (contains(later + result, "output"))
      call = fmt::format("{} = {}{}", has_one_output() ? "output" : "outputs", call,
                         program_.fn.returns.empty() ? " or ()" : "");
    const std::string one_call = fmt::format("{}{}\n{}", filled(comparison_.before), call, later);
    const std::string calls = failure_.call == 0 ? "args = calls()[0]\n" + one_call
                                                 : fmt::format("for args in calls(){}:\n{}",
                                                               failure_.call + 1 == program_.calls.size()
                                                                   ? ""
                                                                   : fmt::format("[:{}]", failure_.call + 1),
                                                               indented(one_call));
    return "def run(f):\n" + indented(calls + result);
  }

  ScriptTolerance measured_tolerance() const {
    ScriptTolerance found;
    if (const oracle::Elements* elements =
            comparison_.is_a_tensor ? compared_in(reference_.run, failure_) : nullptr)
      found.cover(*elements);
    return found;
  }

  /// PyTorch wants its default tolerances in a report, so others are given only where those could fail by
  /// rounding.
  std::string tolerance_arguments() const {
    if (options_.has_tolerance())
      return fmt::format(", rtol={}, atol={}", std::max(options_.rtol, 0.0), std::max(options_.atol, 0.0));
    const auto [relative, absolute] = measured_tolerance();
    if (relative + absolute == 0) return "";
    const ScriptTolerance usual = default_tolerance(compared_in(reference_.run, failure_)->dtype);
    if (relative <= usual.relative && absolute <= usual.absolute) return "";
    // A tenth more, since they are printed with two digits.
    return fmt::format(", rtol={:.2g}, atol={:.2g}", std::max(1.1 * relative, usual.relative),
                       std::max(1.1 * absolute, usual.absolute));
  }

  const Case& program_;
  const oracle::TargetOptions& options_;
  const oracle::Mismatch& failure_;
  const oracle::Reference& reference_;
  const Comparison& comparison_;
};

const Comparison* comparison_for(const oracle::Mismatch& failure) {
  if (!oracle::is_silent(failure.kind)) return &kRuns;
  const auto* found = std::ranges::find_if(kComparisons, [&](const Comparison& one) {
    return one.check == failure.check && !failure.subjects.empty() &&
           failure.subjects.back().starts_with(one.subject);
  });
  return found == kComparisons.end() ? nullptr : found;
}

}  // namespace

std::optional<BriefRepro> export_brief_repro(const Case& program, const oracle::Reference& reference,
                                             const oracle::TargetOptions& options,
                                             const oracle::Mismatch& given) {
  const oracle::ReproRecipe recipe = oracle::describe(options).repro;
  oracle::Mismatch failure = given;
  if (failure.kind == Kind::Crash || failure.kind == Kind::Timeout) failure.call = program.calls.size() - 1;
  const Comparison* comparison = comparison_for(failure);
  if (!recipe.define_compiled || !recipe.around_compiled.empty() || program.warm_cache ||
      comparison == nullptr)
    return std::nullopt;
  const bool eager_stops = std::ranges::any_of(
      reference.run, [](const oracle::Observation& call) { return !call.stopped.empty(); });
  if (failure.call >= reference.run.size() || (comparison->goes_on && eager_stops) ||
      (comparison->is_a_tensor &&
       (!undefined_elements(reference.run).empty() || !reference.layout_dependence.empty())))
    return std::nullopt;
  return BriefExporter(program, options, failure, reference, *comparison)
      .write(recipe.define_compiled(program, reference));
}

}  // namespace stridefuzz::repro
