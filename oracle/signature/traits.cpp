#include "oracle/signature/traits.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <regex>

#include "corpus/format/constructs.h"
#include "corpus/format/edit.h"
#include "oracle/observe/observation.h"
#include "oracle/validity/rehearsal.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

using Effect = Schema::Effect;

constexpr std::string_view kNoOp = "arithmetic that changes nothing";

/// Operators that compilers treat alike go by one name.
std::string_view common_name(const Statement& statement) {
  static const std::map<std::string_view, std::string_view> names{{"narrow", "slice"},
                                                                  {"t", "transpose"},
                                                                  {"permute", "transpose"},
                                                                  {"reshape", "view"},
                                                                  {"reshape_as", "view"},
                                                                  {"view_as", "view"},
                                                                  {"expand_as", "expand"},
                                                                  {"broadcast_to", "expand"},
                                                                  {"resize_as_", "resize_"},
                                                                  {"split", "unbind"},
                                                                  {"split_with_sizes", "unbind"},
                                                                  {"chunk", "unbind"},
                                                                  {"zero_", "fill_"},
                                                                  {"t_", "transpose_"},
                                                                  {"_to_copy", "to"},
                                                                  {"unsafe_chunk", "unsafe_split"},
                                                                  {"unsafe_split_with_sizes", "unsafe_split"},
                                                                  {"_fused_adamw_", "_fused_adam_"}};
  if (statement.op.starts_with("_foreach_")) return "_foreach_";
  const auto found = names.find(statement.name());
  const std::string_view name = found == names.end() ? statement.name() : found->second;
  const Expr other = statement.arguments.size() == 2 ? statement.arguments[1] : Expr();
  const auto is = [&](int number) {
    return other == Expr(number) || other == Expr(static_cast<double>(number));
  };
  const bool adds_zero = (name == "add" || name == "sub") && is(0);
  return adds_zero || ((name == "mul" || name == "div") && is(1)) ? kNoOp : name;
}

bool is_a_feature(std::string_view op) {
  return runs_helpers(op) || op == "rebind" || op == "register_hook" || op == "retain_grad";
}

void add_statement_traits(const Block& fn, Traits& traits) {
  std::vector<Traits> views_behind(fn.names.size());
  for (const Statement& statement : fn.statements) {
    if (statement.op.starts_with("sym_") || is_a_feature(statement.op)) continue;
    const std::string name(common_name(statement));
    const std::optional<Var> subject = subject_of(statement);
    Traits behind = subject ? views_behind[index_of(*subject)] : Traits();
    const auto add = [&](const char* general, std::string_view plainest) {
      traits.insert(general);
      if (name != plainest) traits.insert(statement.keyword("out") != nullptr ? "out=" : name);
    };
    switch (effect_of(statement)) {
      case Effect::View:
        add("a view", "alias");
        behind.insert("a view");
        if (name != "alias") behind.insert(name);
        break;
      case Effect::Write:
        add("a write", "add_");
        for (const std::string& view : behind) traits.insert("write through " + view);
        break;
      case Effect::Relayout:
        add(name == "set_" ? "set_" : "a relayout", "unsqueeze_");
        if (name == "set_" && statement.op != "set_.source_Tensor")
          traits.insert(statement.arguments.size() > 1 ? "set_ by layout" : "set_ to nothing");
        if (!behind.empty()) traits.insert("relayout of a view");
        break;
      case Effect::Compute: add("a computation", "add"); behind.clear();
    }
    for (const Var result : statement.results) views_behind[index_of(result)] = behind;
  }
}

/// The text does not say whether an `out=` resizes, or which dtypes a `set_` meets.
void add_changes_in_place(const Case& program, Traits& traits) {
  if (!traits.contains("out=") && !traits.contains("resize_") && !traits.contains("set_")) return;
  Rehearsal rehearsal;
  if (!rehearsal.execute(program.calls[0]) || !rehearsal.enter_fn(program.calls[0].returns, program.fn))
    return;
  for (const Statement& statement : program.fn.statements) {
    const std::optional<Var> subject = subject_of(statement);
    const auto before = subject ? rehearsal.tensor(*subject) : std::nullopt;
    if (!rehearsal.execute(statement, !statement.results.empty(), program.fn.helpers)) return;
    if (!before) continue;
    const bool resizes = common_name(statement) == "resize_" ||
                         (statement.keyword("out") != nullptr &&
                          rehearsal.tensor(*subject).value_or(*before).sizes != before->sizes);
    if (resizes) traits.emplace("a resize");
    const auto has_another_dtype = [&](Var var) {
      return rehearsal.tensor(var).value_or(*before).dtype != before->dtype;
    };
    if (statement.name() == "set_" && std::ranges::any_of(uses_of(statement), has_another_dtype))
      traits.emplace("set_ from another dtype");
  }
}

void add_special_values(const Expr& expr, Traits& traits) {
  for (const Expr& item : expr.items) add_special_values(item, traits);
  if (const std::string_view name = special_value_in(expr); !name.empty()) traits.emplace(name);
}

