#pragma once

#include "oracle/eager/invalid_code.h"

// Where eager itself is wrong, it is no reference, so the oracle steps round it. Each such bug is one row,
// and has the case corpus/eager/NAME.case. eager_bugs_test.cpp fails once that case no longer shows it, and
// the row and its rule should then go.
namespace stridefuzz::oracle {

enum class EagerBug : std::uint8_t {
  FusedOptimizerLayout,
  CatOutStride,
  IndexPastLastDim,
  NegativeSize,
  IntegerRequiresGrad,
  GradientThroughGaps,
  MaskedFillOverlap,
  SharedGrad,
  AsStridedScatterOffset,
  IntegerFactorWraps,
  StrandedRetainGrad,
  UncheckedSizes,
  AttentionStride,
  LostNan,
  LazyRelayout,
  LostNegation,
  RangeOverflows,
};

struct EagerBugRow {
  std::string_view name;
  std::string_view what;
};

inline constexpr auto kEagerBugs = std::to_array<EagerBugRow>({
    {"fused-optimizer-layout", "a fused optimizer takes contiguous floating tensors of one shape and dtype"},
    {"cat-out-stride", "cat takes the stride of a dim of size 1 for the length of a row"},
    {"index-past-last-dim", "its indices cover more dims than the tensor has"},
    {"negative-size", "a size is negative"},
    {"integer-requires-grad", "an integer tensor requires grad"},
    {"gradient-through-gaps", "its backward goes through a base with gaps or overlaps"},
    {"masked-fill-overlap", "its backward writes different values to one element"},
    {"shared-grad", "two leaves have one memory for their gradients"},
    {"as-strided-scatter-offset",
     "the backward of as_strided_scatter counts addresses from outside its gradient"},
    {"integer-factor-wraps", "its backward scales an integer factor in that factor's own dtype, which wraps"},
    {"stranded-retain-grad", "a tensor retains the gradient of a history that it has left"},
    {"unchecked-sizes", "its kernel takes the size of one tensor for that of another"},
    {"attention-stride", "its result has the strides of a transposed query, and is written as if it had not"},
    {"lost-nan", "its kernel takes a maximum that keeps a NaN in a vector, and drops one in the tail"},
    {"lazy-relayout", "it changes the layout of a copy of a lazily conjugated or negated tensor"},
    {"lost-negation", "its fast copy between float16 and float32 ignores a lazy negation"},
    {"range-overflows", "the length of its range is computed from a sum that overflows"},
});

inline IllDefined meets(EagerBug bug) {
  const auto& [name, what] = kEagerBugs[static_cast<int>(bug)];
  return {InvalidCode::EagerBug, "{}, which is eager's bug {}", what, name};
}

}  // namespace stridefuzz::oracle
