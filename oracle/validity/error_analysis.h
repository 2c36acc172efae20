#pragma once

#include <c10/core/impl/LocalDispatchKeySet.h>

#include "oracle/eager/frame.h"
#include "oracle/validity/error_bounds.h"
#include "oracle/validity/layout_exposure.h"
#include "oracle/validity/round_trips.h"

// A running error analysis: it follows eager from operator to operator, and keeps a bound for each element.
// exactness.h says when there is nothing to bound, rounding.h bounds one operator, and margins.h says whether
// a rounded value may decide something. A backward is followed in the same way, through the operators that
// autograd calls.
//
// It keeps the marks of marks.h too. overflows.h, layout_exposure.h and zero_signs.h say where they arise,
// and reach.h where they go.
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
    Mark of_all_results = 0;  // Whatever the operands hold.

    /// Those of any element.
    Mark excuses() const;
  };

  Reading read(const Operator& op, const Stack& arguments) const;
  /// Calls an operator of the forward, and follows it inside if autograd may save something there.
  void call_and_follow(const Operator& op, Stack& stack, const Reading& reading);
  /// Bounds and marks what the operator has made or written, and returns that. Throws IllDefined.
  Operands bound(const Operator& op, const Stack& arguments, const Reading& reading, const Stack& results);

  const ErrorBounds& bounds() const { return bounds_; }
  MarkedMemory& marks() { return marks_; }
  const MarkedMemory& marks() const { return marks_; }
  LayoutExposure& exposure() { return exposure_; }
  /// Those of its memory, and kLayout if it is an exposing view.
  Marks marks_of(const at::Tensor& tensor) const;
  Marks marks_of_gradient(const at::Tensor& gradient) const;
  bool has_excuses() const { return (marks_.seen() & kExcuses) != 0 || exposure_.has_any(); }
  bool layout_decides_a_size() const { return layout_decides_a_size_; }

  bool has_rounded() const { return has_rounded_; }
  /// Whether a result has had bounds that are too wide to check it.
  bool has_wide_bounds() const { return has_wide_bounds_; }
  /// Then no gradient has a bound.
  bool rounding_decides_a_gradient() const { return rounding_decides_a_gradient_; }

  enum class Following : std::uint8_t {
    Backward,  // Each operator is taken for part of a backward.
    // What autograd saves inside one operator: a clone of what a write replaces, or a composite's
    // intermediate.
    Saved,
  };

  /// While it lives, the operators that this thread calls are followed: for their marks, and with
  /// `bounds_too` for their bounds.
  class FollowingScope {
   public:
    FollowingScope(ErrorAnalysis& analysis, Following what, bool bounds_too);
    ~FollowingScope();
    FollowingScope(const FollowingScope&) = delete;
    FollowingScope& operator=(const FollowingScope&) = delete;

   private:
    c10::impl::IncludeDispatchKeyGuard guard_;
  };

  /// For the dispatcher's fallback, which `call` goes on from.
  void follow_in_backward(const Operator& op, Stack& stack, const std::function<void()>& call);
  void follow_saved(const Operator& op, Stack& stack, const std::function<void()>& call);

 private:
  enum class Pass : std::uint8_t { Forward, Backward };

  void mark_results(const Invocation& call, const Reading& reading, Operands& results) const;
  void bound_results(const Invocation& call, const Reading& reading, Operands& results, Pass pass) const;
  void store(Operands& results);

  Subnormals subnormals_;
  ErrorBounds bounds_;
  MarkedMemory marks_;
  LayoutExposure exposure_;
  RoundTrips round_trips_;
  Mark excuses_of_every_gradient_ = 0;    // A backward has taken a branch on an excused value.
  Mark excuses_of_saved_ = 0;             // Those of the operands of the operator that is followed inside.
  bool numbers_have_open_signs_ = false;  // `item` has read such a zero, and a number carries no mark.
  bool follows_bounds_ = false;
  bool layout_decides_a_size_ = false;
  bool has_rounded_ = false;
  bool has_wide_bounds_ = false;
  bool rounding_decides_a_gradient_ = false;
};

}  // namespace stridefuzz::oracle
