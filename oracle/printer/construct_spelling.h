#pragma once

#include <map>

#include "corpus/format/constructs.h"
#include "oracle/printer/spelling.h"

// How Python spells helpers and state: what a program defines for them, and how `fn` then uses them.
namespace stridefuzz::oracle {

struct StateSpelling {
  std::string read;
  std::string setter;       // A function, or "" if `read` can be assigned to.
  std::string declaration;  // The line that a function needs before it assigns, or "".
  bool is_rebound = false;

  std::string assignment_of(const std::string& value) const {
    return setter.empty() ? read + " = " + value : setter + "(" + value + ")";
  }
};

class ConstructSpeller {
 public:
  /// It takes the program's global names from `names`.
  ConstructSpeller(const Case& program, Names& names);

  /// The lines to follow `import torch`.
  std::string imports() const;
  /// What holds the state. Like `wrappers_of`, it is a list of definitions.
  const std::vector<std::string>& holders() const { return holders_; }
  const std::string& name_of(const std::string& helper) const { return helpers_.at(helper); }
  /// The classes and operators that are made of a helper.
  std::vector<std::string> wrappers_of(const std::string& helper) const;

  const StateSpelling& state(std::size_t parameter) const { return state_.at(parameter); }
  /// A statement that runs helpers. A lone result is no tuple.
  std::string spell(const Statement& statement, const PythonSpeller& speller) const;

 private:
  struct Wrapped {
    std::string helper;
    std::string definition;
    std::string callee;
    std::vector<bool> listed;  // The parameters that go into one list, ahead of the others.
  };

  void hold_state(std::size_t parameter);
  void wrap(const Statement& statement);
  void wrap_as_function(std::size_t helper, Wrapped& wrapped);
  void wrap_as_operator(std::size_t helper, std::string_view form, Wrapped& wrapped);
  std::string invoke(const Statement& statement, std::vector<std::string> operands) const;
  /// The helper as a function of its first `count` parameters.
  std::string closed_over(const Expr& helper, std::size_t count, const std::vector<std::string>& captured,
                          bool needs_tuple) const;

  const Block& fn_;
  Names& names_;
  std::set<std::string> imports_;
  std::vector<std::string> holders_;
  std::map<std::string, std::string> helpers_;
  std::map<std::string, Wrapped> wrapped_;  // By helper and annotations.
  std::map<std::size_t, StateSpelling> state_;
};

}  // namespace stridefuzz::oracle
