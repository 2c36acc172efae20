#pragma once

#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "engine/trace/emitter.h"

// The autograd graph that eager would build, as analysis records it.
namespace stridefuzz::engine {

enum class TensorId : int { None = -1 };

/// Where a gradient goes: one slot of a GradNode, or nowhere.
struct Edge {
  int node = kNone;
  int slot = 0;

  bool exists() const { return node != kNone; }
  auto operator<=>(const Edge&) const = default;
};

/// What a derivative rule works with.
struct BackwardStep {
  Emitter& emit;
  std::vector<Ref> grads;  // One for each result of the forward operator.
  std::vector<Ref> saved;  // In the order of the calls to Recording::save.
  Shape arrivals;          // For each of `grads`, 1 if it was sent and 0 if zeros stand in for it.

  /// Eager leaves out the terms of a gradient that was not sent, and so their infinities and NaNs too.
  Array if_sent(std::size_t slot, Array term) const {
    return zero_if(equals(emit.integer(arrivals[slot], term.shape()), 0), term);
  }
};

/// The gradient for one input of the forward operator. It may be broadcast, or of another dtype.
using Derivative = std::function<Ref(BackwardStep&, std::size_t input)>;

struct GradNode {
  enum class Kind : std::uint8_t {
    Derived,      // An operator of `fn`.
    Caller,       // The history that `tensor` had on entry.
    Accumulator,  // Adds to the `.grad` of the leaf `tensor`.
  };
  struct Slot {
    DType dtype;
    Shape shape;
  };
  struct Saved {
    TensorId tensor;       // Eager reads it as it is at the time of the backward.
    std::int64_t version;  // And raises if its counter has left this value.
  };

  struct Hook {
    int slot;
    std::int64_t factor;
  };

  Kind kind = Kind::Derived;
  std::vector<Slot> slots;
  std::vector<Edge> next;  // One for each input.
  std::vector<Saved> saved;
  bool saves_number = false;           // Eager saves it as a tensor, and so frees it after a backward.
  bool is_write_through_view = false;  // Eager frees such a node whole after a backward.
  Derivative derivative;               // Empty where eager has none, and raises.
  TensorId tensor = TensorId::None;
  bool replaces_accumulator = false;  // set_ made eager forget the leaf's earlier one.
  int statement = kNone;
  std::vector<Hook> hooks;  // They scale the gradients that arrive.
};

/// Zeros in the shape of `shape`, which take one element of memory.
Ref zero_gradient(Emitter& emit, DType dtype, const Shape& shape);

/// The gradient of reading `view` from the memory of `base`. Where `base` overlaps itself,
/// its indices share the gradient of an element equally.
Ref strided_gradient(Emitter& emit, const Ref& grad, const Layout& base, const Layout& view);

/// Sums over the dims that broadcasting added, and converts, to fit what `slot` expects.
Ref fitted_gradient(Emitter& emit, const Ref& grad, const GradNode::Slot& slot);

/// A change between real and complex.
struct Retyping {};
using ViewStep = std::variant<Layout, Retyping, Signs>;

/// How eager gets from a base to a view that strides alone cannot describe: one that has been through
/// view_as_real or view_as_complex, or has had its signs flipped.
using ViewReplay = std::vector<ViewStep>;

Ref replayed(Ref base, std::span<const ViewStep> steps);
Ref replay_gradient(Emitter& emit, const Ref& grad, const Ref& base, std::span<const ViewStep> steps);

/// The derivative of a write through a view into `base`, from the derivative of the write alone.
/// `view` leads to it from the layout of `base` at offset 0.
Derivative through_view(Derivative write, Layout base, ViewReplay view);

}  // namespace stridefuzz::engine
