#pragma once

#include "engine/trace/emitter.h"

namespace stridefuzz::engine {

/// A matrix, or a batch of them. Its adjoint is the conjugate of its transpose.
struct Factor {
  const Ref& ref;
  bool adjoint = false;
};

Ref product_of(Emitter& emit, const Factor& left, const Factor& right, DType dtype);

}  // namespace stridefuzz::engine
