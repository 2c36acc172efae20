#include "corpus/format/print.h"

#include <fmt/format.h>

#include <cmath>

#include "corpus/format/constructs.h"
#include "support/text.h"

namespace stridefuzz {
namespace {

using Kind = Expr::Kind;

int precedence(const Expr& expr) {
  if (expr.kind == Kind::Add || expr.kind == Kind::Subtract) return 1;
  if (expr.kind == Kind::Multiply || expr.kind == Kind::FloorDivide || expr.kind == Kind::Modulo) return 2;
  return 3;
}

/// Replaces the last argument by its items, if it is a list.
std::vector<Expr> spread(std::vector<Expr> arguments) {
  if (arguments.empty() || arguments.back().kind != Kind::List) return arguments;
  const std::vector<Expr> items = std::move(arguments.back().items);
  arguments.pop_back();
  arguments.insert(arguments.end(), items.begin(), items.end());
  return arguments;
}

std::string settings_of(const Case& program) {
  std::string out;
  if (program.dynamic) out += "dynamic";
  if (program.dynamic && program.symbols != Symbols::All)
    out.append(" ").append(kSymbolsNames[static_cast<int>(program.symbols)]);
  if (program.dynamic) out += "\n";
  if (program.fn.context != Context::None)
    out += fmt::format("under {}\n", kContextNames[static_cast<int>(program.fn.context)]);
  for (const auto& [name, value] : program.options)
    out += fmt::format("option {}={}\n", name, print_expr(value, {}));
  return program.warm_cache ? out + "warm_cache\n" : out;
}

/// Appends the parts of one block to a string.
class Printer {
 public:
  Printer(std::string& out, const Block& block) : out_(out), block_(block) {}

  void print(const Expr& expr) {
    switch (expr.kind) {
      case Kind::None: out_ += "None"; return;
      case Kind::Bool: out_ += expr.integer != 0 ? "True" : "False"; return;
      case Kind::Int: out_ += std::to_string(expr.integer); return;
      case Kind::Float: out_ += print_float(expr.real); return;
      case Kind::String: out_ += quoted_literal(expr.text); return;
      case Kind::Word: out_ += expr.text; return;
      case Kind::Variable: return print(expr.var());
      case Kind::List: return list("[", expr.items, "]");
      case Kind::Complex: return list("complex(", expr.items, ")");
      case Kind::Min: return list("min(", expr.items, ")");
      case Kind::Max: return list("max(", expr.items, ")");
      case Kind::Add: return infix(expr, " + ");
      case Kind::Subtract: return infix(expr, " - ");
      case Kind::Multiply: return infix(expr, " * ");
      case Kind::FloorDivide: return infix(expr, " // ");
      case Kind::Modulo: return infix(expr, " % ");
    }
  }

  void print(const Statement& statement) {
    if (!statement.results.empty()) list("", statement.results, " = ");
    out_ += statement.op;
    statement.op == "invoke" ? list("(", spread(statement.arguments), "")
                             : list("(", statement.arguments, "");
    list(statement.arguments.empty() || statement.keywords.empty() ? "" : ", ", statement.keywords, ")");
    if (statement.spelling != Spelling::Aten)
      (out_ += " @") += kSpellingNames[static_cast<int>(statement.spelling)];
    if (statement.graph_break) out_ += " @graph_break";
    for (const Keyword& annotation : statement.annotations) {
      out_ += " @";
      print(annotation);
    }
  }

  void function(std::string_view name) {
    out_.append(name).append("(");
    for (std::size_t i = 0; i < block_.parameters; ++i) {
      out_.append(i == 0 ? "" : ", ").append(block_.names[i]);
      if (const Passing passing = block_.passing_of(i); passing != Passing::Argument)
        out_.append(" @").append(kPassingNames[static_cast<int>(passing)]);
    }
    out_ += "):\n";
    body();
  }

  void body() {
    const Scope plain;
    const Scope* open = &plain;
    for (const Statement& statement : block_.statements) {
      const bool scoped = statement.scope != plain;
      if (scoped && statement.scope != *open) with_line(statement.scope);
      open = &statement.scope;
      out_ += scoped ? "    " : "  ";
      print(statement);
      out_ += '\n';
    }
    if (!block_.returns.empty()) list("  return ", block_.returns, "\n");
  }

 private:
  void print(Var var) { out_ += block_.name(var); }

  void print(const Keyword& keyword) {
    out_.append(keyword.name).append("=");
    print(keyword.value);
  }

  template <typename T>
  void list(std::string_view open, const std::vector<T>& items, std::string_view close) {
    out_ += open;
    for (const T& item : items) {
      if (&item != items.data()) out_ += ", ";
      print(item);
    }
    out_ += close;
  }

  void operand(const Expr& expr, bool bracketed) {
    if (bracketed) out_ += '(';
    print(expr);
    if (bracketed) out_ += ')';
  }

  void infix(const Expr& expr, std::string_view symbol) {
    operand(expr.items[0], precedence(expr.items[0]) < precedence(expr));
    out_ += symbol;
    operand(expr.items[1], precedence(expr.items[1]) <= precedence(expr));
  }

  void with_line(const Scope& scope) {
    out_ += scope.no_grad ? "  with no_grad" : "  with";
    if (!scope.preserved.empty())
      list(scope.no_grad ? ", preserve_version(" : " preserve_version(", scope.preserved, ")");
    out_ += ":\n";
  }

  std::string& out_;
  const Block& block_;
};

}  // namespace

std::string print_float(double value) {
  if (std::isnan(value)) return "nan";
  const std::string text = fmt::to_string(value);
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

std::string print_expr(const Expr& expr, const Block& block) {
  std::string out;
  Printer(out, block).print(expr);
  return out;
}

std::string print_statement(const Statement& statement, const Block& block) {
  std::string out;
  Printer(out, block).print(statement);
  return out;
}

std::string print_call(const Block& call) {
  std::string out = call.is_spare ? "\ncall spare:\n" : "\ncall:\n";
  Printer(out, call).body();
  return out;
}

std::string print_case(const Case& program) {
  std::string out = fmt::format("stridefuzz case {}\n", kCaseVersion);
  for (const std::string& note : program.notes.lines) {
    out += note.empty() ? "#\n" : "# " + replace_all(replace_all(note, "\n", " "), "\r", " ") + "\n";
  }
  out += settings_of(program);
  for (const Block& helper : program.fn.helpers) Printer(out, helper).function("\ndef " + helper.helper_name);
  Printer(out, program.fn).function("\nfn");
  for (const Block& call : program.calls) out += print_call(call);
  if (program.after) Printer(out, *program.after).function("\nafter");
  return out;
}

}  // namespace stridefuzz
