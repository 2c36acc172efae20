#pragma once

#include "engine/ops/arguments.h"

// What each view operator makes of a layout.
namespace stridefuzz::engine::view_layouts {

Layout view(const Layout& self, const Arguments& args);
/// For view(dtype), between elements of the given widths.
Layout rescaled(Layout self, int from, int to);
Layout t(const Layout& self, const Arguments& args);
Layout transpose(const Layout& self, const Arguments& args);
Layout permute(const Layout& self, const Arguments& args);
Layout squeeze(const Layout& self, const Arguments& args);
Layout unsqueeze(const Layout& self, const Arguments& args);
Layout expand(const Layout& self, const Arguments& args);
Layout slice(const Layout& self, const Arguments& args);
Layout select(const Layout& self, const Arguments& args);
Layout narrow(const Layout& self, const Arguments& args);
Layout diagonal(const Layout& self, const Arguments& args);
Layout unfold(const Layout& self, const Arguments& args);
Layout as_strided(const Layout& self, const Arguments& args);

std::vector<Layout> unbind(const Layout& self, const Arguments& args);
std::vector<Layout> split(const Layout& self, const Arguments& args);
std::vector<Layout> split_with_sizes(const Layout& self, const Arguments& args);

/// `sizes` with a -1 replaced by whatever makes up `elements`.
Shape inferred_sizes(Shape sizes, SymInt elements);
Layout flipped(Layout layout, const std::vector<int>& dims);
Layout narrowed(const Layout& self, int dim, SymInt start, SymInt length);

}  // namespace stridefuzz::engine::view_layouts
