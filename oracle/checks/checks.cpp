#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <regex>

#include "corpus/format/print.h"
#include "oracle/checks/each.h"
#include "oracle/checks/evidence.h"
#include "oracle/checks/omissions.h"
#include "oracle/checks/picture.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

constexpr auto kChecks = std::to_array<Check>({
    {"kernels", Kind::Values, nullptr},
    {"values", Kind::Values, checks::values},
    {"input-storages", Kind::Values, checks::input_storages},
    {"base-values", Kind::Values, checks::base_values},
    {"later-values", Kind::Values, checks::later_values},
    {"state", Kind::Values, checks::state},
    {"gradients", Kind::Gradients, checks::gradients},
    {"gradient-presence", Kind::Gradients, checks::gradient_presence},
    {"backward-stops", Kind::Gradients, checks::backward_stops},
    {"dtypes", Kind::Shape, checks::dtypes},
    {"sizes", Kind::Shape, checks::sizes},
    {"shared-storage", Kind::Aliasing, checks::shared_storage},
    {"write-through", Kind::Aliasing, checks::write_through},
    {"returned-inputs", Kind::ViewNess, checks::returned_inputs},
    {"output-identity", Kind::ViewNess, checks::output_identity},
    {"input-bases", Kind::ViewNess, checks::input_bases},
    {"common-bases", Kind::ViewNess, checks::common_bases},
    {"bases", Kind::ViewNess, checks::bases},
    {"requires-grad", Kind::RequiresGrad, checks::requires_grad},
    {"is-leaf", Kind::RequiresGrad, checks::is_leaf},
    {"errors", Kind::Error, nullptr},
    {"version-moves", Kind::Version, checks::version_moves},
    {"version-stays", Kind::Version, checks::version_stays},
    {"versions", Kind::Version, checks::versions},
    {"shared-counters", Kind::Version, checks::shared_counters},
    {"input-layouts", Kind::Strides, checks::input_layouts},
    {"significant-strides", Kind::Strides, checks::significant_strides},
    {"layouts", Kind::Strides, checks::layouts},
    {"rejections", Kind::Accepts, nullptr},
});

bool has(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

std::string provenance(const Block& fn, const Statement& statement) {
  std::string text = fmt::format("seq {}", &statement - fn.statements.data());
  if (statement.position.line > 0) text += fmt::format(", line {}", statement.position.line);
  for (const auto& [key, value] : statement.annotations)
    text += fmt::format(" @{}={}", key, print_expr(value, fn));
  return text;
}

/// What the target raised where eager did not.
std::string_view unexpected_error(const Observation& eager, const Observation& target) {
  if (!target.error.empty()) return target.error;
  const bool eager_got_further = eager.stopped.empty() || (eager.finished_after && !target.finished_after);
  return eager_got_further ? std::string_view(target.stopped) : "";
}

void compare_call(const Sides& sides, std::size_t call, const std::string& when, const Contract& contract,
                  Verdict& verdict) {
  const auto report = [&](Mismatch mismatch) {
    mismatch.message = when + mismatch.message;
    mismatch.call = call;
    mismatch.subjects = sides.subjects;
    if (std::ranges::count(verdict.mismatches, mismatch.check, &Mismatch::check) == 0)
      verdict.mismatches.push_back(std::move(mismatch));
  };
  if (const std::string_view error = unexpected_error(sides.eager, sides.target); !error.empty()) {
    const std::string& fault = sides.target.details.kernel_fault;
    if (!fault.empty() && contract.promises("kernels")) {
      report(kernel_fault(fault, error));
    } else if (fault.empty() && contract.promises("errors")) {
      const std::string& where = sides.target.details.where;
      report({Kind::Error, "errors",
              fmt::format("eager runs, but the target raises{}: {:.400}",
                          where.starts_with('<') || !contains(where, ":") ? "" : " at " + where,
                          first_line(error)),
              fingerprint_of(error), std::string(error)});
    } else {
      verdict.reason = kErrorsAreSkipped;
    }
  }
  if (!sides.target.error.empty()) return;
  if (sides.target.handles() != sides.handles() || sides.target.inputs.size() != sides.inputs()) {
    if (const Difference lost = checks::state(sides)) return report({Kind::Values, "state", *lost});
    return report({Kind::Shape, "sizes",
                   fmt::format("eager returns {} tensors, and the target {}",
                               sides.handles() - sides.inputs(), sides.target.handles() - sides.inputs())});
  }
  auto next_promise = contract.promised.begin();  // They are mostly in this order, which spares a search.
  for (const auto& [name, kind, run] : kChecks) {
    const bool is_next = next_promise != contract.promised.end() && *next_promise == name;
    if (is_next) ++next_promise;
    const bool promised = is_next || contract.promises(name);
    sides.subjects.clear();
    const Difference difference =
        run != nullptr && (promised || has(contract.best_effort, name)) ? run(sides) : std::nullopt;
    if (difference && promised) report({kind, std::string(name), *difference});
    if (difference && !promised) verdict.notes.push_back(fmt::format("missed a best effort: {}", name));
  }
  record_evidence(sides, call, contract, verdict);
}

/// With dynamic shapes a message has "_*s_ + _" where it would have had "_". Autograd names an operator by
/// its node, as in "output _ of Fill_".
std::string without_symbols_and_nodes(const std::string& fingerprint) {
  static const std::regex size(R"(\b[su]?_(( ?(\*\*|//|[*+%]) ?| _ )[su]?_)*(?!\w))");
  static const std::regex node(R"((is output _ of|Output _ of|Node) [\w:]+)");
  return std::regex_replace(std::regex_replace(fingerprint, size, "_"), node, "$1 _");
}

}  // namespace

