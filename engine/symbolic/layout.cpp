#include "engine/symbolic/layout.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "support/errors.h"

namespace stridefuzz::engine {

SymInt product(const Shape& sizes) {
  SymInt result = 1;
  for (const SymInt size : sizes) result = result * size;
  return result;
}

bool equal(const Shape& a, const Shape& b) {
  if (a.size() != b.size()) return false;
  // Look for a difference first: it needs one guard, where each equal pair before it would add another.
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i].hint() != b[i].hint() && a[i] != b[i]) return false;
  }
  return std::ranges::equal(a, b, [](SymInt x, SymInt y) { return static_cast<bool>(x == y); });
}

bool identical(const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b, [](SymInt x, SymInt y) { return identical(x, y); });
}

bool identical(const Layout& a, const Layout& b) {
  return identical(a.offset, b.offset) && identical(a.sizes, b.sizes) && identical(a.strides, b.strides);
}

bool Layout::empty() const {
  return std::ranges::any_of(sizes, [](SymInt size) { return static_cast<bool>(size == 0); });
}

SymInt Layout::extent() const {
  if (empty()) return 0;
  SymInt last = offset;
  for (int dim = 0; dim < rank(); ++dim) last = last + (sizes[dim] - 1) * strides[dim];
  return last + 1;
}

Layout Layout::advanced(int dim, SymInt steps) const {
  return {sizes, strides, offset + steps * strides[dim]};
}

Layout Layout::without(int dim) const {
  Layout result = *this;
  result.sizes.erase(result.sizes.begin() + dim);
  result.strides.erase(result.strides.begin() + dim);
  return result;
}

Layout Layout::inserted(int dim, SymInt size, SymInt stride) const {
  Layout result = *this;
  result.sizes.insert(result.sizes.begin() + dim, size);
  result.strides.insert(result.strides.begin() + dim, stride);
  return result;
}

Layout Layout::permuted(const std::vector<int>& order) const {
  Layout result{.offset = offset};
  for (const int dim : order) {
    result.sizes.push_back(sizes[dim]);
    result.strides.push_back(strides[dim]);
  }
  return result;
}

Layout Layout::broadcast_to(const Shape& shape) const {
  const int added = static_cast<int>(shape.size()) - rank();
  if (added < 0) throw Error("{} does not broadcast to {}", sizes, shape);
  Layout result{shape, Shape(shape.size(), 0), offset};
  for (int dim = 0; dim < rank(); ++dim) {
    if (sizes[dim] == shape[dim + added]) {
      result.strides[dim + added] = strides[dim];
    } else if (sizes[dim] != 1) {
      throw Error("{} does not broadcast to {}", sizes, shape);
    }
  }
  return result;
}

Layout Layout::simplified() const {
  Layout result = *this;
  for (SymInt& size : result.sizes) size = size.simplified();
  for (SymInt& stride : result.strides) stride = stride.simplified();
  result.offset = offset.simplified();
  return result;
}

std::string format_as(const Layout& layout) {
  return fmt::format("[{}] by [{}] at {}", fmt::join(layout.sizes, ", "), fmt::join(layout.strides, ", "),
                     layout.offset);
}

}  // namespace stridefuzz::engine
