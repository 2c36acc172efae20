#pragma once

#include <functional>

#include "corpus/format/case.h"

// The usual ways for a tensor not to be contiguous. The gate, the sweep and the plain cases all try them.
namespace stridefuzz::fuzzers {

enum class Layout : std::uint8_t {
  Contiguous,
  Transposed,  // The last two dims.
  AtAnOffset,
  WithGaps,        // Every other element.
  WithPaddedRows,  // Only the last dim is contiguous.
  Expanded,        // Along the first dim.
};

/// For a tensor that is no view.
Ints strides_for(Layout layout, const Ints& sizes);

/// Appends a view with these sizes to `call`. `make_base` appends a contiguous tensor of the sizes that it
/// gets.
Var view_with(Layout layout, const Ints& sizes, Block& call,
              const std::function<Var(const Ints&)>& make_base);

}  // namespace stridefuzz::fuzzers
