#include "fuzzers/generate/forms.h"
#include "fuzzers/generate/operands.h"

namespace stridefuzz::fuzzers {
namespace {

using B = ProgramBuilder&;
using Call = Form::Call;
using enum Needs;

Call with_tensor(B b, Var x) { return {{x, operand_for(b, x)}}; }
Call with_number(B b, Var x) { return {{x, number_for(b, x)}}; }
Call with_either(B b, Var x) { return b.random.chance(0.6) ? with_tensor(b, x) : with_number(b, x); }
Call scaled(B b, Var x) { return {with_tensor(b, x).arguments, {{"alpha", b.random.one_of({2, -1, 0, 3})}}}; }
Call by_power_of_two(B b, Var x) { return {{x, b.random.one_of<Expr>({2, 4, -2, 0.5, 1})}}; }

/// The destination is often a source too.
Var source_for(B b, Var out) { return b.random.chance(0.3) ? out : operand_for(b, out); }
Call unary_into(B b, Var x) { return {{source_for(b, x)}, {{"out", x}}}; }
Call binary_into(B b, Var x) { return {{source_for(b, x), operand_for(b, x)}, {{"out", x}}}; }
Call number_into(B b, Var x) { return {{source_for(b, x), number_for(b, x)}, {{"out", x}}}; }

Call reduced(B b, Var x) { return {{x, some_dims(b, x), b.random.chance(0.4)}}; }
Call along_a_dim(B b, Var x) { return {{x, signed_dim(b, x, any_dim(b, x))}}; }
Call over_a_dim(B b, Var x) { return {{x, signed_dim(b, x, any_dim(b, x)), b.random.chance(0.4)}}; }
Call along_a_dim_or_all(B b, Var x) { return b.random.chance(0.3) ? alone(b, x) : over_a_dim(b, x); }
Call with_a_total(B b, Var x) { return {{x, b.op("sum", {b.tensor()})}}; }
Call by_a_divisor(B b, Var x) { return {{x, b.random.one_of({2, 3, -2, 4})}}; }
Call by_a_tensor(B b, Var x) { return {{x, b.op("full_like", {x, b.random.one_of({2, 3, -2})})}}; }
Call with_two_tensors(B b, Var x) {
  return {{x, operand_for(b, x), operand_for(b, x)}, {{"value", b.random.one_of({1, 2, -1})}}};
}
Call towards(B b, Var x) { return {{x, operand_for(b, x), b.random.one_of({0.5, 0.25, 2.0})}}; }
Call to_a_power(B b, Var x) { return {{x, b.random.one_of<Expr>({2, 2, 3, 0, 1, 0.5, -1, 4})}}; }
Call with_a_slope(B b, Var x) { return {{x, b.random.one_of({0.01, 0.5, 0.0, 2.0})}}; }
Call within_bounds(B b, Var x) {
  return {{x, b.random.chance(0.3) ? Expr() : number_for(b, x), b.random.one_of<Expr>({{}, 3, 12})}};
}
Call along_a_diagonal(B b, Var x) { return {{x, b.random.between(-1, 1)}}; }

/// `x` is the `out` of an operator that is applied to another tensor, so it mostly has to change shape.
template <Call (*kPlain)(B, Var)>
Call into(B b, Var x) {
  Call call = kPlain(b, stranger_to(b, x));
  call.keywords.push_back({"out", x});
  return call;
}

Call multiplied(B b, Var x) {
  const auto fits = [](const TensorInfo& other, const TensorInfo& left) {
    return other.dtype == left.dtype && other.rank() == left.rank() && left.rank() > 1 &&
           other.sizes.rbegin()[1] == left.sizes.back();
  };
  const std::optional<Var> live = b.tensor_where([&](Var other) { return b.in_every_call(other, x, fits); });
  return {{x, live && b.random.chance(0.8) ? *live : b.op("transpose.int", {x, -2, -1})}};
}

Call by_a_row(B b, Var x) {
  return {{x, b.op("select.int", {b.random.chance(0.5) ? x : b.op("add.Tensor", {x, 1}), 0, -1})}};
}
Call flat_by_itself(B b, Var x) {
  const Var flat = b.op("flatten.using_ints", {x});
  return {{flat, b.random.chance(0.5) ? flat : b.op("flip", {flat, Ints{0}})}};
}

Call padded(B b, Var x) {
  Ints margins(2 * b.random.between(1, std::min(b[x].rank(), 2)));
  for (std::int64_t& margin : margins) margin = b.random.one_of({0, 0, 1, 1, 2, -1});
  return {{x, margins, number_for(b, x)}};
}

Call on_a_diagonal(B b, Var x) {
  const std::int64_t first = b.random.between(0, b[x].rank());
  return {
      {x, b.random.between(-1, 1), first, (first + b.random.between(1, b[x].rank())) % (b[x].rank() + 1)}};
}

Call multiplied_in_batches(B b, Var x) {
  return multiplied(b, b[x].rank() == 3 ? x : b.op("unsqueeze", {x, any_dim(b, x)}));
}

Call multiplied_and_added(B b, Var x) {
  const std::vector<Expr> factors = multiplied(b, x).arguments;
  return {{b.op("sum.dim_IntList", {x, Ints{1}, true}), factors[0], factors[1]},
          {{"beta", b.random.between(0, 2)}, {"alpha", b.random.between(1, 2)}}};
}

Call repeated(B b, Var x) {
  Ints counts(b[x].rank() + (b.random.chance(0.3) ? 1 : 0));
  for (std::int64_t& count : counts) count = b.random.one_of({1, 1, 1, 1, 2, 2, 2, 0});
  return {{x, counts}};
}

Call rolled(B b, Var x) {
  const Expr dims = b.random.chance(0.25) || b[x].rank() == 0 ? Expr(Ints()) : some_dims(b, x);
  Ints shifts(std::max<std::size_t>(dims.items.size(), 1));
  for (std::int64_t& shift : shifts) shift = b.random.between(-2, 3);
  return {{x, shifts, dims}};
}

Call shaped_like(B b, Var x) { return {{b.sizes(x)}, {{"dtype", any_dtype(b)}}}; }
Call sized_like(B b, Var x) { return {{x, b.sizes(x)}}; }

Call in_some_format(B b, Var x) {
  const bool channels_last = b[x].rank() == 4 && b.random.chance(0.6);
  return {{x}, {{"memory_format", Expr::word(channels_last ? "channels_last" : "contiguous_format")}}};
}

Call joined(B b, Var x) {
  std::vector<Expr> parts{x};
  for (int more = b.random.one_of({0, 1, 1, 1, 2}); more > 0; --more) {
    const auto same_sizes = [](const TensorInfo& first, const TensorInfo& second) {
      return first.sizes == second.sizes;
    };
    parts.emplace_back(b.tensor_where([&](Var other) {
                          return b.in_every_call(other, x, same_sizes) || b[other].sizes == Ints{0};
                        }).value_or(x));
  }
  b.random.shuffle(parts);
  return {{Expr::list(std::move(parts)), signed_dim(b, x, any_dim(b, x))}};
}

Call stacked(B b, Var x) { return {{joined(b, x).arguments[0], b.random.between(-1, b[x].rank())}}; }

/// For the scatter that undoes `view(x, rest...)`.
Call scattered(B b, Var x, const char* view, std::vector<Expr> rest) {
  rest.insert(rest.begin(), x);
  const Var part = b.op(view, rest);
  rest.insert(rest.begin() + 1, b.op("add.Tensor", {part, number_for(b, x)}));
  return {rest};
}

/// A pointwise operator has a plain form that computes, and in-place and out= forms that write.
class Pointwise {
 public:
  Pointwise(Role role, std::vector<Form>& forms) : writes_(role == Role::Write), forms_(forms) {}

