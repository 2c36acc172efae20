#include "engine/ops/view_layouts.h"

#include <algorithm>

#include "support/errors.h"

namespace stridefuzz::engine::view_layouts {
namespace {

/// For operators that need the dim to exist.
int dim_of(const Layout& self, const Value& dim) {
  if (self.rank() == 0) throw Error("a tensor of rank 0 has no dims");
  return dim.dim(self.rank());
}

SymInt from_either_end(SymInt index, SymInt size) { return index < 0 ? index + size : index; }

/// A slice's bound, clamped to [least, size]. FX graphs write INT64_MAX for "to the end".
SymInt clamped_bound(SymInt bound, SymInt least, SymInt size) {
  constexpr std::int64_t kBeyondAnySize = std::int64_t{1} << 62;
  if (bound.is_constant() && bound.hint() >= kBeyondAnySize) return size;
  if (bound.is_constant() && bound.hint() <= -kBeyondAnySize) return least;
  return min(max(from_either_end(bound, size), least), size);
}

Layout swapped(Layout self, int a, int b) {
  if (a == b) return self;
  std::swap(self.sizes[a], self.sizes[b]);
  std::swap(self.strides[a], self.strides[b]);
  return self;
}

}  // namespace

Shape inferred_sizes(Shape sizes, SymInt elements) {
  const auto open = std::ranges::find_if(sizes, [](SymInt size) { return static_cast<bool>(size == -1); });
  if (open != sizes.end()) {
    *open = 1;
    *open = elements / product(sizes);
  }
  if (product(sizes) != elements) throw Error("the sizes do not fit {} elements", elements);
  return sizes;
}

Layout flipped(Layout layout, const std::vector<int>& dims) {
  for (const int dim : dims) {
    if (dim >= layout.rank()) continue;
    layout = layout.advanced(dim, layout.sizes[dim] - 1);
    layout.strides[dim] = -layout.strides[dim];
  }
  return layout;
}

Layout rescaled(Layout self, int from, int to) {
  if (from == to) return self;
  if (self.rank() == 0) throw Error("a tensor of rank 0 keeps the width of its element");
  for (SymInt& stride : self.strides) stride = stride * from / to;
  self.strides.back() = 1;
  self.sizes.back() = self.sizes.back() * from / to;
  self.offset = self.offset * from / to;
  return self;
}

Layout narrowed(const Layout& self, int dim, SymInt start, SymInt length) {
  Layout result = self.advanced(dim, start);
  result.sizes[dim] = length;
  return result;
}

Layout view(const Layout& self, const Arguments& args) {
  const Value& sizes = args.find("size") != nullptr ? args["size"] : args["shape"];
  if (std::optional<Layout> result = viewed_layout(self, inferred_sizes(sizes.shape(), self.elements())))
    return *result;
  throw Error("the strides do not allow this view");
}

Layout t(const Layout& self, const Arguments& /*args*/) { return swapped(self, 0, self.rank() < 2 ? 0 : 1); }

Layout transpose(const Layout& self, const Arguments& args) {
  return swapped(self, args["dim0"].dim(self.rank()), args["dim1"].dim(self.rank()));
}

Layout permute(const Layout& self, const Arguments& args) {
  return self.permuted(args["dims"].dims(self.rank()));
}

/// The result's rank depends on each size, so each leaves a guard.
Layout squeeze(const Layout& self, const Arguments& args) {
  const Value* chosen = args.find("dim");
  const std::vector<int> dims = chosen != nullptr ? chosen->dims(self.rank()) : std::vector<int>();
  Layout result = self;
  for (int dim = self.rank(); dim-- > 0;) {
    if ((chosen == nullptr || std::ranges::count(dims, dim) > 0) && self.sizes[dim] == 1)
      result = result.without(dim);
  }
  return result;
}

Layout unsqueeze(const Layout& self, const Arguments& args) {
  const int dim = args["dim"].dim(self.rank() + 1);
  return self.inserted(dim, 1, dim == self.rank() ? 1 : self.sizes[dim] * self.strides[dim]);
}

Layout expand(const Layout& self, const Arguments& args) {
  Shape sizes = args["size"].shape();
  Layout padded = self;
  while (padded.sizes.size() < sizes.size()) {
    padded = padded.inserted(0, 1, self.rank() == 0 ? 0 : padded.sizes[0] * padded.strides[0]);
    // A new dim builds on the expanded size and stride of the one inside it.
    const std::size_t inner = sizes.size() - padded.sizes.size() + 1;
    if (inner < sizes.size() && sizes[inner] != -1 && sizes[inner] != padded.sizes[1]) padded.strides[0] = 0;
  }
  for (std::size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] == -1) sizes[dim] = padded.sizes[dim];
  }
  return padded.broadcast_to(sizes);
}

