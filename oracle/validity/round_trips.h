#pragma once

#include "oracle/validity/error_bounds.h"
#include "oracle/validity/precise_run.h"

namespace stridefuzz::oracle {

/// A compiler may keep the result of a cast in more digits while it computes with it, so that cast only
/// rounds. But a cast that is cast straight back has no purpose other than to lose digits, and must lose
/// them.
class RoundTrips {
 public:
  /// For any operator, once `results` have their bounds and marks. It corrects those of a cast back.
  void follow(const Invocation& call, Operands& results, Subnormals subnormals);

 private:
  void narrow(const Operand& source, Operand& result, Subnormals subnormals);
  void widen(const Operand& source, Operand& result) const;

  ErrorBounds bounds_;  // Of the elements with kNarrowed, if the cast has really rounded them.
};

}  // namespace stridefuzz::oracle
