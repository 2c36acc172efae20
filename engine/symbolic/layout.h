#pragma once

#include <string>
#include <vector>

#include "engine/symbolic/sym_int.h"

namespace stridefuzz::engine {

using Shape = std::vector<SymInt>;

SymInt product(const Shape& sizes);
/// Guards on the answer.
bool equal(const Shape& a, const Shape& b);
bool identical(const Shape& a, const Shape& b);

/// Where a tensor's elements lie in its storage, counted in elements.
struct Layout {
  Shape sizes;
  Shape strides;
  SymInt offset;

  int rank() const { return static_cast<int>(sizes.size()); }
  SymInt elements() const { return product(sizes); }
  bool empty() const;
  /// How many elements a storage needs to hold it.
  SymInt extent() const;

  Layout advanced(int dim, SymInt steps) const;
  Layout without(int dim) const;
  Layout inserted(int dim, SymInt size, SymInt stride) const;
  Layout permuted(const std::vector<int>& order) const;
  /// The same elements, repeated to fill `shape`.
  Layout broadcast_to(const Shape& shape) const;
  Layout simplified() const;
};

bool identical(const Layout& a, const Layout& b);
std::string format_as(const Layout& layout);

}  // namespace stridefuzz::engine
