#include "fuzzers/generate/arithmetic.h"

#include <algorithm>
#include <array>

#include "fuzzers/generate/gpu_kernels.h"
#include "fuzzers/generate/operands.h"
#include "oracle/eager/initial_data.h"

namespace stridefuzz::fuzzers {
namespace {

constexpr std::string_view kMoves =
    "roll roll repeat constant_pad_nd constant_pad_nd flip unfold slice slice narrow select diagonal "
    "transpose permute "
    "reshape flatten unflatten expand cat stack split chunk tril triu slice_scatter select_scatter "
    "diagonal_scatter diag_embed";
constexpr std::string_view kPointwise =
    "add sub mul div rsub neg abs relu sign floor ceil round trunc maximum minimum clamp where masked_fill "
    "remainder fmod "
    "floor_divide pow lerp addcmul eq lt ge logical_not logical_xor bitwise_and bitwise_or bitwise_not to to "
    "sqrt rsqrt "
    "reciprocal exp log tanh sigmoid silu leaky_relu isnan square";
constexpr std::string_view kReductions =
    "sum sum mean amax amin max min argmax argmin any all count_nonzero cumsum softmax log_softmax var std "
    "mm addmm";

/// Neither monotonic nor of one sign. Floats are quarters, so that little rounds.
Expr mixed_data(Random& random, DType dtype, std::int64_t count) {
  std::vector<Expr> data;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t value = random.between(dtype == DType::UInt8 ? 1 : -40, 60);
    data.push_back(dtype == DType::Bool   ? Expr(value > -30)
                   : dtype > DType::Int64 ? Expr(static_cast<double>(value) / 4)
                                          : Expr(value));
  }
  return Expr::list(std::move(data));
}

Ints any_vector_shape(Random& random) {
  const std::int64_t length = any_vector_size(random);
  const std::int64_t few = random.between(2, length > 40 ? 3 : 5);
  return random.one_of<Ints>({{length},
                              {length},
                              {few, length},
                              {few, length},
                              {few, length},
                              {length, few},
                              {2, 3, length / 2},
                              {17, 18},
                              {few + 1, 6}});
}

Block plain_call(Random& random, DType dtype, const Ints& sizes, std::uint64_t layout_seed, bool gradients) {
  Random layouts(layout_seed);
  Block call;
  for (int count = layouts.one_of({1, 2, 2}); count > 0; --count) {
    Ints strides = oracle::contiguous_strides(sizes);
    std::vector<Keyword> layout;
    if (sizes.size() > 1 && layouts.chance(0.25)) {
      strides = oracle::contiguous_strides({sizes.rbegin(), sizes.rend()});
      std::ranges::reverse(strides);
      layout.push_back({"strides", strides});
    }
    if (gradients) layout.push_back({"requires_grad", true});
    call.returns.push_back(call.append(
        "tensor", {dtype, sizes, mixed_data(random, dtype, oracle::storage_needed(sizes, strides, 0))},
        layout));
  }
  return call;
}

/// Integers that a compiler can follow symbolically, one for each place along `dim`.
Var computed_integers(ProgramBuilder& b, Var x, int dim) {
  Var places = b.op("arange", {b.size(x, dim)});
  for (int steps = b.random.one_of({1, 2, 2, 3}); steps > 0; --steps) {
    const Expr small = b.random.one_of({2, 3, 4, 5, 7, -2, -3});
    const Expr shift = b.random.between(-20, 9);
    const std::array<std::pair<const char*, std::vector<Expr>>, 9> steps_to_take{
        {{"add.Tensor", {places, shift}},
         {"rsub.Scalar", {places, shift}},
         {"mul.Tensor", {places, small}},
         {"remainder.Scalar", {places, small}},
         {"floor_divide", {places, small}},
         {"fmod.Scalar", {places, small}},
         {"abs", {places}},
         {"clamp", {places, shift, shift.integer + 12}},
         {"add.Tensor", {places, places}}}};
    const auto& [op, arguments] = b.random.pick(steps_to_take);
    places = b.op(op, arguments);
  }
  return places;
}

/// Reads or writes through such integers, or computes with them.
Var through_computed_integers(ProgramBuilder& b, Var x) {
  const int dim = any_dim(b, x);
  const Var integers = computed_integers(b, x, b.random.chance(0.3) ? b[x].rank() - 1 : dim);
  if (b.random.chance(0.2)) return b.op(b.random.one_of({"add.Tensor", "mul.Tensor"}), {x, integers});
  std::vector<Expr> subscripts(dim);
  // Only a subscript may count from the end.
  if (b.random.chance(0.4)) {
    subscripts.emplace_back(integers);
    if (const Var read = b.op("index.Tensor", {x, Expr::list(subscripts)}); read != x) return read;
    subscripts.pop_back();
  }
  const Var index = b.op("remainder.Scalar", {integers, b.size(x, dim)});
  subscripts.emplace_back(index);
  switch (b.random.index(5)) {
    case 0: return b.op("index_add", {x, dim, index, b.op("flip", {x, Ints{dim}})});
    case 1:
      return b.op("index_put", {x, Expr::list(subscripts), b.op("mul.Tensor", {x, 2}), b.random.chance(0.5)});
    case 2: return b.op("gather", {x, -1, b.op("expand_as", {index, x})});
    default: return b.op("index_select", {x, dim, index});
  }
}

/// A compiler folds these, and drops what it takes to change nothing.
Var with_a_constant(ProgramBuilder& b, Var x) {
  Var constant = b.any_of("zeros_like ones_like full full full_like scalar_tensor arange eye", x);
  if (b.random.chance(0.5)) constant = any_consumer_of(b, constant);
  const bool is_first = b.random.chance(0.4);
  return b.op(b.random.one_of({"add.Tensor", "sub.Tensor", "mul.Tensor", "div.Tensor"}),
              {is_first ? constant : x, is_first ? x : constant});
}

/// As `y[start:end:step] = part`, which a compiler turns into a mask.
Var with_a_slice_replaced(ProgramBuilder& b, Var x) {
  const int dim = any_dim(b, x);
  std::vector<Expr> arguments{x, dim, b.random.one_of({0, 1, 2, -5}),
                              b.random.one_of<Expr>({{}, {}, -1, -2, 7}), b.random.one_of({1, 2, 2, 3})};
  arguments.insert(arguments.begin() + 1, b.op("rsub.Scalar", {b.op("slice.Tensor", arguments), 1}));
  return b.op("slice_scatter", arguments);
}

/// Patterns take a split and a cat to undo each other, which they do only in one order and along one dim.
Var split_and_joined(ProgramBuilder& b, Var x) {
  const int dim = any_dim(b, x);
  if (b.random.chance(0.3))
    x = b.op("cat", {Expr::list({x, b.op("neg", {x})}), b.random.chance(0.7) ? dim : 0});
  const std::int64_t size = b[x].sizes[dim];
  const Ints sizes = b.random.one_of<Ints>({{size / 2, size - size / 2}, {1, size / 2, size - size / 2 - 1}});
  const std::optional<std::vector<Var>> made = b.add({"split_with_sizes", {x, sizes, dim}}, true);
  if (!made) return x;
  if (b.random.chance(0.2)) b.observe({b.op("mul.Tensor", {made->back(), 2})});
  for (const Var part : *made) b.hide(part);
  std::vector<Expr> parts(made->begin(), made->end());
  if (b.random.chance(0.3)) b.random.shuffle(parts);
  if (b.random.chance(0.2)) parts.back() = parts.front();
  if (b.random.chance(0.2)) parts.pop_back();
  return b.op("cat", {Expr::list(parts), b.random.chance(0.8) ? dim : any_dim(b, x)});
}

Var any_move(ProgramBuilder& b, Var x) {
  if (b.random.chance(0.22)) return through_computed_integers(b, x);
  if (b.random.chance(0.08)) return with_a_slice_replaced(b, x);
  return b.random.chance(0.08) ? split_and_joined(b, x) : b.any_of(kMoves, x);
}

Var any_link(ProgramBuilder& b, Var x, double moves) {
  if (b[x].rank() > 0 && b.random.chance(moves)) return any_move(b, x);
  if (b.random.chance(0.15)) return with_a_constant(b, x);
  if (const DType own = b[x].dtype; b.random.chance(0.08))
    return b.op("to.dtype", {b.op("to.dtype", {x, any_dtype(b)}), own});
  return b.any_of(kPointwise, x);
}

}  // namespace

