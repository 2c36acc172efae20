#pragma once

#include <optional>

#include "oracle/checks/verdict.h"
#include "oracle/eager/frame.h"

namespace stridefuzz::oracle {

/// One tensor among the arguments or the results of a call.
struct Placed {
  const Schema::Slot* slot;
  at::Tensor tensor;
};

/// Only the strided ones.
std::vector<Placed> tensors_among(const std::vector<Schema::Slot>& slots, const Stack& values);

/// The values with each tensor replaced. One object gets one replacement.
Stack map_tensors(const Stack& values, const std::function<at::Tensor(const at::Tensor&)>& replace);

/// The same layouts and aliasing, on copies of the storages.
Stack replica(const Stack& values, c10::Device device = c10::kCPU);

/// One call of an operator, on arguments of its own. Random numbers are the same in every trial.
struct Trial {
  Trial(const Operator& called, Stack given);

  /// The arguments that the schema calls written, as the call left them.
  Tensors written() const;
  /// Those, and then the results.
  Tensors outcome() const;

  const Operator& op;
  Stack arguments;
  Stack results;
};

// The checks. `before` has the arguments untouched, and `eager` is a call on a replica of them.
namespace schema_checks {

using Found = std::optional<Mismatch>;

// memory.cpp
Found hidden_write(const Stack& before, const Trial& eager);
Found stray_write(const Stack& before, const Trial& eager);
Found version_bump(const Stack& before, const Trial& eager);
Found declared_aliasing(const Stack& before, const Trial& eager);

// forms.cpp
Found plain_form(const Stack& before, const Trial& eager);
Found layout(const Stack& before, const Trial& eager);
Found functionalize(const Stack& before, const Trial& eager);
Found meta(const Stack& before, const Trial& eager);

}  // namespace schema_checks

}  // namespace stridefuzz::oracle