Layout slice(const Layout& self, const Arguments& args) {
  const int dim = dim_of(self, args["dim"]);
  const SymInt size = self.sizes[dim];
  const SymInt step = args["step"].integer();
  const SymInt start = clamped_bound(args["start"].integer_or(0), 0, size);
  const SymInt end = clamped_bound(args["end"].integer_or(INT64_MAX), start, size);
  Layout result = narrowed(self, dim, start, (end - start - 1) / step + 1);
  result.strides[dim] = self.strides[dim] * step;
  return result;
}

Layout select(const Layout& self, const Arguments& args) {
  const int dim = dim_of(self, args["dim"]);
  const SymInt index = from_either_end(args["index"].integer(), self.sizes[dim]);
  if (index < 0 || index >= self.sizes[dim])
    throw Error("the index {} is outside a dim of {}", index, self.sizes[dim]);
  return self.advanced(dim, index).without(dim);
}

Layout narrow(const Layout& self, const Arguments& args) {
  const int dim = dim_of(self, args["dim"]);
  return narrowed(self, dim, from_either_end(args["start"].integer(), self.sizes[dim]),
                  args["length"].integer());
}

Layout diagonal(const Layout& self, const Arguments& args) {
  int row = dim_of(self, args["dim1"]);
  int column = dim_of(self, args["dim2"]);
  SymInt shift = args["offset"].integer();
  if (shift < 0) {
    std::swap(row, column);
    shift = -shift;
  }
  const SymInt length = max(min(self.sizes[row], self.sizes[column] - shift), 0);
  const Layout rest = self.advanced(column, length == 0 ? 0 : shift)
                          .without(std::max(row, column))
                          .without(std::min(row, column));
  return rest.inserted(rest.rank(), length, self.strides[row] + self.strides[column]);
}

Layout unfold(const Layout& self, const Arguments& args) {
  const SymInt window = args["size"].integer();
  if (self.rank() == 0) return self.inserted(0, window, 1);
  const int dim = dim_of(self, args["dimension"]);
  const SymInt step = args["step"].integer();
  Layout result = self.inserted(self.rank(), window, self.strides[dim]);
  result.sizes[dim] = (self.sizes[dim] - window) / step + 1;
  result.strides[dim] = self.strides[dim] * step;
  return result;
}

Layout as_strided(const Layout& self, const Arguments& args) {
  return {args["size"].shape(), args["stride"].shape(), args["storage_offset"].integer_or(self.offset)};
}

std::vector<Layout> unbind(const Layout& self, const Arguments& args) {
  const int dim = dim_of(self, args["dim"]);
  std::vector<Layout> parts(self.sizes[dim].specialized());
  for (std::int64_t i = 0; i < std::ssize(parts); ++i) parts[i] = self.advanced(dim, i).without(dim);
  return parts;
}

std::vector<Layout> split(const Layout& self, const Arguments& args) {
  const int dim = dim_of(self, args["dim"]);
  const SymInt size = self.sizes[dim];
  const SymInt length = args["split_size"].integer();
  std::vector<Layout> parts(size == 0 ? 1 : ((size - 1) / length + 1).specialized());
  for (std::int64_t i = 0; i < std::ssize(parts); ++i) {
    parts[i] = narrowed(self, dim, i * length, i + 1 < std::ssize(parts) ? length : size - i * length);
  }
  return parts;
}

std::vector<Layout> split_with_sizes(const Layout& self, const Arguments& args) {
  const int dim = dim_of(self, args["dim"]);
  std::vector<Layout> parts;
  SymInt start = 0;
  for (const SymInt length : args["split_sizes"].shape()) {
    parts.push_back(narrowed(self, dim, start, length));
    start = start + length;
  }
  return parts;
}

}  // namespace stridefuzz::engine::view_layouts
