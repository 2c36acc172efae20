#pragma once

#include "fuzzers/generate/builder.h"

namespace stridefuzz::fuzzers {

struct CallChanges {
  DType dtype = DType::Float32;  // In the place of float32.
  bool vectorizes = false;       // One of its sizes grows.
  bool is_a_near_miss = false;
  bool is_transposed = false;
  bool has_gradients = false;
  bool has_a_consumer = false;
  bool dynamic = false;
};

CallChanges any_changes_to(Random& random, const Policy& policy, const oracle::HarvestedCall& call);

/// A harvested call by itself, with as many of the changes as leave it valid. Empty if it is not even so.
std::optional<Case> plain_case_of(Random& random, const Policy& policy, const oracle::HarvestedCall& call,
                                  CallChanges changes);

/// One case that does what each of them does, on tensors of its own. They have no constructs and no `after`.
Case packed(std::span<const Case> parts);

}  // namespace stridefuzz::fuzzers
