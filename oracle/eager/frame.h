#pragma once

#include <ATen/core/Tensor.h>

#include "corpus/format/constructs.h"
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
  /// Runs `fn` for an earlier call, which only leaves state behind.
  virtual void replay(const std::function<void()>& fn) { fn(); }
};

/// Runs the statements of one block in eager LibTorch.
class Frame {
 public:
  explicit Frame(const Tensors& parameters = {}, Watcher* watcher = nullptr);

  /// Runs a statement whose results are the next variables, and returns how many it gave.
  /// With `keep` off they are dropped.
  std::size_t execute(const Statement& statement, bool keep, Helpers helpers = {});
  /// Takes on what the block says of its parameters and its context, for the statements to come.
  void enter(const Block& block);
  /// Enters and runs the whole block, and gives what it returns. `earlier` is what `kept` gives, by place.
  Tensors run(const Block& block, const Tensors& earlier = {});

  /// The statement at which `run` threw, if it did.
  const Statement* current() const { return current_; }
  const c10::IValue& operator[](Var var) const { return values_.at(index_of(var)); }
  Tensors tensors(const std::vector<Var>& vars) const;

 private:
  friend class HelperRun;

  Tensors run_statements(const Block& block, Helpers helpers, const Tensors& earlier);
  Stack run_operator(const Statement& statement, const Operator& op);
  /// With its lists of results flattened.
  Stack call(const Operator& op, Stack stack, const Scope& scope);
  c10::IValue evaluate(const Expr& expr) const;
  c10::IValue convert(const Schema::Slot& slot, const Expr& expr) const;
  c10::IValue convert_item(Schema::Type type, const Expr& expr) const;

  Stack values_;
  Watcher* watcher_;
  const Statement* current_ = nullptr;
  std::int64_t tensors_made_ = 0;
  bool no_grad_ = false;
  bool autocast_ = false;
  std::size_t helper_runs_ = 0;
};

/// The arguments of the call before call `index`, as it leaves them. Empty unless call `index` keeps state.
Tensors state_before_call(const Case& program, std::size_t index, Watcher* watcher = nullptr);
Tensors arguments_of_call(const Case& program, std::size_t index);

}  // namespace stridefuzz::oracle
