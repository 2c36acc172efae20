#pragma once

#include <optional>
#include <vector>

#include "engine/symbolic/layout.h"

// How eager PyTorch chooses the strides of a new tensor, size-1 and empty dims included.
namespace stridefuzz::engine {

enum class MemoryFormat : std::uint8_t { Preserve, Contiguous, ChannelsLast };

Layout contiguous_layout(const Shape& sizes);
/// Preserve means Contiguous here. ChannelsLast needs rank 4 or 5.
Layout fresh_layout(const Shape& sizes, MemoryFormat format);

/// A layout with explicit strides. A negative one is replaced by the contiguous stride for its dim.
Layout given_layout(const Shape& sizes, Shape strides, SymInt offset);
bool is_contiguous(const Layout& layout, MemoryFormat format = MemoryFormat::Contiguous);
/// The format that the order of the strides hints at, as `cat` and `to` ask for it.
MemoryFormat suggested_format(const Layout& layout);

/// For `clone`, `to` and the `_like` factories.
Layout layout_like(const Layout& layout, MemoryFormat format = MemoryFormat::Preserve);

Shape broadcast_shape(const std::vector<Layout>& operands);
Layout pointwise_layout(const std::vector<Layout>& operands, const Shape& shape);

/// The same elements in the same order under `sizes`, if strides can express that.
std::optional<Layout> viewed_layout(const Layout& layout, const Shape& sizes);

}  // namespace stridefuzz::engine