  void unary(const std::string& name, double weight, Needs needs) {
    forms_.push_back({writes_ ? name + "_" : name, weight, alone, needs});
    if (writes_ && name != "relu") forms_.push_back({name + ".out", weight / 3, unary_into, needs});
  }

  void binary(const std::string& name, const std::string& out, double weight, Needs needs = Anything) {
    const std::string stem = writes_ ? name + "_" : name;
    const bool takes_numbers = out == "out";
    forms_.push_back({stem + ".Tensor", weight, takes_numbers ? with_either : with_tensor, needs});
    forms_.push_back({stem + ".Scalar", weight / 3, with_number, needs});
    if (writes_) forms_.push_back({name + "." + out, weight / 4, binary_into, needs});
    if (writes_ && !takes_numbers) forms_.push_back({name + ".Scalar_out", weight / 8, number_into, needs});
  }

  /// `overloads` are the names of the plain form and of the one in place.
  void other(std::array<const char*, 2> overloads, double weight, Call (*call)(B, Var), Needs needs) {
    forms_.push_back({overloads[writes_ ? 1 : 0], weight, call, needs});
  }

  void of_two_tensors(const std::string& name, double weight) {
    forms_.push_back({writes_ ? name + ".out" : name, weight, writes_ ? binary_into : with_tensor});
    if (writes_ && name.starts_with("logical")) forms_.push_back({name + "_", weight, with_tensor});
  }

