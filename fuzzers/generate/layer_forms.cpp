// The layers of a network. Each makes its subject the rank that it needs, and its parameters from that.

#include "fuzzers/generate/forms.h"
#include "fuzzers/generate/operands.h"

namespace stridefuzz::fuzzers {
namespace {

using B = ProgramBuilder&;
using Call = Form::Call;
using enum Needs;

Var with_rank(B b, Var x, int rank) {
  for (int tries = 0; tries < rank && b[x].rank() < rank; ++tries)
    x = b.op("unsqueeze", {x, b.random.between(0, 1) * any_dim(b, x)});
  return x;
}

/// One number for each index of `dim`. It has a gradient if `x` has.
Var one_for_each(B b, Var x, int dim) {
  for (int other = b[x].rank() - 1; other >= 0; --other) {
    if (other != dim) x = b.op("select.int", {x, other, b.random.one_of({0, -1})});
  }
  return b.op("mul.Tensor", {x, b.random.one_of({0.25, -0.5})});
}

Expr perhaps_one_for_each(B b, Var x, int dim) {
  return b.random.chance(0.3) ? Expr() : Expr(one_for_each(b, x, dim));
}
Expr any_epsilon(B b) { return b.random.one_of({1e-5, 0.125, 1.0}); }

Call varying(B b, Var x) {
  return {{x, b.random.chance(0.2) ? Expr() : some_dims(b, x)},
          {{"correction", b.random.one_of<Expr>({{}, 0, 1})}, {"keepdim", b.random.chance(0.4)}}};
}

Call over_the_last_dim(B b, Var x) {
  x = with_rank(b, x, 1);
  const int last = b[x].rank() - 1;
  if (last < 0) return {{x}};
  return {{x, Expr::list({b.size(x, last)}), perhaps_one_for_each(b, x, last)}};
}

Call layer_normed(B b, Var x) {
  Call call = over_the_last_dim(b, x);
  x = call.arguments[0].var();
  call.arguments.insert(call.arguments.end(), {perhaps_one_for_each(b, x, b[x].rank() - 1), any_epsilon(b)});
  return call;
}

Call group_normed(B b, Var x) {
  x = b.op("contiguous", {with_rank(b, x, 2)});
  if (b[x].rank() < 2) return {{x}};
  Expr plane = 1;
  for (int dim = 2; dim < b[x].rank(); ++dim) plane = times(plane, b.size(x, dim));
  return {{x, perhaps_one_for_each(b, x, 1), perhaps_one_for_each(b, x, 1), b.size(x, 0), b.size(x, 1), plane,
           b[x].sizes[1] % 2 == 0 ? 2 : 1, any_epsilon(b)}};
}

Call batch_normed(B b, Var x) {
  x = with_rank(b, x, 2);
  if (b[x].rank() < 2) return {{x}};
  const Expr channels = Expr::list({b.size(x, 1)});
  const Var mean = b.op("new_zeros", {x, channels});
  const Var variance = b.op("new_ones", {x, channels});
  b.observe({mean, variance});
  return {{x, perhaps_one_for_each(b, x, 1), perhaps_one_for_each(b, x, 1), mean, variance,
           b.random.chance(0.7), 0.25, any_epsilon(b)}};
}

Call convolved(B b, Var x) {
  x = with_rank(b, x, b.random.one_of({3, 4, 4}));
  const bool is_transposed = b.random.chance(0.25);
  Var weight = x;
  for (int dim = 2; dim < b[x].rank(); ++dim)
    weight = b.op("slice.Tensor", {weight, dim, 0, b.random.between(1, 3)});
  if (is_transposed) weight = b.op("transpose.int", {weight, 0, 1});
  const int groups =
      !is_transposed && b[x].rank() > 2 && b[x].sizes[0] % 2 == 0 && b[x].sizes[1] % 2 == 0 ? 2 : 1;
  if (groups > 1) weight = b.op("slice.Tensor", {weight, 1, 0, halved(b.size(x, 1))});
  const auto either = [&](std::int64_t usual) { return Ints{b.random.chance(0.3) ? usual + 1 : usual}; };
  return {{x, weight, perhaps_one_for_each(b, weight, is_transposed ? 1 : 0), either(1), either(0), either(1),
           is_transposed, Ints{0}, groups}};
}

Call pooled(B b, Var x) {
  const Ints kernel{b.random.between(1, 3), b.random.between(1, 3)};
  return {{with_rank(b, x, static_cast<int>(b.random.between(3, 4))), kernel,
           b.random.one_of({Ints(), Ints{1}, Ints{2, 1}}),
           Ints{b.random.between(0, kernel[0] / 2), b.random.between(0, kernel[1] / 2)}},
          {{"ceil_mode", b.random.chance(0.3)}}};
}

Call averaged(B b, Var x) {
  Call call = pooled(b, x);
  call.keywords.push_back({"count_include_pad", b.random.chance(0.5)});
  if (b.random.chance(0.2)) call.keywords.push_back({"divisor_override", 4});
  return call;
}

Call attending(B b, Var x) {
  x = with_rank(b, x, 4);
  const Var query = b.op("div.Tensor", {x, 16});
  Call call{{query, b.op("flip", {query, Ints{-2}}), x}, {{"is_causal", b.random.chance(0.3)}}};
  if (b.random.chance(0.3)) call.keywords.push_back({"scale", 0.25});
  if (b[x].rank() == 4 && b.random.chance(0.4))
    call.keywords.push_back(
        {"attn_mask", b.op("triu", {b.op("new_full", {x, Expr::list({b.size(x, 2), b.size(x, 2)}), -2})})});
  return call;
}

Call classified(B b, Var x) {
  while (b[x].rank() > 2 && b.smallest_size(x, 0) > 0) {
    const Var row = b.op("select.int", {x, 0, 0});
    if (row == std::exchange(x, row)) break;
  }
  const Var target = b.op("argmin", {b.op("remainder.Scalar", {x, 4}), -1});
  const Expr weight =
      b.random.chance(0.5) ? Expr() : Expr(b.op("detach", {one_for_each(b, x, b[x].rank() - 1)}));
  return {{x, target, weight, b.random.between(0, 2), b.random.one_of({-100, 0, 1})}};
}

Call sorted(B b, Var x) { return {{x, signed_dim(b, x, any_dim(b, x)), b.random.chance(0.4)}}; }

Call stably_sorted(B b, Var x) {
  return {{x}, {{"stable", true}, {"dim", any_dim(b, x)}, {"descending", b.random.chance(0.4)}}};
}

Call largest_few(B b, Var x) {
  const int dim = any_dim(b, x);
  return {{x, b.random.between(0, b.smallest_size(x, dim)), dim, b.random.chance(0.6)}};
}

Call approximated(B b, Var x) {
  return {{x}, {{"approximate", Expr::string(b.random.one_of({"none", "tanh"}))}}};
}

}  // namespace

std::vector<Form> layer_forms(Role role) {
  if (role == Role::Write) return {{"gelu_", 0.7, approximated, Rounding}};
  if (role != Role::Compute) return {};
  return {
      {"gelu", 1, approximated, Rounding},
      {"var.correction", 0.7, varying, RealRounding},
      {"std.correction", 0.4, varying, RealRounding},
      {"native_layer_norm", 0.7, layer_normed, RealRounding},
      {"layer_norm", 0.4, layer_normed, RealRounding},
      {"rms_norm", 0.4, over_the_last_dim, RealRounding},
      {"native_group_norm", 0.5, group_normed, RealRounding},
      {"native_batch_norm", 0.8, batch_normed, RealRounding},
      {"convolution", 1, convolved, RealRounding},
      {"max_pool2d_with_indices", 0.3, pooled, Floating},
      {"avg_pool2d", 0.6, averaged, RealRounding},
      {"_scaled_dot_product_flash_attention_for_cpu", 0.7, attending, RealRounding},
      {"nll_loss_forward", 0.5, classified, RealRounding},
      {"cross_entropy_loss", 0.5, classified, RealRounding},
      {"sort", 0.15, sorted, Real},
      {"argsort", 0.05, sorted, Real},
      {"sort.stable", 0.3, stably_sorted, Real},
      {"topk", 0.2, largest_few, Dims},
  };
}

}  // namespace stridefuzz::fuzzers
