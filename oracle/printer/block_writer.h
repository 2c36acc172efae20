#pragma once

#include "oracle/printer/construct_spelling.h"

namespace stridefuzz::oracle {

/// Writes one block as the body of a Python function.
class BlockWriter {
 public:
  struct Setting {
    const std::string& device;
    /// Only for what gets compiled. There the case chooses the spelling.
    const ConstructSpeller* constructs = nullptr;
    const Block* fn = nullptr;         // Only for a call.
    std::vector<std::string> earlier;  // The arguments of the call before.
  };

  BlockWriter(const Block& block, Setting setting, Names& names);
  BlockWriter(const BlockWriter&) = delete;
  BlockWriter& operator=(const BlockWriter&) = delete;

  /// Without those that are state.
  std::string parameters() const;
  std::string body();
  /// Once the body is written.
  std::vector<std::string> returned() const;

 private:
  const StateSpelling* state_of(Var var) const;
  bool is_passed_as(Var var, bool (*fits)(Passing)) const;
  PythonExpression spell(const Statement& statement);
  bool can_be_assigned(const Expr& subject) const;
  bool can_wait(std::size_t index, const PythonExpression& value) const;
  void write(std::size_t index);
  void write_line(const Statement& statement, std::string_view line);
  void open(const Scope& scope);

  const Block& block_;
  Setting setting_;
  Names& names_;
  std::vector<PythonExpression> values_;
  std::vector<std::vector<std::size_t>> readers_;
  PythonSpeller speller_;
  std::string text_;
  Scope open_scope_;
  std::int64_t tensors_made_ = 0;
};

}  // namespace stridefuzz::oracle
