#pragma once

#include <functional>
#include <map>

#include "fuzzers/generate/policy.h"
#include "fuzzers/generate/random.h"
#include "oracle/validity/rehearsal.h"
#include "support/errors.h"

namespace stridefuzz::fuzzers {

using oracle::TensorInfo;

enum class Role : std::uint8_t {
  View,      // Shares the storage of its subject.
  Relayout,  // Changes its subject's sizes, strides or offset.
  Compute,   // Reads its subject, and makes a new tensor.
  Write,     // Overwrites its subject's elements.
  Factory,   // Takes only a shape from its subject.
};

struct Form;

constexpr std::size_t kMostReturns = 6;

/// Eager rejects, in a new rehearsal, a statement that it accepted in one that a trial backward had touched.
class Unrepeatable : public Error {
  using Error::Error;
};

/// Writes `fn`, and then `after`. Each statement is run in eager for every call as it is added, and
/// is dropped unless it is well defined in all of them. So a recipe needs no checks and no retries.
class ProgramBuilder {
 public:
  /// Eager must accept the calls. It takes over the helpers of `like`, and which parameters are numbers.
  ProgramBuilder(Random& source, const Policy& rules, std::vector<Block> calls, bool dynamic,
                 const Block& like = {});

  Random& random;
  const Policy& policy;
  Scope scope;  // For the statements to come.
  bool may_round;
  bool may_use_helpers = false;
  std::int64_t most_elements = 3000;  // Of a result.
  std::optional<Var> focus;           // Recipes mostly choose this tensor, so that they meet on it.

  /// Returns its results, or nothing if it was dropped. With `keep` off they get no names.
  std::optional<std::vector<Var>> add(Statement statement, bool keep);
  /// One of the operator's results. Where it was dropped, its first tensor argument stands in.
  Var op(std::string name, std::vector<Expr> arguments, std::vector<Keyword> keywords = {});
  /// For an operator that changes `subject`, under no_grad where autograd would not allow it.
  bool change(Var subject, std::string name, std::vector<Expr> arguments, std::vector<Keyword> keywords = {});
  /// Some operator of that role, applied to `subject`.
  Var any(Role role, Var subject);
  /// Likewise, one of the operators that `names` has between spaces. Each is as likely as another.
  Var any_of(std::string_view names, Var subject);
  /// Gives `subject` back if the form changes it. Empty if the statement was dropped.
  std::optional<Var> apply(Role role, const Form& form, Var subject);
  /// The latest statement of `fn` once more, with `to` in the place of `from`. Gives `to` back if that fails.
  Var repeat_latest(Var from, Var to);
  /// Runs `steps` under no_grad, with the given counters preserved.
  void without_grad(const std::function<void()>& steps, std::vector<Var> preserved = {});

  enum class Results : std::uint8_t { AsTheyAre, Unaliased };
  /// Runs `steps`, and then moves the statements that they added into a helper. It returns what `steps` does,
  /// or else what they observed. Its parameters are `operands`, to which it adds whatever else they used.
  Block outline(std::vector<Var>& operands, Results results, const std::function<std::vector<Var>()>& steps);
  /// Makes it a helper of `fn` with so many parameters, and gives its name.
  Expr define(Block helper, std::size_t parameters);
  int outlining_depth() const { return outlining_depth_; }

  /// As it is now in the first call.
  const TensorInfo& operator[](Var var) { return info(var, 0); }
  bool is_tensor(Var var) const { return rehearsals_[0].tensor(var).has_value(); }
  bool in_every_call(Var a, Var b, bool (*holds)(const TensorInfo&, const TensorInfo&));
  std::int64_t smallest_size(Var var, int dim);
  /// A constant where that suits every call, and otherwise read from the tensor.
  Expr size(Var var, int dim);
  Expr sizes(Var var);

  /// A live tensor, more often a recent one.
  Var tensor();
  std::optional<Var> tensor_where(const std::function<bool(Var)>& fits);
  Var input();
  /// Keeps recipes from choosing it, unless it is an input.
  void hide(Var var) {
    if (index_of(var) >= block().parameters) std::erase(tensors_, var);
  }
  std::optional<Var> output();
  bool has_gradients() const { return has_gradients_; }
  std::size_t statements() const { return program_.fn.statements.size(); }

  /// Has the block return these.
  void observe(std::initializer_list<Var> vars);
  /// Whether eager can differentiate `fn` as it stands, in every call.
  bool backward_runs();
  /// Ends `fn`. The arguments and outputs become the parameters of `after`.
  void enter_after();
  Case finish() &&;

 private:
  struct Trial {
    std::size_t results = 0;
    std::string_view objection;  // Why the statement is to be dropped, if it is.
    bool left_traces = false;    // In the rehearsals.
  };

  Block& block() { return program_.after ? *program_.after : program_.fn; }
  const TensorInfo& info(Var var, std::size_t call);
  Trial rehearse(const Statement& statement, bool keep);
  /// To the latest `results` variables, before they get names.
  std::string_view objection_to_results(const oracle::Rehearsal& rehearsal, std::size_t results);
  Spelling any_spelling();
  void start_over();
  void note_variables();

  Case program_;
  std::vector<oracle::Rehearsal> rehearsals_;  // One for each call.
  std::map<std::pair<Var, std::size_t>, TensorInfo> known_;
  std::vector<Var> tensors_;
  double python_share_;
  bool has_gradients_ = false;
  int outlining_depth_ = 0;
};

}  // namespace stridefuzz::fuzzers
