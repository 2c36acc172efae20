#include "fuzzers/generate/layout.h"

#include "oracle/eager/initial_data.h"

namespace stridefuzz::fuzzers {
namespace {

/// Of the contiguous tensor of which one with this layout is a view.
Ints base_sizes_for(Layout layout, Ints sizes) {
  if (sizes.empty()) return layout == Layout::AtAnOffset ? Ints{2} : sizes;
  if (layout == Layout::Transposed && sizes.size() > 1) std::swap(sizes.back(), sizes[sizes.size() - 2]);
  if (layout == Layout::AtAnOffset) ++sizes.front();
  if (layout == Layout::WithGaps) sizes.back() *= 2;
  if (layout == Layout::WithPaddedRows) sizes.back() += 2;
  if (layout == Layout::Expanded) sizes.front() = 1;
  return sizes;
}

}  // namespace

Ints strides_for(Layout layout, const Ints& sizes) {
  if (sizes.empty()) return {};
  Ints strides = oracle::contiguous_strides(base_sizes_for(layout, sizes));
  if (layout == Layout::Transposed && sizes.size() > 1) std::swap(strides.back(), strides[sizes.size() - 2]);
  if (layout == Layout::WithGaps) strides.back() = 2;
  if (layout == Layout::Expanded) strides.front() = 0;
  return strides;
}

Var view_with(Layout layout, const Ints& sizes, Block& call,
              const std::function<Var(const Ints&)>& make_base) {
  const Var base = make_base(base_sizes_for(layout, sizes));
  if (sizes.empty()) return layout == Layout::AtAnOffset ? call.append("select.int", {base, 0, 1}) : base;
  switch (layout) {
    case Layout::Contiguous: break;
    case Layout::Transposed: return sizes.size() > 1 ? call.append("transpose.int", {base, -1, -2}) : base;
    case Layout::AtAnOffset: return call.append("slice.Tensor", {base, 0, 1, sizes.front() + 1});
    case Layout::WithGaps: return call.append("slice.Tensor", {base, -1, 1, 2 * sizes.back(), 2});
    case Layout::WithPaddedRows: return call.append("slice.Tensor", {base, -1, 0, sizes.back()});
    case Layout::Expanded: return call.append("expand", {base, sizes});
  }
  return base;
}

}  // namespace stridefuzz::fuzzers
