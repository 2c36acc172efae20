#pragma once

#include <functional>
#include <optional>

#include "oracle/eager/frame.h"
#include "oracle/validity/error_bounds.h"
#include "oracle/validity/exactness.h"

namespace stridefuzz::oracle {

/// Real numbers in logical order. A complex element is two of them.
using Parts = std::vector<double>;

Parts parts_in(const Elements& elements);

/// What a call wrote, and then what else it returned.
Tensors outcome_of(const Operator& op, const Stack& arguments, const Stack& results);

/// Copies of the operands' whole storages, if the operator depends on where they lie, and otherwise none.
Operands storages_behind(const Operator& op, const Operands& operands, const ErrorBounds& bounds);

/// Repeats one call in float64, on copies of its operands whose values can be changed.
class PreciseRun {
 public:
  /// The value to use for part `index` of an operand.
  using Change = std::function<double(const Operand& operand, std::size_t index, double value)>;

  PreciseRun(const Operator& op, const Stack& arguments, const Operands& operands, const Operands& storages,
             bool widens_integers)
      : op_(op),
        arguments_(arguments),
        operands_(operands),
        storages_(storages),
        widens_integers_(widens_integers) {}

  /// The parts of its outcome, one tensor after the other. Empty if it raises.
  std::optional<Parts> operator()(const Change& change) const;

  /// What a `Change` is asked about, besides Scalars.
  const Operands& sources() const { return storages_.empty() ? operands_ : storages_; }

 private:
  struct Copies;

  bool is_widened(const Operand& operand) const;
  at::Tensor copy_of(const Operand& operand, const Change& change) const;
  c10::IValue widened(std::size_t slot, const c10::IValue& value, Copies& copies) const;

  const Operator& op_;
  const Stack& arguments_;
  const Operands& operands_;
  const Operands& storages_;
  bool widens_integers_;
};

}  // namespace stridefuzz::oracle
