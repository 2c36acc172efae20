#include <algorithm>
#include <numeric>

#include "fuzzers/generate/forms.h"
#include "fuzzers/generate/operands.h"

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

}  // namespace

std::vector<Form> view_forms(Role role) {
  using enum Needs;
  if (role == Role::Relayout) {
    return {
        {"t_", 3, alone, AtMostMatrix}, {"transpose_", 2, two_dims},      {"squeeze_", 1, alone},
        {"squeeze_.dim", 1, one_dim},   {"squeeze_.dims", 0.3, dim_list}, {"unsqueeze_", 2, new_dim},
        {"as_strided_", 2, window},     {"resize_", 3, resize},
    };
  }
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
  };
}

}  // namespace stridefuzz::fuzzers
