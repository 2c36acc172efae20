#pragma once

#include <functional>
#include <optional>

#include "oracle/eager/elements.h"
#include "oracle/eager/frame.h"

namespace stridefuzz::oracle {

/// One call of an operator in float64, on copies. It bounds the error of an operator about which the
/// oracle knows nothing else.
class PreciseRun {
 public:
  /// `slack` says how far an operand may already be off. Throws Error if that takes it to a singularity.
  PreciseRun(const Operator& op, const Stack& arguments,
             const std::function<double(const at::Tensor&)>& slack);

  /// How far `eager` is from the float64 run, plus how far the operands' errors can move that. It is what
  /// the operator wrote, or else what it returned. Empty if the operator does not run in float64.
  std::optional<double> spread(const Tensors& eager) const;

 private:
  std::vector<Elements> centre_;
  double drift_ = 0;
};

}  // namespace stridefuzz::oracle
