#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "oracle/eager/elements.h"

namespace stridefuzz::oracle {

/// A tensor or a number that an operator reads.
struct Operand {
  std::string_view name;  // In the schema.
  DType dtype = DType::Float32;
  bool is_number = false;
  double elements = 1;
  Extent extent;
  double slack = 0;
};

/// Whether no rule here bounds the operator's error, so that it takes a PreciseRun.
bool needs_precise_run(std::string_view family, const std::vector<Operand>& operands);

/// How far a correct implementation's result may lie from eager's. It is 0 when every value on the
/// way is exact, for then the order of operations, fusion and FMA cannot matter.
/// Throws Error when even the kind of result is open: an integer overflows, a zero is a divisor,
/// or a rounded value decides a comparison.
double slack_of(std::string_view family, const std::vector<Operand>& operands, const Operand& result,
                std::optional<double> precise_spread = std::nullopt);

}  // namespace stridefuzz::oracle
