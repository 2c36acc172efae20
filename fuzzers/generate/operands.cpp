#include "fuzzers/generate/operands.h"

#include <algorithm>
#include <cmath>

#include "fuzzers/generate/special_values.h"

namespace stridefuzz::fuzzers {
namespace {

using Kind = Expr::Kind;

bool broadcasts_to(const TensorInfo& operand, const TensorInfo& x) {
  return operand.rank() <= x.rank() &&
         std::equal(operand.sizes.rbegin(), operand.sizes.rend(), x.sizes.rbegin(),
                    [](auto a, auto b) { return a == b || a == 1; });
}

int kind_of(DType dtype) {
  return dtype == DType::Bool ? 0 : is_integer(dtype) ? 1 : is_floating(dtype) ? 2 : 3;
}

/// The value of a property of `x`, read from it or written out.
Expr property(ProgramBuilder& b, std::string op, std::vector<Expr> arguments, std::int64_t value) {
  if (!b.random.chance(0.25)) return value;
  const Var read = b.op(std::move(op), std::move(arguments));
  return b.is_tensor(read) ? Expr(value) : Expr(read);
}

}  // namespace

Expr minus(Expr a, std::int64_t b) {
  if (a.kind == Kind::Int) return a.integer - b;
  return b == 0 ? a : Expr::binary(Kind::Subtract, std::move(a), b);
}

Expr halved(Expr a) {
  return a.kind == Kind::Int ? Expr(a.integer / 2) : Expr::binary(Kind::FloorDivide, std::move(a), 2);
}

Expr times(Expr a, Expr b) {
  if (a.kind == Kind::Int && b.kind == Kind::Int) return a.integer * b.integer;
  return Expr::binary(Kind::Multiply, std::move(a), std::move(b));
}

int any_dim(ProgramBuilder& b, Var x) { return static_cast<int>(b.random.index(b[x].rank())); }
int signed_dim(ProgramBuilder& b, Var x, int dim) {
  return b.random.chance(0.15) ? dim - std::max(b[x].rank(), 1) : dim;
}

Expr some_dims(ProgramBuilder& b, Var x) {
  const int sure = any_dim(b, x);
  Ints dims{signed_dim(b, x, sure)};
  for (int dim = 0; dim < b[x].rank(); ++dim) {
    if (dim != sure && b.random.chance(0.3)) dims.push_back(dim);
  }
  return dims;
}

std::int64_t any_index(ProgramBuilder& b, Var x, int dim) {
  return b.random.chance(0.15) ? -1 : b.random.between(0, b.smallest_size(x, dim) - 1);
}

DType any_dtype(ProgramBuilder& b) { return b.random.pick(b.policy.dtypes); }

Expr number_for(ProgramBuilder& b, Var x) {
  if (b[x].dtype == DType::Bool) return b.random.chance(0.6);
  if (b.random.chance(b.policy.special)) return special_number(b.random, b[x].dtype);
  // These are the numbers that passes look for.
  if (const std::vector<double>& own = b.policy.filter.preferred_numbers;
      !own.empty() && b.random.chance(0.3)) {
    const double number = b.random.pick(own);
    return number == std::floor(number) ? Expr(static_cast<std::int64_t>(number)) : Expr(number);
  }
  if (!b.policy.filter.preferred_operators.empty() && b.random.chance(0.5))
    return b.random.one_of({0, 1, 1, 2, -1});
  if (b[x].rank() > 0 && b.random.chance(0.05)) return b.size(x, any_dim(b, x));
  if (is_complex(b[x].dtype) && b.random.chance(0.5))
    return Expr::binary(Kind::Complex, b.random.one_of({1.0, 0.0, 2.0}), b.random.one_of({1.0, -2.0}));
  if (is_floating(b[x].dtype) && b.random.chance(0.2)) return b.random.one_of({0.5, -0.5, 1.5, 2.0, 0.25});
  return b.random.one_of({1, 1, 2, 2, 3, 5, 7, 10, -1, -2, 0});
}

Var operand_for(ProgramBuilder& b, Var x) {
  const bool any_kind = b.random.chance(0.15);
  const bool may_share = b.random.chance(0.3);
  const std::optional<Var> live = b.tensor_where([&](Var other) {
    return (any_kind || kind_of(b[other].dtype) <= kind_of(b[x].dtype)) &&
           (may_share || b[other].storage != b[x].storage) && b.in_every_call(other, x, broadcasts_to);
  });
  if (live && b.random.chance(0.9)) return *live;
  if (b[x].rank() > 0 && b.random.chance(0.3)) return b.op("arange", {b.size(x, b[x].rank() - 1)});
  return b.random.chance(0.5) ? b.op("add.Tensor", {x, number_for(b, x)})
                              : b.op("flip", {x, some_dims(b, x)});
}

Var mask_for(ProgramBuilder& b, Var x) {
  const std::optional<Var> live = b.tensor_where(
      [&](Var other) { return b[other].dtype == DType::Bool && b.in_every_call(other, x, broadcasts_to); });
  return live ? *live
              : b.op(is_complex(b[x].dtype) ? "ne.Scalar" : "gt.Scalar", {x, b.random.one_of({0, 2, 3, 12})});
}

Var stranger_to(ProgramBuilder& b, Var x) {
  const std::optional<Var> live = b.tensor_where(
      [&](Var other) { return b[other].dtype == b[x].dtype && b[other].storage != b[x].storage; });
  if (live && b.random.chance(0.8)) return *live;
  return b.random.chance(0.5) ? b.op("add.Tensor", {x, number_for(b, x)})
                              : b.op("full_like", {x, number_for(b, x)});
}

Var writable(ProgramBuilder& b) {
  const Var x = b.random.chance(0.4) ? b.input() : b.tensor();
  const bool in_grad_mode = b[x].is_writable_in_grad_mode || b.random.chance(0.3);
  return in_grad_mode && (!b[x].overlaps_itself || b.random.chance(0.3)) ? x : b.op("clone", {x});
}

Expr regrouped_sizes(ProgramBuilder& b, Var x) {
  if (b.random.chance(0.35)) return Ints{-1};
  std::vector<Expr> sizes = b.sizes(x).items;
  const auto at = sizes.begin() + any_dim(b, x);
  const std::size_t way = b.random.index(5);
  if (way == 0 && sizes.size() > 1 && at + 1 != sizes.end()) {
    at[1] = times(at[0], at[1]);
    sizes.erase(at);
  } else if (way == 1 && !sizes.empty() && b[x].sizes[at - sizes.begin()] % 2 == 0) {
    *at = halved(*at);
    sizes.insert(at, 2);
  } else if (way == 2) {
    sizes.insert(at, 1);
  } else if (way == 3) {
    std::ranges::reverse(sizes);
  }
  if (!sizes.empty() && b.random.chance(0.2)) b.random.pick(sizes) = -1;
  return Expr::list(std::move(sizes));
}

std::vector<Expr> strided_window(ProgramBuilder& b, Var x) {
  const TensorInfo seen = b[x];
  std::vector<Expr> sizes;
  std::vector<Expr> strides;
  std::int64_t skipped = 0;
  for (int dim = 0; dim < seen.rank(); ++dim) {
    const std::int64_t room = b.smallest_size(x, dim);
    const std::int64_t size = b.random.between(std::min<std::int64_t>(room, 2), room);
    skipped += b.random.between(0, room - size) * seen.strides[dim];
    if (seen.rank() > 1 && b.random.chance(0.2)) continue;
    sizes.emplace_back(size);
    strides.push_back(b.random.chance(0.15) ? Expr(b.random.between(0, 2))
                                            : property(b, "sym_stride.int", {x, dim}, seen.strides[dim]));
  }
  if (b.random.chance(0.2)) {
    std::ranges::reverse(sizes);
    std::ranges::reverse(strides);
  }
  std::vector<Expr> arguments{x, Expr::list(std::move(sizes)), Expr::list(std::move(strides))};
  if (b.random.chance(0.1)) {
    arguments.emplace_back(b.random.between(0, 2));
  } else if (b.random.chance(0.7)) {
    const Expr offset = property(b, "sym_storage_offset", {x}, seen.offset);
    arguments.push_back(offset.kind == Kind::Int || skipped == 0 ? minus(offset, -skipped)
                                                                 : offset + skipped);
  }
  return arguments;
}

}  // namespace stridefuzz::fuzzers