 private:
  bool writes_;
  std::vector<Form>& forms_;
};

void add_pointwise(Role role, std::vector<Form>& forms) {
  Pointwise ops(role, forms);
  ops.binary("add", "out", 8);
  ops.binary("mul", "out", 6);
  ops.binary("sub", "out", 2, Number);
  ops.binary("div", "out", 2, Rounding);
  for (const char* name : {"eq", "ne", "lt", "le", "gt", "ge"})
    ops.binary(name, "Tensor_out", role == Role::Write ? 0.1 : 0.3);
  for (const char* name : {"bitwise_and", "bitwise_or", "bitwise_xor"})
    ops.binary(name, "Tensor_out", 0.3, Discrete);
  for (const char* name : {"maximum", "minimum"}) ops.of_two_tensors(name, 0.4);
  for (const char* name : {"logical_and", "logical_or", "logical_xor"}) ops.of_two_tensors(name, 0.1);
  for (const char* name : {"neg", "abs", "relu"}) ops.unary(name, 0.8, Number);
  for (const char* name : {"sin", "cos", "exp", "log", "tanh", "sqrt", "sigmoid"})
    ops.unary(name, 2, Rounding);
  for (const char* name : {"expm1", "log1p", "rsqrt", "reciprocal", "erf", "silu"})
    ops.unary(name, 1, Rounding);
  for (const char* name : {"sign", "floor", "ceil", "round", "trunc", "logical_not"})
    ops.unary(name, 0.06, Real);
  ops.other({"pow.Tensor_Scalar", "pow_.Scalar"}, 2, to_a_power, Rounding);
  ops.other({"leaky_relu", "leaky_relu_"}, 1, with_a_slope, Rounding);
  ops.other({"clamp", "clamp_"}, 0.4, within_bounds, Real);
  ops.other({"clamp_min", "clamp_min_"}, 0.15, with_number, Real);
  ops.other({"clamp_max", "clamp_max_"}, 0.15, with_number, Real);
  ops.other({"remainder.Scalar", "remainder_.Scalar"}, 0.15, by_a_divisor, Real);
  ops.other({"remainder.Tensor", "remainder_.Tensor"}, 0.1, with_tensor, Real);
  ops.other({"fmod.Scalar", "fmod_.Scalar"}, 0.1, by_a_divisor, Real);
  ops.other({"fmod.Tensor", "fmod_.Tensor"}, 0.1, with_tensor, Real);
  ops.other({"floor_divide", "floor_divide_.Tensor"}, 0.15, by_a_tensor, Real);
  ops.other({"addcmul", "addcmul_"}, 0.4, with_two_tensors, Number);
  ops.other({"addcdiv", "addcdiv_"}, 1, with_two_tensors, Rounding);
  ops.other({"lerp.Scalar", "lerp_.Scalar"}, 1, towards, Rounding);
  ops.other({"tril", "tril_"}, 0.25, along_a_diagonal, Matrix);
  ops.other({"triu", "triu_"}, 0.25, along_a_diagonal, Matrix);
  ops.other({"cumsum", "cumsum_"}, 0.8, along_a_dim, Anything);
  ops.unary("bitwise_not", 0.3, Discrete);
}

std::vector<Form> computing_forms() {
  return {
      {"add.Tensor", 0.7, scaled, Number},
      {"rsub.Scalar", 0.4, with_number, Number},
      {"rsub.Tensor", 0.2, with_tensor, Number},
      {"div.Tensor", 1, by_power_of_two},
      {"where.self", 1.5, [](B b, Var x) { return Call{{mask_for(b, x), x, operand_for(b, x)}}; }},
      {"where.ScalarOther", 0.3, [](B b, Var x) { return Call{{mask_for(b, x), x, number_for(b, x)}}; }},
      {"where.ScalarSelf", 0.2, [](B b, Var x) { return Call{{mask_for(b, x), number_for(b, x), x}}; }},
      {"where.Scalar", 0.1,
       [](B b, Var x) { return Call{{mask_for(b, x), number_for(b, x), number_for(b, x)}}; }},
      {"clone", 3, alone},
      {"clone", 0.7, in_some_format},
      {"contiguous", 0.3, in_some_format},
      {"to.dtype", 1.5, [](B b, Var x) { return Call{{x, any_dtype(b)}}; }},
      {"_to_copy", 0.7, [](B b, Var x) { return Call{{x}, {{"dtype", any_dtype(b)}}}; }},
      {"flip", 1.5, [](B b, Var x) { return Call{{x, some_dims(b, x)}}; }},
      {"cat", 2.5, joined, Dims},
      {"slice_scatter", 0.4,
       [](B b, Var x) { return scattered(b, x, "slice.Tensor", {any_dim(b, x), b.random.between(-1, 1)}); },
       Dims},
      {"select_scatter", 0.3,
       [](B b, Var x) { return scattered(b, x, "select.int", {any_dim(b, x), b.random.between(-1, 0)}); },
       Dims},
      {"diagonal_scatter", 0.3,
       [](B b, Var x) { return scattered(b, x, "diagonal", {b.random.between(-1, 1)}); }, Matrix},
      {"sum", 1, alone},
      {"sum.dim_IntList", 2, reduced},
      {"amax", 1, reduced},
      {"amin", 0.3, reduced},
      {"max", 0.3, alone, Real},
      {"min", 0.1, alone, Real},
      {"max.dim", 0.4, over_a_dim, Real},
      {"min.dim", 0.1, over_a_dim, Real},
      {"count_nonzero", 0.1,
       [](B b, Var x) { return b.random.chance(0.5) ? alone(b, x) : along_a_dim(b, x); }},
      {"isnan", 0.05, alone},
      {"mean", 0.4, alone},
      {"mean.dim", 1, reduced},
      {"argmax", 0.6, along_a_dim_or_all, Real},
      {"argmin", 0.2, along_a_dim_or_all, Real},
      {"any", 0.05, alone},
      {"all", 0.05, alone},
      {"any.dim", 0.1, along_a_dim},
      {"all.dim", 0.1, along_a_dim},
      {"softmax.int", 3, along_a_dim, Rounding},
      {"log_softmax.int", 1, along_a_dim, Rounding},
      {"_softmax", 0.5, [](B b, Var x) { return Call{{x, any_dim(b, x), false}}; }, Rounding},
      {"_log_softmax", 0.5, [](B b, Var x) { return Call{{x, any_dim(b, x), false}}; }, Rounding},
      {"mm", 2, multiplied, Matrix},
      {"bmm", 1, multiplied_in_batches, Matrix},
      {"mv", 0.4, by_a_row, Matrix},
      {"dot", 0.2, flat_by_itself, Number},
      {"addmm", 0.4, multiplied_and_added, Matrix},
      {"stack", 1, stacked},
      {"repeat", 1, repeated},
      {"roll", 1, rolled},
      {"constant_pad_nd", 0.8, padded, Dims},
      {"diag_embed", 0.3, on_a_diagonal, Dims},
      {"square", 0.3, alone, Number},
      {"fill.Scalar", 0.1, with_number},
      {"fill.Tensor", 0.05, with_a_total},
      {"lift_fresh_copy", 0.05, alone},
      {"as_strided_scatter", 0.5,
       [](B b, Var x) {
         const std::vector<Expr> window = strided_window(b, x);
         return scattered(b, x, "as_strided", {window.begin() + 1, window.end()});
       }},
  };
}

std::vector<Form> writing_forms() {
  return {
      {"add_.Tensor", 0.7, scaled, Number},
      {"div_.Tensor", 0.7, by_power_of_two, Number},
      {"where.self_out", 0.5,
       [](B b, Var x) { return Call{{mask_for(b, x), source_for(b, x), operand_for(b, x)}, {{"out", x}}}; }},
      {"copy_", 6, with_tensor},
      {"fill_.Scalar", 3, with_number},
      {"fill_.Tensor", 0.5, with_a_total},
      {"zero_", 1.5, alone},
      {"fill_diagonal_", 1, [](B b, Var x) { return Call{{x, number_for(b, x), b.random.chance(0.2)}}; },
       Matrix},
      {"cumsum.out", 0.15, into<along_a_dim>},
      {"sum.IntList_out", 0.15, into<reduced>},
      {"amax.out", 0.1, into<reduced>},
      {"cat.out", 0.2, into<joined>},
      {"mm.out", 0.3, into<multiplied>},
  };
}

std::vector<Form> factory_forms() {
  return {
      {"zeros", 2, shaped_like},
      {"ones", 1, shaped_like},
      {"empty.memory_format", 1, shaped_like},
      {"full", 2, [](B b, Var x) { return Call{{b.sizes(x), number_for(b, x)}}; }},
      {"zeros_like", 2, alone},
      {"ones_like", 1, alone},
      {"empty_like", 1, alone},
      {"full_like", 1, with_number},
      {"new_zeros", 1, sized_like},
      {"new_ones", 0.5, sized_like},
      {"new_empty", 0.5, sized_like},
      {"new_full", 0.5, [](B b, Var x) { return Call{{x, b.sizes(x), number_for(b, x)}}; }},
      {"empty_strided", 1,
       [](B b, Var x) { return Call{{b.sizes(x), b[x].strides}, {{"dtype", b[x].dtype}}}; }},
      // Where a stride leads nowhere, eager takes -1 and chooses one itself.
      {"empty_strided", 0.3,
       [](B b, Var x) {
         return Call{{Expr::list({1, b.size(x, 0), 1}), Ints{-1, b.random.between(1, 3), -1}}};
       },
       Dims},
      {"new_empty_strided", 0.3, [](B b, Var x) { return Call{{x, b.sizes(x), b[x].strides}}; }},
      {"scalar_tensor", 0.5, [](B b, Var x) { return Call{{number_for(b, x)}}; }},
      {"arange", 1, [](B b, Var x) { return Call{{b.size(x, any_dim(b, x))}, {{"dtype", any_dtype(b)}}}; },
       Dims},
      {"arange.start", 0.1, [](B b, Var x) { return Call{{1, b.size(x, any_dim(b, x)) + 1}}; }, Dims},
      {"eye", 0.1, [](B b, Var x) { return Call{{b.size(x, 0)}}; }, Dims},
      {"arange.start_step", 0.5,
       [](B b, Var x) { return Call{{b.size(x, any_dim(b, x)), -1, b.random.between(-2, -1)}}; }, Dims},
      {"eye.m", 0.5, [](B b, Var x) { return Call{{b.size(x, 0), b.size(x, 1)}}; }, Matrix},
  };
}

}  // namespace

std::vector<Form> data_forms(Role role) {
  if (role == Role::Factory) return factory_forms();
  if (role != Role::Write && role != Role::Compute) return {};
  std::vector<Form> forms = role == Role::Write ? writing_forms() : computing_forms();
  add_pointwise(role, forms);
  return forms;
}

}  // namespace stridefuzz::fuzzers
