#pragma once

#include <memory>
#include <optional>

#include "corpus/format/constructs.h"
#include "oracle/eager/invalid_code.h"

namespace stridefuzz::oracle {

/// What a real tensor looks like just now.
struct TensorInfo {
  DType dtype;
  Ints sizes;
  Ints strides;
  std::int64_t offset;
  const void* storage;
  const void* object;
  bool is_view;
  bool requires_grad;
  bool overlaps_itself;
  bool is_writable_in_grad_mode;
  bool is_freed;

  int rank() const { return static_cast<int>(sizes.size()); }
  std::int64_t elements() const;
};

/// How the first call of a case ends in eager, when nobody looks for what is ill-defined.
struct PlainRun {
  explicit PlainRun(const Case& program);

  std::string error;
  std::vector<Ints> sizes;  // Of the arguments, afterwards.
};

/// Runs one call of a case in eager, a statement at a time, while the case is still being written.
/// It keeps LibTorch's headers away from the generators.
class Rehearsal {
 public:
  Rehearsal();
  ~Rehearsal();
  Rehearsal(Rehearsal&&) noexcept;
  Rehearsal& operator=(Rehearsal&&) noexcept;

  /// Returns how many results it had; with `keep` they become the next variables. Empty if eager
  /// rejects it or it is ill-defined. If it writes, the rehearsal is then of no use.
  std::optional<std::size_t> execute(const Statement& statement, bool keep, Helpers helpers = {});
  /// Why the latest statement that failed did so.
  InvalidCode invalid_code() const;
  /// All of its statements. False at the first that fails.
  bool execute(const Block& block);
  /// Goes from the call block to `fn`. False if the arguments do not suit it.
  bool enter_fn(const std::vector<Var>& arguments, const Block& fn);
  /// Whether eager can differentiate these and the arguments. It frees nothing.
  bool backward_runs(const std::vector<Var>& outputs);
  /// Goes from `fn` to `after`.
  void enter_after(const std::vector<Var>& outputs);

  /// Empty for a number.
  std::optional<TensorInfo> tensor(Var var) const;
  std::optional<std::int64_t> integer(Var var) const;
  bool has_rounded() const;
  bool has_wide_bounds() const;
  bool depends_on_layout() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stridefuzz::oracle