/// Each of these is for another guard to catch.
void add_changes_between_calls(const Run& run, Traits& traits) {
  for (std::size_t call = 1; call < run.size(); ++call) {
    const Observation& before = run[call - 1];
    const Observation& now = run[call];
    for (std::size_t a = 0; a < std::min(before.inputs.size(), now.inputs.size()); ++a) {
      if (before.tensors[a].offset != now.tensors[a].offset) traits.insert("an input moves");
      for (std::size_t b = 0; b < a; ++b) {
        const auto are_one = [&](const Observation& at) {
          return at.tensors[a].object == at.tensors[b].object;
        };
        const auto share = [&](const Observation& at) {
          return at.inputs[a].storage_on_entry == at.inputs[b].storage_on_entry;
        };
        if (are_one(before) && !are_one(now)) traits.insert("one input becomes two");
        if (share(before) != share(now))
          traits.insert(share(now) ? "inputs come together" : "inputs come apart");
      }
    }
  }
}

}  // namespace

std::optional<Var> subject_of(const Statement& statement) {
  const Schema& schema = *find_schema(statement.op);
  const std::vector<const Expr*> given = schema.bind(statement);
  std::optional<Var> first;
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i] == nullptr || schema.arguments[i].type != Schema::Type::Tensor) continue;
    const Expr& tensor = given[i]->items.empty() ? *given[i] : given[i]->items[0];
    if (tensor.kind != Expr::Kind::Variable) continue;
    if (schema.arguments[i].written) return tensor.var();
    if (!first) first = tensor.var();
  }
  return first;
}

std::string_view special_value_in(const Expr& expr) {
  const double size = std::abs(expr.kind == Expr::Kind::Int ? static_cast<double>(expr.integer) : expr.real);
  if (std::isnan(size)) return "a NaN";
  if (std::isinf(size)) return "an infinity";
  if (size == 0) return std::signbit(expr.real) ? "a negative zero" : "";
  return size < 1e-7 || (size > 30'000 && expr.integer != INT64_MAX) ? "an extreme number" : "";
}

Traits traits_of_python(const std::string& source) {
  static const std::regex telling(
      R"(\.[A-Za-z_]\w{0,99}|\b[A-Za-z_]\w{1,99}(?=\()|[-+*/|&^=!<>]=|//|\*\*|<<|>>| [%|&^] |)"
      R"(\b(del|for|if|in|is|match|nonlocal|not|raise|try|while|with|yield)\b)");
  // What only gives the program its form.
  static const std::regex frame(
      R"(#.*|^(import|from) .*|if call == \d+:|type\(error\)\.__name__|^\s*(class|def) [A-Za-z]\w*)");
  constexpr std::size_t kLongestLine = 500;  // A regex takes a frame of the stack for each character.
  static const std::regex definition(R"(^\s*(?:(?:class|def) ([A-Za-z]\w*)|(?:self\.)?([A-Za-z]\w*) = ))");
  Traits traits{"in Python"};
  std::set<std::string> own_names;
  for (const std::string_view whole : split(source, "\n")) {
    const std::string line(whole.substr(0, kLongestLine));
    if (std::smatch name; std::regex_search(line, name, definition))
      own_names.insert(name.str(1) + name.str(2));
    const std::string code = std::regex_replace(line, frame, "");
    for (std::sregex_token_iterator token(code.begin(), code.end(), telling), end; token != end; ++token)
      traits.insert(replace_all(token->str(), " ", ""));
  }
  for (const char* everywhere : {"fn", "matrix", ".arange", ".view", "super", "__init__", ".__init__"})
    traits.erase(everywhere);
  for (const std::string& name : own_names) {
    if (traits.erase(name) + traits.erase("." + name) > 0) traits.insert(std::string(kOwnName) + name);
  }
  return traits;
}

bool is_an_operator(const std::string& trait) {
  return !contains(trait, " ") ? trait == "set_" || std::ranges::count(kFeatureNames, trait) == 0
                               : trait == kNoOp;
}

Traits observe_traits(const Case& program, const Reference& reference) {
  using enum Feature;
  Traits traits;
  for (const Block* block : functions_of(program)) add_statement_traits(*block, traits);
  for (const Block* block : blocks_of(program)) {
    for (const Statement& statement : block->statements) {
      for (const Expr& argument : statement.arguments) add_special_values(argument, traits);
    }
  }
  const Features& features = reference.features;
  if (reference.invalid.empty()) add_changes_in_place(program, traits);
  add_changes_between_calls(reference.run, traits);
  for (const Feature feature :
       {AliasedInputs, SelfOverlappingInput, StridedInput, OffsetInput, ZeroSize, SizeOneInput, Dynamic,
        SizesAsNumbers, RepeatedCalls, OverlappingWrite, NoGrad, PreservedVersion, Gradients, StepsAfterCall,
        SeveralDtypes, HalfPrecision, Complex}) {
    if (features.has(feature)) traits.emplace(kFeatureNames[static_cast<int>(feature)]);
  }
  for (auto i = static_cast<std::size_t>(Module); i < static_cast<std::size_t>(SpareCalls); ++i) {
    if (features.bits[i]) traits.emplace(kFeatureNames[i]);
  }
  // Reduction turns state into a global wherever that will do, so such a cause is one of all state.
  if (std::ranges::any_of(program.fn.passing, is_state)) traits.insert("global");
  return traits;
}

}  // namespace stridefuzz::oracle