Mismatch kernel_fault(const std::string& kind, std::string_view error) {
  const std::string_view line = first_line(error);
  return {Kind::Values, "kernels",
          fmt::format("{:.800}", line.substr(std::min(line.find(kind), line.size()))), kind,
          std::string(error)};
}

std::span<const Check> all_checks() { return kChecks; }

std::string Sides::name(std::size_t place) const {
  if (place >= handles()) {
    const std::string viewing = name(place - handles());
    subjects.back().insert(0, "the base of ");
    return "the base of " + viewing;
  }
  subjects.push_back(place < inputs() ? fmt::format("input {}", place)
                                      : fmt::format("output {}", place - inputs()));
  if (place < eager.names.size()) return eager.names[place];
  if (place < inputs())
    return fn == nullptr ? fmt::format("input {}", place)
                         : fmt::format("input {} ({})", place, fn->names[place]);
  const std::size_t output = place - inputs();
  if (fn == nullptr) return fmt::format("output {}", output);
  const Var var = fn->returns[output];
  const auto source = std::ranges::find_if(
      fn->statements, [&](const Statement& s) { return std::ranges::count(s.results, var) > 0; });
  return fmt::format("output {} ({}{})", output, fn->name(var),
                     source == fn->statements.end() ? "" : ", " + provenance(*fn, *source));
}

std::string Sides::storage_name(std::size_t input) const {
  const std::string owner = name(input);
  subjects.back().insert(0, "the storage of ");
  return "the storage that " + owner + " came with";
}

std::string Sides::annotated_statements() const {
  std::vector<std::string> parts;
  for (const Statement& statement :
       fn != nullptr ? std::span(fn->statements) : std::span<const Statement>()) {
    if (!statement.annotations.empty()) parts.push_back(provenance(*fn, statement));
  }
  return parts.empty() ? "" : fmt::format(" (in a fn with {})", fmt::join(parts, "; "));
}

Contract Contract::everything() {
  Contract contract;
  for (const Check& check : kChecks) contract.promised.emplace_back(check.name);
  return contract;
}

void Contract::tighten() {
  promised.insert(promised.end(), best_effort.begin(), best_effort.end());
  best_effort.clear();
}

void Contract::drop(const std::vector<std::string>& names) {
  const std::vector<std::string> known = everything().promised;
  for (const std::string& name : names) {
    if (!has(known, name))
      throw InputError("there is no check '{}'; the nearest is '{}'", name, nearest(name, known));
    std::erase(promised, name);
    std::erase(best_effort, name);
  }
}

Verdict compare(const Run& eager, const Run& target, const Contract& contract, const Block* fn) {
  Verdict verdict;
  for (std::size_t call = 0; call < target.size(); ++call) {
    if (target[call].details.was_skipped) continue;
    compare_call({eager[call], target[call], fn}, call,
                 eager.size() > 1 ? fmt::format("in call {}, ", call + 1) : "", contract, verdict);
    std::ranges::stable_sort(verdict.mismatches, {}, &Mismatch::kind);
    if (!verdict.mismatches.empty() && verdict.worst().picture.empty() && eager[call].names.empty()) {
      const Observation drawn =
          contract.promises("shared-storage") ? target[call] : placed_like(eager[call], target[call]);
      verdict.mismatches.front().picture = picture_of(eager[call], &drawn, fn, verdict.worst());
    }
  }
  return decided(std::move(verdict));
}

std::string fingerprint_of(std::string_view message) {
  constexpr std::size_t kLongest = 160;
  std::string fingerprint;
  int depth = 0;
  char quote = 0;
  char previous = ' ';
  bool names_operator = false;
  for (const char c : first_line(message)) {
    const bool opens_quote = quote == 0 && (c == '"' || c == '\'' || c == '`') &&
                             std::isalpha(static_cast<unsigned char>(previous)) == 0;
    const bool hidden = depth > 0 || quote != 0;
    quote = opens_quote ? c : c == quote ? '\0' : quote;
    if (quote == 0 && contains("([{<", {&c, 1})) ++depth;
    if (quote == 0 && depth > 0 && contains(")]}>", {&c, 1})) --depth;
    const bool is_in_a_name = std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.';
    names_operator =
        is_in_a_name && (names_operator || fingerprint.ends_with("aten::") || fingerprint.ends_with("aten."));
    const bool varies = names_operator || hidden || depth > 0 || quote != 0 ||
                        std::isdigit(static_cast<unsigned char>(c)) != 0 || (c == '-' && previous == ' ');
    if (!varies || !fingerprint.ends_with('_')) fingerprint += varies ? '_' : c;
    previous = c;
  }
  for (const char* dtype : {"ComplexFloat", "ComplexDouble", "BFloat_", "Half", "Float", "Double", "Byte",
                            "Char", "Short", "Int", "Long", "Bool"})
    fingerprint = replace_all(fingerprint, fmt::format(" {} ", dtype), " _ ");
  return without_symbols_and_nodes(fingerprint.substr(0, 2 * kLongest)).substr(0, kLongest);
}

}  // namespace stridefuzz::oracle
