#include "oracle/eager/construct_rules.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "corpus/format/edit.h"
#include "corpus/format/lex.h"
#include "oracle/eager/schema.h"

namespace stridefuzz::oracle {
namespace {

using Parameters = std::set<std::size_t>;

/// Its result may lie on its first argument, although its schema does not say so.
bool hides_an_alias(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"_unsafe_view", "broadcast_tensors", "conj_physical", "data", "sum_to_size", "to_dense", "type_as"});
  return std::ranges::count(kNames, name) > 0 || name.starts_with("atleast_") ||
         name.starts_with("unsafe_") || (name.ends_with("dropout") && name != "native_dropout");
}

/// Follows, for each variable of a helper, the parameters whose memory it may lie on.
class EffectFinder {
 public:
  EffectFinder(Helpers helpers, std::span<const HelperEffects> earlier)
      : helpers_(helpers), earlier_(earlier), helper_(helpers[earlier.size()]), roots_(helper_.names.size()) {
    effects_.writes.resize(helper_.parameters);
    for (std::size_t i = 0; i < helper_.parameters; ++i) roots_[i] = {i};
  }

  HelperEffects find() && {
    for (const Statement& statement : helper_.statements) {
      effects_.breaks_the_graph |= statement.graph_break;
      const Parameters aliased =
          runs_helpers(statement.op) ? follow_helpers(statement) : follow_operator(statement);
      for (const Var result : statement.results) roots_[index_of(result)] = aliased;
    }
    return std::move(effects_);
  }

 private:
  Parameters roots_of(const Expr& expr) const {
    if (expr.kind == Expr::Kind::Variable) return roots_[index_of(expr.var())];
    Parameters all;
    for (const Expr& item : expr.items) all.merge(roots_of(item));
    return all;
  }

  void write(const Parameters& parameters) {
    for (const std::size_t parameter : parameters) effects_.writes[parameter] = true;
  }

  // Each returns what the statement's results may lie on.

  Parameters follow_helpers(const Statement& statement) {
    const Parameters all = roots_of(Expr::list(statement.arguments));
    for (const std::string& name : helpers_run_by(statement)) {
      const HelperEffects& inner = earlier_[index_of_helper(helpers_.first(earlier_.size()), name)];
      for (std::size_t i = 0; i < inner.writes.size(); ++i) {
        if (inner.writes[i])
          write(statement.op == "invoke" ? roots_of(statement.arguments[1].items.at(i)) : all);
      }
      effects_.relayouts |= inner.relayouts;
      effects_.depends_on_data |= inner.depends_on_data;
      effects_.breaks_the_graph |= inner.breaks_the_graph;
    }
    return statement.op == "invoke" ? all : Parameters();
  }

  Parameters follow_operator(const Statement& statement) {
    const Schema* schema = find_schema(statement.op);
    if (schema == nullptr) throw Error("unknown operator '{}'", statement.op);
    effects_.depends_on_data |= schema->depends_on_data;
    const std::vector<const Expr*> given = schema->bind(statement);
    if (schema->effect == Schema::Effect::Relayout) {
      const Parameters all = roots_of(Expr::list(statement.arguments));
      effects_.relayouts |= !all.empty();
      return all;
    }
    if (schema->effect == Schema::Effect::View || hides_an_alias(statement.name()))
      return roots_of(*given[0]);
    Parameters written;
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (given[i] != nullptr && schema->arguments[i].written) written.merge(roots_of(*given[i]));
    }
    write(written);
    return written;
  }

  Helpers helpers_;
  std::span<const HelperEffects> earlier_;
  const Block& helper_;
  std::vector<Parameters> roots_;
  HelperEffects effects_;
};

void check_annotation(const Statement& statement, std::string_view name,
                      std::span<const std::string_view> values) {
  const std::string_view given = annotation_of(statement, name);
  if (!given.empty() && std::ranges::count(values, given) == 0)
    throw Error("@{} is one of {}", name, fmt::join(values, ", "));
}

bool rebinds(const Block& fn, std::size_t parameter, const Statement* other_than = nullptr) {
  return std::ranges::any_of(fn.statements, [&](const Statement& statement) {
    return &statement != other_than && statement.op == "rebind" && !statement.arguments.empty() &&
           statement.arguments[0] == Expr(static_cast<Var>(parameter));
  });
}

void check_rebind(const Block& fn, const Statement& statement) {
  const Expr& state = statement.arguments[0];
  const Passing passing =
      state.kind == Expr::Kind::Variable ? fn.passing_of(index_of(state.var())) : Passing::Argument;
  if (!is_state(passing) || passing == Passing::Parameter)
    throw Error("rebind takes a parameter of fn that is state, and no @parameter");
  if (rebinds(fn, index_of(state.var()), &statement)) throw Error("this state is rebound twice");
}