Var any_consumer_of(ProgramBuilder& b, Var x) {
  return b.any_of(b.random.chance(0.5) ? kPointwise : kReductions, x);
}

Case arithmetic_case(Random& random, const Policy& policy, bool dynamic) {
  DType dtype = random.pick(policy.dtypes);
  // Each dtype has vector code of its own, and no compiler has any for complex numbers.
  if (const auto any = static_cast<DType>(random.index(kDTypeCount - 2));
      policy.allows(any) && (is_complex(dtype) || random.chance(0.4)))
    dtype = any;
  const bool gradients =
      is_floating(dtype) &&
      random.chance(policy.filter.gradients > 0 ? policy.profile.gradients : policy.profile.gradients / 2);
  const std::uint64_t layout_seed = random.next();
  Ints sizes = any_vector_shape(random);
  std::vector<Block> calls{plain_call(random, dtype, sizes, layout_seed, gradients)};
  for (std::int64_t& size : sizes) size += random.between(1, 3);
  if (dynamic) calls.push_back(plain_call(random, dtype, sizes, layout_seed, gradients));

  ProgramBuilder b(random, policy, calls, dynamic);
  b.may_round = true;
  const double moves = random.one_of({0.1, 0.5, 0.9});
  Var x = b.input();
  for (int links = random.one_of({1, 2, 2, 3, 3, 4}); links > 0; --links) {
    x = any_link(b, x, moves);
    if (random.chance(0.15)) b.observe({x});
  }
  if (policy.profile.is_for_a_gpu && random.chance(0.6)) {
    add_gpu_kernel(b, x);
    return std::move(b).finish();
  }
  // A reduction hides most of what it reads.
  if (random.chance(0.4)) b.observe({b.any_of(kPointwise, x)});
  b.observe({any_consumer_of(b, x)});
  return std::move(b).finish();
}

}  // namespace stridefuzz::fuzzers
