#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "corpus/format/case.h"

// One statement as a Python expression.
namespace stridefuzz::oracle {

/// A lone item gets a comma if it must be a tuple.
std::string with_commas(const std::vector<std::string>& items, bool as_tuple = false);

struct PythonExpression {
  enum class Shape : std::uint8_t { Call, Subscript, Operation, Assignment };
  std::string text;
  Shape shape = Shape::Call;

  /// Safe before a dot, and beside an operator.
  std::string bracketed() const { return shape == Shape::Operation ? "(" + text + ")" : text; }
};

class PythonSpeller {
 public:
  /// `variable` gives the text of a variable. `device` is for the tensors that the statements make.
  PythonSpeller(std::function<PythonExpression(Var)> variable, std::string device)
      : variable_(std::move(variable)), device_(std::move(device)) {}

  /// As `torch.ops.aten` has it, which reaches the compiler unchanged.
  PythonExpression as_aten(const Statement& statement) const;
  /// As users write it, if they have a way.
  std::optional<PythonExpression> as_users_do(const Statement& statement) const;
  /// With an operator or a subscript, where `as_users_do` has a method. An augmented assignment needs a
  /// subject that `can_be_assigned`.
  std::optional<PythonExpression> as_shorthand(const Statement& statement, bool can_be_assigned) const;
  /// With a function of `torch`.
  std::optional<PythonExpression> as_function(const Statement& statement) const;
  /// The built-ins, and what has no usable overload. `place` counts the block's earlier `tensor`s.
  std::optional<PythonExpression> as_builtin(const Statement& statement, std::int64_t place) const;
  PythonExpression expression(const Expr& expr) const;

 private:
  std::string subject(const Statement& statement) const {
    return expression(statement.arguments[0]).bracketed();
  }
  std::string arguments(const Statement& statement, std::size_t first) const;
  std::optional<PythonExpression> as_operator(const Statement& statement) const;
  std::optional<PythonExpression> as_subscript(const Statement& statement) const;
  std::string tensor_literal(const Statement& statement, std::int64_t place) const;

  std::function<PythonExpression(Var)> variable_;
  std::string device_;
};

bool is_python_keyword(std::string_view name);

/// The names of one Python function. None may hide what its statements refer to.
class Names {
 public:
  std::string fresh(std::string name) {
    if (name.starts_with("__")) name = "v" + name;
    while (is_python_keyword(name) || !taken_.insert(name).second) name += "_";
    return name;
  }

 private:
  std::set<std::string> taken_{"torch",   "aten",    "min",  "max",    "float",
                               "complex", "getattr", "args", "outputs"};
};

}  // namespace stridefuzz::oracle
