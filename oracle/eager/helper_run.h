#pragma once

#include "oracle/eager/frame.h"

namespace stridefuzz::oracle {

/// Runs one statement that runs helpers. Each helper is inlined: its statements run as any others do. It
/// throws IllDefined where the statement breaks a rule that PyTorch states for the construct.
class HelperRun {
 public:
  HelperRun(Frame& frame, const Statement& statement, Helpers helpers);

  Stack run();

 private:
  /// What a construct asks of each helper. The defaults ask nothing.
  struct Rules {
    bool takes_numbers = true;
    bool is_one_graph = false;  // No graph break, no size from data, no change to an argument's layout.
    bool arguments_may_alias = true;
    bool results_may_alias = true;
    std::size_t first_writable = 0;  // Of its arguments.
  };

  Rules rules_for_invoke(const Stack& operands) const;
  /// Those of cond, while_loop and scan. They may write from that argument on, and only without grad.
  Rules rules_for_control_flow(std::size_t first_writable) const;
  Tensors run_helper(const Expr& name, const Stack& arguments, const Rules& rules);
  /// For a helper that does not run in this call. A compiler traces it all the same, so it must be valid too.
  Tensors try_helper(const Expr& name, Stack arguments, const Rules& rules);
  void check_arguments(std::size_t helper, const Stack& arguments, const Rules& rules) const;

  Tensors invoke();
  Tensors cond();
  Tensors while_loop();
  at::Tensor func_grad();
  /// scan with a `carry`, and vmap without.
  Tensors over_rows(at::Tensor carry, const at::Tensor& rows, const Rules& rules);

  Stack values_of(const Expr& list) const;
  at::Tensor tensor_of(const Expr& expr) const;
  at::Tensor apply(std::string_view op, Stack arguments);
  bool is_true(const at::Tensor& predicate);
  [[noreturn]] void refuse(std::string_view what) const;

  Frame& frame_;
  const Statement& statement_;
  const std::vector<Expr>& given_;
  Helpers helpers_;
  bool no_grad_;
};

}  // namespace stridefuzz::oracle
