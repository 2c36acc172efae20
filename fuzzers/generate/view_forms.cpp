#include <algorithm>
#include <numeric>

#include "fuzzers/generate/forms.h"
#include "fuzzers/generate/operands.h"
#include "oracle/eager/schema.h"

namespace stridefuzz::fuzzers {
namespace {

using B = ProgramBuilder&;
using Call = Form::Call;

Call one_dim(B b, Var x) { return {{x, signed_dim(b, x, any_dim(b, x))}}; }
Call two_dims(B b, Var x) { return {{x, any_dim(b, x), signed_dim(b, x, any_dim(b, x))}}; }
Call dim_list(B b, Var x) { return {{x, some_dims(b, x)}}; }
Call new_dim(B b, Var x) { return {{x, b.random.between(-1, b[x].rank())}}; }
Call regrouped(B b, Var x) { return {{x, regrouped_sizes(b, x)}}; }
Call window(B b, Var x) { return {strided_window(b, x)}; }

Call slice(B b, Var x) {
  const int dim = any_dim(b, x);
  const auto bound = [&](std::initializer_list<int> usual) -> Expr {
    if (b.random.chance(0.35)) return {};
    if (b.random.chance(0.2))
      return b.random.chance(0.5) ? halved(b.size(x, dim)) : minus(b.size(x, dim), b.random.between(0, 2));
    return b.random.one_of(usual);
  };
  Call call{{x, signed_dim(b, x, dim), bound({0, 1, 1, 1, 2, -2}), bound({-1, -1, 2, 3, 1, 9})}};
  if (b.random.chance(0.3)) call.arguments.emplace_back(b.random.one_of({2, 2, 3}));
  return call;
}

Call select(B b, Var x) {
  const int dim = any_dim(b, x);
  return {{x, signed_dim(b, x, dim), any_index(b, x, dim)}};
}

Call narrow(B b, Var x) {
  const int dim = any_dim(b, x);
  const std::int64_t start = b.random.between(0, std::min<std::int64_t>(b.smallest_size(x, dim), 2));
  return {{x, dim, start, minus(b.size(x, dim), b.random.between(start, b.smallest_size(x, dim) - 1))}};
}

Call permute(B b, Var x) {
  Ints order(b[x].rank());
  std::iota(order.begin(), order.end(), 0);
  b.random.shuffle(order);
  return {{x, order}};
}

Call expand(B b, Var x) {
  Ints sizes(b[x].rank(), -1);
  for (int dim = 0; dim < b[x].rank(); ++dim) {
    if (b[x].sizes[dim] == 1) sizes[dim] = b.random.one_of({-1, 0, 2, 3, 3});
  }
  if (b.random.chance(0.6)) sizes.insert(sizes.begin(), b.random.one_of({0, 1, 2, 2, 2, 3}));
  return {{x, sizes}};
}

Call diagonal(B b, Var x) {
  const int first = any_dim(b, x);
  if (b.random.chance(0.4)) return {{x}};
  return {{x, b.random.between(-1, 2), first, (first + b.random.between(1, b[x].rank() - 1)) % b[x].rank()}};
}

Call unfold(B b, Var x) {
  const int dim = any_dim(b, x);
  const std::int64_t size =
      std::min<std::int64_t>(b.smallest_size(x, dim), b.random.one_of({0, 1, 2, 2, 2, 2, 3}));
  return {{x, dim, size, b.random.one_of({1, 2, 2, 3})}};
}

Call split(B b, Var x) {
  const int dim = any_dim(b, x);
  return {{x, b.random.chance(0.5) ? Expr(b.random.between(1, 3)) : halved(minus(b.size(x, dim), -1)), dim}};
}

Call split_with_sizes(B b, Var x) {
  const int dim = any_dim(b, x);
  const std::int64_t first = b.random.between(0, b.smallest_size(x, dim));
  return {{x, Expr::list({first, minus(b.size(x, dim), first)}), dim}};
}

Call resize(B b, Var x) {
  if (b.random.chance(0.3)) return {{x, Ints{b.random.between(0, b[x].elements() + 2)}}};
  std::vector<Expr> sizes = b.sizes(x).items;
  if (!sizes.empty()) sizes[0] = minus(sizes[0], b.random.between(-1, 1));
  if (b.random.chance(0.3)) std::ranges::reverse(sizes);
  return {{x, Expr::list(std::move(sizes))}};
}

Call chunk(B b, Var x) { return {{x, b.random.between(1, 3), any_dim(b, x)}}; }
Call flatten(B b, Var x) {
  return b.random.chance(0.4) ? alone(b, x)
                              : Call{{x, any_dim(b, x), b.random.chance(0.5) ? -1 : any_dim(b, x)}};
}
Call unflatten(B b, Var x) {
  return {{x, any_dim(b, x), b.random.one_of<Ints>({{1, -1}, {2, -1}, {-1, 2}})}};
}
Call shaped_as_another(B b, Var x) { return {{x, b.tensor()}}; }

/// Mostly one of the same width, for which any strides do.
Call other_dtype(B b, Var x) {
  DType dtype = any_dtype(b);
  for (int tries = b.random.chance(0.6) ? 6 : 0;
       tries > 0 && (element_size(dtype) != element_size(b[x].dtype) || dtype == b[x].dtype); --tries)
    dtype = any_dtype(b);
  return {{x, dtype == DType::Bool ? DType::UInt8 : dtype}};
}

Call in_pairs(B b, Var x) {
  if (b[x].rank() > 0 && b[x].sizes.back() == 2) return {{x}};
  if (b[x].rank() > 0 && b.random.chance(0.6)) return {{b.op("unfold", {x, -1, 2, 2})}};
  return {{b.op("stack", {Expr::list({x, b.op("add.Tensor", {x, 1})}), -1})}};
}

Call summed_to(B b, Var x) {
  std::vector<Expr> sizes = b.sizes(x).items;
  if (!sizes.empty() && b.random.chance(0.3)) b.random.pick(sizes) = 1;
  if (!sizes.empty() && b.random.chance(0.2)) sizes.erase(sizes.begin());
  return {{x, Expr::list(std::move(sizes))}};
}

std::vector<Form> relayouts() {
  using enum Needs;
  return {
      {"t_", 3, alone, AtMostMatrix},
      {"transpose_", 2, two_dims},
      {"squeeze_", 1, alone},
      {"squeeze_.dim", 1, one_dim},
      {"squeeze_.dims", 0.3, dim_list},
      {"unsqueeze_", 2, new_dim},
      {"as_strided_", 2, window},
      {"resize_", 3, resize},
      {"resize_as_", 0.4, shaped_as_another},
  };
}

std::vector<Form> views() {
  using enum Needs;
  return {
      {"alias", 1, alone},
      {"detach", 2, alone},
      {"data", 0.7, alone},
      {"contiguous", 1, alone},
      {"view", 4, regrouped},
      {"reshape", 2, regrouped},
      {"_unsafe_view", 1, regrouped},
      {"t", 3, alone, AtMostMatrix},
      {"transpose.int", 2, two_dims},
      {"permute", 1.5, permute},
      {"squeeze", 1, alone},
      {"squeeze.dim", 1, one_dim},
      {"squeeze.dims", 0.3, dim_list},
      {"unsqueeze", 2, new_dim},
      {"expand", 2.5, expand},
      {"slice.Tensor", 7, slice, Dims},
      {"select.int", 4, select, Dims},
      {"narrow", 1.5, narrow, Dims},
      {"diagonal", 2.5, diagonal, Matrix},
      {"unfold", 2.5, unfold},
      {"as_strided", 3, window},
      {"split.Tensor", 1, split, Dims},
      {"split_with_sizes", 0.7, split_with_sizes, Dims},
      {"unbind.int", 1, one_dim, Dims},
      {"chunk", 0.7, chunk, Dims},
      {"unsafe_chunk", 0.5, chunk, Dims},
      {"unsafe_split.Tensor", 0.2, split, Dims},
      {"unsafe_split_with_sizes", 0.1, split_with_sizes, Dims},
      {"movedim.int", 0.5, two_dims},
      {"movedim.intlist", 0.2, [](B b, Var x) { return Call{{x, Ints{0, -1}, Ints{-1, any_dim(b, x)}}}; },
       Matrix},
      {"flatten.using_ints", 1.2, flatten},
      {"unflatten.int", 0.4, unflatten, Dims},
      {"expand_as", 0.3, shaped_as_another},
      {"view_as", 0.3, shaped_as_another},
      {"view.dtype", 2, other_dtype},
      {"view_as_complex", 1, in_pairs, Real},
      {"view_as_real", 12, alone, Complex},
      {"real", 0.2, alone, Real},
      {"real", 3, alone, Complex},
      {"imag", 3, alone, Complex},
      {"conj", 7, alone, Complex},
      {"_conj", 1, alone, Complex},
      {"_neg_view", 0.05, alone, Floating},
      // These return their argument itself, at least at times.
      {"conj", 0.1, alone, Real},
      {"positive", 0.1, alone, Number},
      {"resolve_conj", 0.05, alone},
      {"resolve_conj", 1, alone, Complex},
      {"resolve_neg", 0.05, alone},
      {"atleast_1d", 0.1, alone},
      {"dropout", 0.2,
       [](B b, Var x) { return b.random.chance(0.5) ? Call{{x, 0.0, true}} : Call{{x, 0.5, false}}; }},
      {"type_as", 0.2, shaped_as_another},
      {"to.dtype_layout", 0.1, [](B b, Var x) { return Call{{x}, {{"dtype", b[x].dtype}}}; }},
      {"sum_to_size", 0.3, summed_to},
  };
}

/// The `_copy` twin of each view that has one takes the same arguments.
std::vector<Form> copying_views() {
  std::vector<Form> copies;
  for (Form form : views()) {
    form.op.insert(std::min(form.op.find('.'), form.op.size()), "_copy");
    form.weight /= 20;
    if (oracle::find_schema(form.op) != nullptr && form.op != "detach_copy")
      copies.push_back(std::move(form));
  }
  return copies;
}

}  // namespace

std::vector<Form> view_forms(Role role) {
  if (role == Role::Relayout) return relayouts();
  return role == Role::View ? views() : role == Role::Compute ? copying_views() : std::vector<Form>();
}

}  // namespace stridefuzz::fuzzers
