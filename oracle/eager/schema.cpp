#include "oracle/eager/schema.h"

#include <algorithm>

#include "corpus/format/edit.h"
#include "corpus/format/lex.h"
#include "corpus/format/limits.h"
#include "oracle/eager/construct_rules.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

using Kind = Expr::Kind;
using Type = Schema::Type;

bool fits(Type type, const Expr& expr) {
  const bool whole = expr.kind == Kind::Int || expr.kind == Kind::Bool || expr.kind == Kind::Variable ||
                     expr.is_arithmetic();
  switch (type) {
    case Type::Tensor:  // A number stands for a tensor of rank 0, as in FX graphs.
    case Type::Scalar: return whole || expr.kind == Kind::Float || expr.kind == Kind::Complex;
    case Type::Float: return whole || expr.kind == Kind::Float;
    case Type::Int:
    case Type::Bool: return whole;
    case Type::Storage: return expr.kind == Kind::Variable;
    case Type::String: return expr.kind == Kind::String;
    case Type::DType: return expr.kind == Kind::Word && dtype_named(expr.text);
    case Type::Layout: return expr.kind == Kind::Word && expr.text == "strided";
    case Type::Device: return expr.kind == Kind::Word && expr.text == "cpu";
    case Type::MemoryFormat:
      return expr.kind == Kind::Word &&
             (expr.text.ends_with("_format") || expr.text.starts_with("channels_last"));
    case Type::Helper: return expr.kind == Kind::Word;
    case Type::Other: break;
  }
  return false;
}

bool fits(const Schema::Slot& slot, const Expr& expr) {
  if (expr.kind == Kind::None) return slot.optional;
  if (expr.kind != Kind::List) return (!slot.list || slot.fixed_length > 0) && fits(slot.type, expr);
  return slot.list && std::ranges::all_of(expr.items, [&](const Expr& item) {
           return item.kind == Kind::None ? slot.optional_items : fits(slot.type, item);
         });
}

std::string unknown_operator(const Statement& statement) {
  std::vector<std::string> names = operator_names();
  std::vector<std::string> overloads;
  std::ranges::copy_if(names, std::back_inserter(overloads), [&](const std::string& name) {
    return name.substr(0, name.find('.')) == statement.name();
  });
  // Among the overloads of the right operator, prefer one that takes these arguments.
  std::vector<std::string> fitting;
  for (const std::string& name : overloads) {
    try {
      find_schema(name)->bind(statement);
      fitting.push_back(name);
    } catch (const Error&) {
      continue;
    }
  }
  return fmt::format("unknown operator '{}'; the nearest is '{}'", statement.op,
                     nearest(statement.op, !fitting.empty()     ? fitting
                                           : !overloads.empty() ? overloads
                                                                : names));
}

/// Sizes that are written out can be refused before anything runs.
void check_literal_sizes(const Schema& schema, const std::vector<const Expr*>& bound) {
  for (std::size_t i = 0; i < bound.size(); ++i) {
    const std::string& name = schema.arguments[i].name;
    if (bound[i] == nullptr || (name != "size" && name != "sizes" && name != "shape")) continue;
    double elements = 1;
    for (const Expr& size : bound[i]->items)
      elements *= size.kind == Kind::Int ? std::abs(static_cast<double>(size.integer)) : 1;
    if (std::ssize(bound[i]->items) > limits::kRank) throw Error("past the limit of {} dims", limits::kRank);
    if (elements > limits::kElements)
      throw Error("past the limit of {} elements in a tensor", limits::kElements);
  }
}

void check_statement(const Block& block, const Statement& statement, bool in_after) {
  const Schema* schema = find_schema(statement.op);
  const auto is_a_method = [&] {
    const std::vector<std::string_view> parts = split(statement.op, ".");
    return parts.size() == 2 && (parts[0] == "F" || std::ranges::count(block.names, parts[0]) > 0);
  };
  if (schema == nullptr && is_a_method()) {
    throw Error(
        "'{}' is Python, and a case has only calls of ATen overloads, such as add.Tensor(a, b). Save Python "
        "as a program, in a .py file",
        statement.op);
  }
  if (schema == nullptr) throw Error("{}", unknown_operator(statement));
  if (reaches_outside(statement.op))
    throw Error("'{}' is refused: a case may not touch files or anything else outside its tensors",
                statement.op);
  if (uses_autograd(statement.op) && !in_after) throw Error("{} belongs in the after block", statement.op);
  check_literal_sizes(*schema, schema->bind(statement));
  const bool counted = std::ranges::none_of(schema->returns, &Schema::Slot::list);
  if (counted && !statement.results.empty() && statement.results.size() != schema->returns.size()) {
    throw Error("{} has {} results, not {}", statement.op, schema->returns.size(), statement.results.size());
  }
}

}  // namespace

std::vector<const Expr*> Schema::bind(const Statement& statement) const {
  const auto wrong = [&](const std::string& cause) { return Error("{}, in {}", cause, text); };
  std::vector<const Expr*> bound(arguments.size());
  for (std::size_t i = 0; i < statement.arguments.size(); ++i) {
    if (i >= bound.size()) throw wrong("there are too many arguments");
    if (arguments[i].keyword_only)
      throw wrong(fmt::format("'{0}' must be given as {0}=...", arguments[i].name));
    bound[i] = &statement.arguments[i];
  }
  for (const auto& [name, value] : statement.keywords) {
    const std::size_t i = std::ranges::find(arguments, name, &Slot::name) - arguments.begin();
    if (i == bound.size()) throw wrong(fmt::format("there is no argument '{}'", name));
    if (bound[i] != nullptr) throw wrong(fmt::format("'{}' is given twice", name));
    bound[i] = &value;
  }
  for (std::size_t i = 0; i < bound.size(); ++i) {
    if (bound[i] == nullptr && !arguments[i].has_default)
      throw wrong(fmt::format("'{}' is missing", arguments[i].name));
    if (bound[i] != nullptr && !fits(arguments[i], *bound[i]))
      throw wrong(fmt::format("'{}' is of the wrong type", arguments[i].name));
  }
  return bound;
}

bool reaches_outside(std::string_view op) {
  const std::string_view name = op.substr(0, op.find('.'));
  const bool is_foreign =
      contains(op, "::") && !op.starts_with("prims::") && std::ranges::count(custom_operators(), op) == 0;
  const auto names_a_path = [](const Schema::Slot& slot) {
    return slot.type == Type::String && (contains(slot.name, "file") || contains(slot.name, "path"));
  };
  return std::ranges::any_of(find_schema(op)->arguments, names_a_path) || contains(op, "from_file") ||
         name == "save" || name == "_print" ||
         (is_foreign && (contains(op, "c10d") || contains(op, "symm_mem") || contains(op, "profiler") ||
                         contains(op, "_test")));
}

void check_operators(const Case& program, std::string_view file) {
  for (const Block* block : blocks_of(program)) {
    for (const Statement& statement : block->statements) {
      try {
        check_statement(*block, statement, program.after && block == &*program.after);
        check_construct(program, *block, statement);
      } catch (const Error& error) {
        throw error_at(file, statement.position, error.what());
      }
    }
  }
  check_parameters(program, file);
}

bool is_named(std::string_view op, std::string_view name) {
  const std::string_view bare = op.substr(0, op.find('.'));
  return op == name || bare == name || (bare.ends_with('_') && bare.substr(0, bare.size() - 1) == name);
}

}  // namespace stridefuzz::oracle
