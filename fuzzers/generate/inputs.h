#pragma once

#include <cstdint>

#include "fuzzers/generate/policy.h"
#include "fuzzers/generate/random.h"

// The call blocks: where arguments lie in memory, and how they alias.
namespace stridefuzz::fuzzers {

/// What stays the same from call to call, but for the sizes.
struct InputKind {
  enum class History : std::uint8_t { None, Leaf, NonLeaf };
  DType dtype;
  Ints sizes;
  History history = History::None;
};
using InputKinds = std::vector<InputKind>;

InputKinds any_input_kinds(Random& random, const Policy& policy);

/// Empty if eager rejects the block.
InputKinds input_kinds_of(const Block& call);

/// Sizes that were equal stay equal. Some become 0 or 1.
InputKinds with_other_sizes(Random& random, InputKinds kinds);
/// The first size of the input with the most dims becomes 0.
InputKinds with_an_empty_batch(InputKinds kinds);

/// One seed gives similar layouts and aliasing for any sizes. `shuffled` is the share of tensors whose data
/// is not monotonic.
Block make_call(std::uint64_t layout_seed, const InputKinds& kinds, double shuffled = 0);

/// Changes one number of a call: its data, or where a view lies. Eager may then reject it.
void nudge(Random& random, Block& call);

/// Gives the tensors of a call other data.
void give_other_values(Random& random, Block& call);

/// The same call but for one number: other data, or a view that lies elsewhere. What was compiled for the
/// one is then stopped by a guard or not at all.
Block nearby_call(Random& random, const Block& call);

}  // namespace stridefuzz::fuzzers
