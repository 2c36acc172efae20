#pragma once

#include <ATen/core/Tensor.h>

#include "oracle/eager/operators.h"

namespace stridefuzz::oracle {

using Tensors = std::vector<at::Tensor>;

/// Sees each operator run.
class Watcher {
 public:
  virtual ~Watcher() = default;
  virtual void before(const Operator& op, const Stack& arguments) = 0;
  /// Runs the operator, in whatever surroundings it needs for that.
  virtual void call(const Operator& op, Stack& stack) { op.call(stack); }
  virtual void after(const Operator& op, const Stack& arguments, const Stack& results) = 0;
};

/// Runs the statements of one block in eager LibTorch.
class Frame {
 public:
  explicit Frame(const Tensors& parameters = {}, Watcher* watcher = nullptr);

  /// Runs a statement whose results are the next variables, and returns how many it gave.
  /// With `keep` off they are dropped.
  std::size_t execute(const Statement& statement, bool keep);
  /// Runs the whole block, and gives what it returns.
  Tensors run(const Block& block);

  /// The statement at which `run` threw, if it did.
  const Statement* current() const { return current_; }
  const c10::IValue& operator[](Var var) const { return values_.at(index_of(var)); }
  Tensors tensors(const std::vector<Var>& vars) const;

 private:
  c10::IValue evaluate(const Expr& expr) const;
  c10::IValue convert(const Schema::Slot& slot, const Expr& expr) const;
  c10::IValue convert_item(Schema::Type type, const Expr& expr) const;

  Stack values_;
  Watcher* watcher_;
  const Statement* current_ = nullptr;
  std::int64_t tensors_made_ = 0;
};

}  // namespace stridefuzz::oracle
