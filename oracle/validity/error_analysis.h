#pragma once

#include <c10/core/impl/LocalDispatchKeySet.h>

#include "oracle/eager/frame.h"
#include "oracle/validity/error_bounds.h"
#include "oracle/validity/exactness.h"

// A running error analysis: it follows eager from operator to operator, and keeps a bound for each element.
// exactness.h says when there is nothing to bound, rounding.h bounds one operator, and margins.h says whether
// a rounded value may decide something. A backward is followed in the same way, through the operators that
// autograd calls.
namespace stridefuzz::oracle {

/// Whether the values of an argument can matter.
bool reads_values(const Operator& op, const Schema::Slot& slot);

class ErrorAnalysis {
 public:
  explicit ErrorAnalysis(Subnormals subnormals) : subnormals_(subnormals) {}

  /// What an operator reads, taken before it may overwrite that.
  struct Reading {
    Operands operands;
    Operands storages;
  };

  Reading read(const Operator& op, const Stack& arguments) const;
  /// Bounds what the operator has made or written, and returns that. Throws IllDefined.
  Operands bound(const Operator& op, const Stack& arguments, const Reading& reading, const Stack& results);

  const ErrorBounds& bounds() const { return bounds_; }
  bool has_rounded() const { return has_rounded_; }
  /// Whether a result has had bounds that are too wide to check it.
  bool has_wide_bounds() const { return has_wide_bounds_; }
  /// Then no gradient has a bound.
  bool rounding_decides_a_gradient() const { return rounding_decides_a_gradient_; }

  enum class Following : std::uint8_t {
    Backward,  // Each operator is taken for part of a backward, and is bounded.
    Clones,    // Before a write, autograd saves a clone of what was there. It gets the same bounds.
  };

  /// While it lives, the operators that this thread calls are followed.
  class FollowingScope {
   public:
    FollowingScope(ErrorAnalysis& analysis, Following what);
    ~FollowingScope();
    FollowingScope(const FollowingScope&) = delete;
    FollowingScope& operator=(const FollowingScope&) = delete;

   private:
    c10::impl::IncludeDispatchKeyGuard guard_;
  };

  /// For the dispatcher's fallback, which `call` goes on from.
  void follow_in_backward(const Operator& op, Stack& stack, const std::function<void()>& call);
  void follow_clone(const Operator& op, Stack& stack, const std::function<void()>& call);

 private:
  enum class Pass : std::uint8_t { Forward, Backward };

  void bound_results(const Operator& op, const Stack& arguments, const Reading& reading, Operands& results,
                     Pass pass);

  Subnormals subnormals_;
  ErrorBounds bounds_;
  bool has_rounded_ = false;
  bool has_wide_bounds_ = false;
  bool rounding_decides_a_gradient_ = false;
};

}  // namespace stridefuzz::oracle