void check_kept(const Case& program, const Block& call, const Statement& statement) {
  const bool is_a_later_call = std::any_of(program.calls.begin() + 1, program.calls.end(),
                                           [&](const Block& other) { return &other == &call; });
  if (!is_a_later_call || call.is_spare)
    throw Error("kept() belongs in a call after the first, and in no spare one");
  const auto reads_it = [&](const Statement& other) {
    return std::ranges::count(uses_of(other), statement.results[0]) > 0;
  };
  if (statement.results.empty() || std::ranges::count(call.returns, statement.results[0]) != 1 ||
      std::ranges::any_of(call.statements, reads_it))
    throw Error("what kept() gives must be returned once, and used for nothing else");
  const std::size_t place = std::ranges::find(call.returns, statement.results[0]) - call.returns.begin();
  if (!is_state(program.fn.passing_of(place)) || rebinds(program.fn, place))
    throw Error("'{}' cannot be kept: it is no state, or fn rebinds it", program.fn.names[place]);
  if (program.after && std::ranges::any_of(program.after->statements, uses_autograd, &Statement::op))
    throw Error("a case that keeps state cannot run a backward in its after block");
}

}  // namespace

HelperEffects effects_of(Helpers helpers, std::size_t index) {
  std::vector<HelperEffects> found;
  while (found.size() <= index) found.push_back(EffectFinder(helpers, found).find());
  return found.back();
}

void check_use_of_helpers(const Statement& statement, Helpers helpers) {
  if (!statement.keywords.empty()) throw Error("{} takes no keywords", statement.op);
  if (!statement.scope.preserved.empty()) throw Error("preserve_version belongs inside the helper");
  const std::vector<Expr>& given = statement.arguments;
  const auto expect = [&](const Expr& name, std::size_t parameters, std::optional<std::size_t> results) {
    const Block& helper = helpers[index_of_helper(helpers, name.text)];
    if (helper.parameters != parameters)
      throw Error("{} takes {} arguments, and gets {}", name.text, helper.parameters, parameters);
    if (results && helper.returns.size() != results)
      throw Error("{} returns {} tensors, and must return {}", name.text, helper.returns.size(), *results);
    return helper.returns.size();
  };
  const std::size_t listed = given.back().items.size();
  std::size_t results = 0;
  if (statement.op == "invoke") {
    check_annotation(statement, "as", std::span(kWrapperNames).subspan(1));
    check_annotation(statement, "written", kWrittenForms);
    check_annotation(statement, "launch", kLaunchForms);
    results = expect(given[0], listed, std::nullopt);
    if (wrapper_of(statement) == Wrapper::TritonKernel) {
      const std::vector<Statement>& body = helpers[index_of_helper(helpers, given[0].text)].statements;
      if (results > 0 || body.empty() ||
          !std::ranges::all_of(body, [](const Statement& one) { return kernel_operation(one).has_value(); }))
        throw Error(
            "a triton_kernel returns nothing, and has only add_, sub_, mul_ and copy_, of its parameters and "
            "of integers");
    }
  } else if (statement.op == "cond") {
    results = expect(given[2], listed, expect(given[1], listed, std::nullopt));
  } else if (statement.op == "while_loop") {
    const std::size_t carried = given[2].items.size();
    expect(given[0], carried + listed, 1);
    results = expect(given[1], carried + listed, carried);
  } else if (statement.op == "scan") {
    results = expect(given[0], 2 + listed, 2);
  } else {
    results = expect(given[0], 1 + listed,
                     statement.op == "func_grad" ? std::optional<std::size_t>(1) : std::nullopt);
  }
  if (results == 0 && statement.op != "invoke")
    throw Error("{} needs a helper that returns a tensor", statement.op);
  if (!statement.results.empty() && statement.results.size() != results)
    throw Error("it has {} results, not {}", results, statement.results.size());
}

void check_construct(const Case& program, const Block& block, const Statement& statement) {
  const Block& fn = program.fn;
  const bool is_compiled = &block == &fn || !block.helper_name.empty();
  if (!is_compiled && (runs_helpers(statement.op) || statement.graph_break ||
                       statement.op == "register_hook" || statement.op == "record_grad"))
    throw Error("{} belongs in fn or in a helper", statement.graph_break ? "@graph_break" : statement.op);
  if (runs_helpers(statement.op))
    check_use_of_helpers(
        statement, Helpers(fn.helpers).first(&block == &fn ? fn.helpers.size() : &block - fn.helpers.data()));
  if (statement.op == "register_hook" &&
      find_schema(statement.op)->bind(statement)[1]->kind != Expr::Kind::Int)
    throw Error("the factor of a hook must be written out");
  if (statement.op == "kept") check_kept(program, block, statement);
  if (statement.op == "rebind" && (&block != &fn || !statement.keywords.empty()))
    throw Error("rebind belongs in fn, and takes no keywords");
  if (statement.op == "rebind") check_rebind(fn, statement);
}

void check_parameters(const Case& program, std::string_view file) {
  for (std::size_t place = 0; place < program.fn.passing.size(); ++place) {
    if (program.fn.passing[place] != Passing::Parameter) continue;
    for (const Block& call : program.calls) {
      const Statement& source = *std::ranges::find_if(call.statements, [&](const Statement& statement) {
        return std::ranges::count(statement.results, call.returns[place]) > 0;
      });
      if (source.op != "tensor" && source.op != "detach" && source.op != "kept")
        throw error_at(file, source.position, "a @parameter comes from tensor, detach or kept");
    }
  }
}

}  // namespace stridefuzz::oracle
