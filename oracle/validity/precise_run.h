#pragma once

#include <functional>
#include <optional>

#include "oracle/eager/frame.h"
#include "oracle/validity/exactness.h"

namespace stridefuzz::oracle {

/// Real numbers in logical order. A complex element is two of them.
using Parts = std::vector<double>;

Parts parts_in(const Elements& elements);

/// What a call wrote, and then what else it returned.
Tensors outcome_of(const Operator& op, const Stack& arguments, const Stack& results);

/// Copies of the operands' whole storages, if the operator depends on where they lie, and otherwise none.
Operands storages_behind(const Operator& op, const Operands& operands);

/// One call of an operator, with what it read.
struct Invocation {
  const Operator& op;
  const Stack& arguments;
  const Operands& operands;
  const Operands& storages;

  /// Where its values come from, besides Scalars.
  const Operands& sources() const { return storages.empty() ? operands : storages; }
};

bool is_padded_convolution(const Operator& op, const Stack& arguments);

/// Which operands a PreciseRun turns into float64. It never turns an index or a mask.
enum class Widening : std::uint8_t { Floats, Numbers, AllData };

/// Repeats one call in float64, on copies of its operands whose values can be changed.
class PreciseRun {
 public:
  /// The value to use for part `index` of an operand.
  using Change = std::function<double(const Operand& operand, std::size_t index, double value)>;

  PreciseRun(const Invocation& call, Widening widening)
      : op_(call.op),
        arguments_(call.arguments),
        operands_(call.operands),
        storages_(call.storages),
        widening_(widening) {}

  /// The parts of its outcome, one tensor after the other. Empty if it raises.
  std::optional<Parts> operator()(const Change& change) const;

  bool is_widened(const Operand& operand) const;

 private:
  struct Copies;

  c10::ScalarType widest(c10::ScalarType type) const;
  at::Tensor copy_of(const Operand& operand, const Change& change) const;
  c10::IValue widened(std::size_t slot, const c10::IValue& value, Copies& copies) const;

  const Operator& op_;
  const Stack& arguments_;
  const Operands& operands_;
  const Operands& storages_;
  Widening widening_;
};

}  // namespace stridefuzz::oracle
