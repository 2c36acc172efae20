#pragma once

#include <deque>
#include <vector>

#include "engine/trace/history.h"

namespace stridefuzz::engine {

/// How a view was made. Autograd lets only a plain one be written, or outlive a write to its base.
enum class ViewOrigin : std::uint8_t { Plain, NoGrad, MultiOutput };

/// One tensor object. Its storage, view family, counter and history vary independently.
struct TensorState {
  Ref ref;
  int counter = kNone;
  TensorId base = TensorId::None;  // The root of its view family.
  ViewOrigin origin = ViewOrigin::Plain;

  ViewReplay replay;          // Empty for a view that strides describe.
  bool is_grad_leaf = false;  // requires_grad was set on the object itself.
  Edge grad_fn;
  std::int64_t grad_fn_version = 0;  // A view's grad_fn is rebuilt once its counter leaves this.
  int accumulator = kNone;
  bool dropped_accumulator = false;
  bool was_rebound = false;  // By set_.
  bool retains_grad = false;
  std::optional<Ref> unresolved;  // Its own `ref`, while an operator is given a copy without lazy signs.

  /// What relates a view to its base.
  const Ref& own_ref() const { return unresolved ? *unresolved : ref; }
};

struct Counter {
  std::int64_t version = 0;  // For an input's counter, the change since entry.
};

/// The writes that one storage has received.
struct Writes {
  bool any = false;
  bool counted = false;       // One of them bumped a counter for good.
  bool in_grad_mode = false;  // One of them entered the history.
};

/// The objects of a running `fn`. Operators are written in these terms.
class Tracer : public Emitter {
 public:
  std::deque<TensorState> tensors;  // A deque, so that references outlive the making of a tensor.
  std::vector<Counter> counters;
  std::vector<GradNode> history;
  std::vector<Writes> writes;  // By storage; shorter when the last ones were never written.
  bool grad_mode = true;
  std::vector<int> preserved_counters;
  /// The value that an int64 element has at this point of the present call. It is a symbol, unless
  /// `as_constant` has the compilation serve this value alone.
  std::function<SymInt(const Ref& element, bool as_constant)> measure;

  TensorState& operator[](TensorId id) { return tensors[static_cast<int>(id)]; }
  const TensorState& operator[](TensorId id) const { return tensors[static_cast<int>(id)]; }
  std::int64_t& version(TensorId id) { return counters[(*this)[id].counter].version; }

  /// An object with a counter of its own, and no base.
  TensorId make_tensor(Ref ref, std::int64_t version = 0);
  /// Shares the counter of `self` and nothing else, as `detach` does.
  TensorId make_twin(TensorId self, Ref ref);
  TensorId make_view(TensorId self, Layout layout, ViewOrigin origin = ViewOrigin::Plain);

  /// A view that strides do not describe.
  TensorId make_replayed_view(TensorId self, const ViewStep& step);
  /// The result of an operator that is made of others, as it looks from outside: with its history,
  /// but with no base and a counter at 0.
  TensorId make_opaque(TensorId result);

  /// Overwrites the elements of `self` and bumps its counter.
  void write(TensorId self, Array value);
  /// For a write to `self` that the caller has stored by other means.
  void note_write(TensorId self, bool bumps = true);
  void bump(TensorId self) { ++version(self); }

  bool requires_grad(TensorId id) const;
  /// Rebuilds a view's history from its base's if there was a write in between, as eager does.
  Edge grad_fn(TensorId id);
  Edge gradient_edge(TensorId id);
  int add_history(GradNode node);
};

/// Records one operator in the history, if grad mode is on and an input requires grad.
/// Make it before the operator runs, and `attach` or `rebase` it after.
class Recording {
 public:
  /// TensorId::None stands for an input that is a number.
  Recording(Tracer& tracer, const std::vector<TensorId>& inputs);
  /// For an operator that autograd passes over when its result is an integer.
  Recording(Tracer& tracer, const std::vector<TensorId>& inputs, DType result)
      : Recording(tracer, is_differentiable(result) ? inputs : std::vector<TensorId>()) {}

  bool active() const { return active_; }
  bool needs(std::size_t input) const { return active_ && node_.next[input].exists(); }

  /// Saves the object, so that the backward sees what becomes of it.
  void save(TensorId input);
  /// Saves the result's present layout and its counter.
  void save_result(TensorId result);
  void save_number() { node_.saves_number = true; }

  void attach(const std::vector<TensorId>& results, Derivative derivative);
  /// For an operator that changed input 0. The history of a view's change goes to its base.
  void rebase(TensorId self, Derivative derivative);

 private:
  Tracer& tracer_;
  bool active_;
  GradNode node_;
};

}  // namespace stridefuzz::engine
