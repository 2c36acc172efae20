#include "fuzzers/generate/plain_inputs.h"

#include <array>

namespace stridefuzz::fuzzers {
namespace {

using Aliasing = PlainInputs::Aliasing;
using History = PlainInputs::History;

template <auto kMember, auto kValue>
void set(PlainInputs& inputs) {
  inputs.*kMember = kValue;
}

template <History kHistory>
void set_both(PlainInputs& inputs) {
  inputs.first = inputs.second = kHistory;
}

constexpr auto kOddities = std::to_array<InputOddity>({
    {"a transposed input", set<&PlainInputs::layout, Layout::Transposed>, true},
    {"an input at an offset", set<&PlainInputs::layout, Layout::AtAnOffset>, true},
    {"an input with gaps", set<&PlainInputs::layout, Layout::WithPaddedRows>},
    {"an expanded input", set<&PlainInputs::layout, Layout::Expanded>},
    {"one input twice", set<&PlainInputs::aliasing, Aliasing::OneObject>, true},
    {"an input and its alias", set<&PlainInputs::aliasing, Aliasing::Alias>},
    {"an input and its detached twin", set<&PlainInputs::aliasing, Aliasing::Detached>},
    {"an input and its transpose", set<&PlainInputs::aliasing, Aliasing::Transpose>},
    {"an input and its row", set<&PlainInputs::aliasing, Aliasing::Row>},
    {"overlapping inputs", set<&PlainInputs::aliasing, Aliasing::Overlapping>, true},
    {"interleaved inputs", set<&PlainInputs::aliasing, Aliasing::Interleaved>},
    {"halves of one tensor", set<&PlainInputs::aliasing, Aliasing::Halves>},
    {"a leaf", set<&PlainInputs::first, History::Leaf>, true},
    {"a leaf beside the subject", set<&PlainInputs::second, History::Leaf>},
    {"two leaves", set_both<History::Leaf>},
    {"a history", set<&PlainInputs::first, History::NonLeaf>},
    {"two histories", set_both<History::NonLeaf>},
    {"integers", set<&PlainInputs::dtype, DType::Int64>, true},
    {"half precision", set<&PlainInputs::dtype, DType::BFloat16>},
    {"complex numbers", set<&PlainInputs::dtype, DType::Complex64>},
    {"no rows", set<&PlainInputs::rows, 0>},
    {"one row", set<&PlainInputs::rows, 1>, true},
    {"more rows", set<&PlainInputs::rows, 5>, true},
    {"rows that vectorize", set<&PlainInputs::columns, 19>},
});

}  // namespace

Block PlainInputs::call() const {
  Block block;
  const auto fresh = [&](History history, const Ints& sizes, std::vector<Keyword> keywords = {}) {
    const bool is_differentiable = history != History::None && dtype > DType::Int64;
    if (is_differentiable) keywords.push_back({"requires_grad", true});
    const Var leaf = block.append("tensor", {dtype, sizes}, std::move(keywords));
    return is_differentiable && history == History::NonLeaf ? block.append("clone", {leaf}) : leaf;
  };
  const auto part = [&](Var pool, int dim, std::int64_t start, std::int64_t end, int step = 1) {
    return block.append("slice.Tensor", {pool, dim, start, end, step});
  };
  if (aliasing == Aliasing::Overlapping || aliasing == Aliasing::Halves) {
    const std::int64_t shift = aliasing == Aliasing::Halves ? rows : 1;
    const Var pool = fresh(first, {rows + shift, columns});
    block.returns = {part(pool, 0, 0, rows), part(pool, 0, shift, rows + shift)};
    if (layout == Layout::AtAnOffset) std::swap(block.returns[0], block.returns[1]);
    return block;
  }
  if (aliasing == Aliasing::Interleaved) {
    const Var pool = fresh(first, {rows, 2 * columns});
    block.returns = {part(pool, 1, 0, 2 * columns, 2), part(pool, 1, 1, 2 * columns, 2)};
    return block;
  }
  // A transposed one is no view, so that it can be a leaf.
  const Ints sizes{rows, columns};
  const Var subject =
      layout == Layout::Transposed
          ? fresh(first, sizes, {{"strides", strides_for(layout, sizes)}})
          : view_with(layout, sizes, block, [&](const Ints& base) { return fresh(first, base); });
  const Var other = aliasing == Aliasing::None        ? fresh(second, sizes)
                    : aliasing == Aliasing::OneObject ? subject
                    : aliasing == Aliasing::Row ? part(subject, 0, 1, 2)
                                                : block.append(aliasing == Aliasing::Alias      ? "alias"
                                                               : aliasing == Aliasing::Detached ? "detach"
                                                                                                : "t",
                                                               {subject});
  block.returns = {subject, other};
  return block;
}

std::span<const InputOddity> input_oddities() { return kOddities; }

}  // namespace stridefuzz::fuzzers
