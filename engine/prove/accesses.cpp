#include "engine/prove/accesses.h"

#include <numeric>

namespace stridefuzz::engine {
namespace {

/// The dims that have more than one element, by rising stride.
std::vector<int> dims_by_stride(const Layout& layout) {
  std::vector<int> dims(layout.rank());
  std::iota(dims.begin(), dims.end(), 0);
  std::erase_if(dims, [&](int dim) { return identical(layout.sizes[dim], 1); });
  std::ranges::stable_sort(dims, {}, [&](int dim) { return std::abs(layout.strides[dim].hint()); });
  return dims;
}

/// From its first byte to past its last, if `signs` holds and it is not empty.
struct Span {
  z3::expr begin;
  z3::expr end;
  z3::expr signs;
};

Span span_of(Solver& solver, const Node& access) {
  const Layout& layout = access.layout;
  SymInt begin = layout.offset;
  SymInt end = layout.offset + 1;
  z3::expr signs = solver.context.bool_val(true);
  for (const int dim : dims_by_stride(layout)) {
    const bool is_backward = layout.strides[dim].hint() < 0;
    SymInt& moved = is_backward ? begin : end;
    moved = moved + (layout.sizes[dim] - 1) * layout.strides[dim];
    signs = signs && solver.integer(is_backward ? -layout.strides[dim] : layout.strides[dim]) >= 0;
  }
  const int width = element_size(access.dtype);
  return {solver.integer(begin * width), solver.integer(end * width), signs};
}

}  // namespace

SymIntKey key_of(SymInt value) {
  value = value.simplified();
  return {value.polynomial(), value.hint()};
}

bool has_no_elements(const Node& access) {
  return std::ranges::any_of(access.shape(), [](SymInt size) { return identical(size, 0); });
}

bool fills(const Node& access, SymInt bytes) {
  SymInt elements = 1;
  for (const int dim : dims_by_stride(access.layout)) {
    if (!identical(access.layout.strides[dim], elements)) return false;
    elements = elements * access.shape()[dim];
  }
  return !access.indirect && identical(access.layout.offset, 0) &&
         identical(elements * element_size(access.dtype), bytes);
}

z3::expr lies_within(Solver& solver, const Node& access, SymInt bytes) {
  const auto [begin, end, signs] = span_of(solver, access);
  return solver.integer(access.layout.elements()) == 0 ||
         (signs && begin >= 0 && end <= solver.integer(bytes));
}

z3::expr nests(Solver& solver, const Layout& layout) {
  z3::expr all = solver.context.bool_val(true);
  SymInt reach = 0;
  for (const int dim : dims_by_stride(layout)) {
    const SymInt step = layout.strides[dim].hint() < 0 ? -layout.strides[dim] : layout.strides[dim];
    all = all && solver.integer(step - reach) > 0;
    reach = reach + (layout.sizes[dim] - 1) * step;
  }
  return all;
}

z3::expr collide(Solver& solver, const Node& a, const Node& b, bool in_two_threads) {
  z3::expr all = solver.context.bool_val(true);
  std::array<std::vector<z3::expr>, 2> indices;
  const auto address_of = [&](const Node& access, std::vector<z3::expr>& index) {
    z3::expr address =
        solver.integer(access.layout.offset) + (access.indirect ? solver.fresh() : solver.integer(0));
    for (int dim = 0; dim < access.layout.rank(); ++dim) {
      const z3::expr& place = index.emplace_back(solver.fresh());
      all = all && place >= 0 && place < solver.integer(access.shape()[dim]);
      address = address + place * solver.integer(access.layout.strides[dim]);
    }
    return address * element_size(access.dtype);
  };
  const z3::expr first = address_of(a, indices[0]);
  const z3::expr second = address_of(b, indices[1]);
  z3::expr differ = solver.context.bool_val(!in_two_threads);
  // A dim in which the two differ is a reduced one, and all of that comes before what follows the reduction.
  for (int dim = 0; in_two_threads && dim < a.layout.rank(); ++dim) {
    if (identical(a.shape()[dim], b.shape()[dim])) differ = differ || indices[0][dim] != indices[1][dim];
  }
  return all && differ && first < second + element_size(b.dtype) && second < first + element_size(a.dtype);
}

int Accesses::id_of(const Node& access) {
  const Layout& layout = access.layout;
  std::vector<SymIntKey> key{key_of(static_cast<int>(access.dtype)), key_of(access.indirect ? 1 : 0),
                             key_of(access.accumulates ? 1 : 0), key_of(access.reduced),
                             key_of(layout.offset)};
  for (int dim = 0; dim < layout.rank(); ++dim) {
    const bool moves = !layout.strides.empty() && !identical(layout.sizes[dim], 1);
    key.insert(key.end(), {key_of(layout.sizes[dim]), key_of(moves ? layout.strides[dim] : 0)});
  }
  const auto [entry, is_new] = ids_.try_emplace(std::move(key), nodes_.size());
  if (is_new) nodes_.push_back(access);
  return entry->second;
}

bool Accesses::are_apart(std::int64_t a, std::int64_t b) {
  const Node& left = nodes_[a];
  const Node& right = nodes_[b];
  if (has_no_elements(left) || has_no_elements(right)) return true;
  if (a == b || left.indirect || right.indirect) return false;
  const auto [entry, is_new] = apart_.try_emplace({std::min(a, b), std::max(a, b)});
  if (is_new) {
    const Span x = span_of(solver_, left);
    const Span y = span_of(solver_, right);
    entry->second = solver_.rules_out(!(x.signs && y.signs && (x.end <= y.begin || y.end <= x.begin))) ||
                    solver_.rules_out(collide(solver_, left, right, false));
  }
  if (!entry->second) doubts.insert(entry->first);
  return entry->second;
}

}  // namespace stridefuzz::engine
