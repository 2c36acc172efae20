#include <fmt/format.h>

#include <numbers>

#include "engine/ops/pointwise.h"

namespace stridefuzz::engine {
namespace {

using Typing = Pointwise::Typing;
using X = const Elements&;

template <Math kMath>
Array unary(X x) {
  return map(kMath, x.a);
}

template <Math kMath>
Array binary(X x) {
  return map(kMath, x.a, x.b);
}

template <Math kMath>
Array logical(X x) {
  return map(kMath, x.a.to(DType::Bool), x.b.to(DType::Bool));
}

Array is_negative(Array a) { return a < a.like(0); }

/// Dividing by a complex infinity gives NaN, so a complex number takes the exponential that cannot overflow.
Array sigmoid(Array a) {
  if (!is_complex(a.dtype())) return 1 / (map(Math::Exp, -a) + 1);
  const Array is_left = is_negative(a.real());
  const Array small = map(Math::Exp, select(is_left, a, -a));
  return select(is_left, small, small.like(1)) / (small + 1);
}

/// NaN gives 0.
Array sign(Array a) {
  if (is_complex(a.dtype())) return zero_if(equals(a, 0), a / map(Math::Abs, a).to(a.dtype()));
  if (a.dtype() == DType::Bool) return a;
  return (a.like(0) < a).to(a.dtype()) - is_negative(a).to(a.dtype());
}

Array rounded(Math math, Array a) { return is_floating(a.dtype()) ? map(math, a) : a; }
Array ceiling(Array a) { return is_floating(a.dtype()) ? -map(Math::Floor, -a) : a; }
Array truncated(Array a) { return select(is_negative(a), ceiling(a), rounded(Math::Floor, a)); }

/// Whether a division that rounds toward zero has rounded up.
Array rounds_up(X x) {
  return map(Math::Xor, is_negative(x.a), is_negative(x.b)) & (x.a % x.b).to(DType::Bool);
}
Array floor_quotient(X x) {
  const Array quotient = rounded(Math::Rint, (x.a - x.a % x.b) / x.b) - rounds_up(x).to(x.a.dtype());
  return is_floating(x.a.dtype()) ? select(equals(x.b, 0), x.a / x.b, quotient) : quotient;
}

/// Eager takes a square root where it can, except in float16. That differs from pow at -0 and -infinity.
Array power_or_root(Array base, Array exponent, DType dtype) {
  const Array general = map(Math::Power, base, exponent);
  if (!is_floating(dtype) || dtype == DType::Float16) return general;
  const Array root = map(Math::Sqrt, base);
  return select(equals(exponent, 0.5), root, select(equals(exponent, -0.5), 1 / root, general));
}

/// The small powers are products, which round less.
Array power(Array base, Array exponent, DType dtype) {
  const Array cube = select(equals(exponent, 3), base * base * base, power_or_root(base, exponent, dtype));
  const Array square = select(equals(exponent, 2), base * base, cube);
  return select(equals(exponent, 0), base.like(1), select(equals(exponent, 1), base, square));
}

/// `b` and `c` are the bounds, and either may be missing.
Array clamped(X x) {
  const Array raised = x.b.exists() ? map(Math::Max, x.a, x.b) : x.a;
  return x.c.exists() ? map(Math::Min, raised, x.c) : raised;
}

/// Before 2.14, eager also let the gradient through at a bound.
Array grad_within_bounds(X x) {
  const auto in_order = [](Array low, Array high) {
    return map(STRIDEFUZZ_EAGER_RELEASE < 214 ? Math::LessEqual : Math::Less, low, high);
  };
  const Array above = x.b.exists() ? zero_unless(in_order(x.b, x.a), x.grad) : x.grad;
  return x.c.exists() ? zero_unless(in_order(x.a, x.c), above) : above;
}

/// Eager forgets to conjugate here.
Array silu_gradient(X x) {
  const Array a = x.a.conjugate();
  return x.grad * sigmoid(a) * (a * (1 - sigmoid(a)) + 1);
}

constexpr double kGeluCubic = 0.044715;
constexpr double kGeluSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

/// The normal distribution function, stretched to run from -1 to 1.
Array gelu_gate(X x) {
  return x.scale.exists() ? map(Math::Tanh, (x.a + x.a * x.a * x.a * kGeluCubic) * kGeluSlope)
                          : map(Math::Erf, x.a * (1 / std::numbers::sqrt2));
}

Array gelu_gradient(X x) {
  const Array gate = gelu_gate(x);
  const Array steepness = x.scale.exists() ? (1 - gate * gate) * (x.a * x.a * (3 * kGeluCubic) + 1)
                                           : map(Math::Exp, x.a * x.a * -0.5);
  return x.grad * (gate + 1 + x.a * steepness * kGeluSlope) * 0.5;
}

/// A tie splits the gradient of `maximum` and `minimum` in two.
Array grad_unless(X x, Array loses) { return zero_if(loses, select(equals(x.a, x.b), x.grad * 0.5, x.grad)); }

Array leaky(X x, Array sign, Array a) { return select(sign.like(0) < sign, a, a * x.scale); }

constexpr Partial kGrad{[](X x) { return x.grad; }};
constexpr Partial kZero{[](X x) { return x.grad.like(0); }};

/// Adds each signature, with {} standing for `name`.
void add(Registry& ops, std::string_view name, std::initializer_list<std::string_view> signatures,
         const Pointwise& op) {
  for (const std::string_view signature : signatures)
    add_pointwise_overload(ops, fmt::format(fmt::runtime(signature), name), op);
}

void add_unary(Registry& ops, std::string_view name, const Pointwise& op) {
  add(ops, name, {"{}(self)", "{}_(self)", "{}.out(self, out)"}, op);
}

/// `out` names the overload that takes two tensors and `out=`.
void add_binary(Registry& ops, std::string_view name, std::string_view out, const Pointwise& op,
                std::string_view more = "") {
  for (const std::string_view overload : {".Tensor", ".Scalar", "_.Tensor", "_.Scalar"}) {
    add_pointwise_overload(ops, fmt::format("{}{}(self, other{})", name, overload, more), op);
  }
  add_pointwise_overload(ops, fmt::format("{}.{}(self, other{}, out)", name, out, more), op);
  if (out == "Tensor_out") add(ops, name, {"{}.Scalar_out(self, other, out)"}, op);
}

/// The `_foreach_` forms whose second operand is a list, a tensor, a number or a list of numbers.
void add_foreach(Registry& ops, std::string_view name, Pointwise op, std::string_view more) {
  add_pointwise_overload(ops, fmt::format("_foreach_{}_.List(self, other{})", name, more), op);
  if (name != "sub")
    add_pointwise_overload(ops, fmt::format("_foreach_{}_.Tensor(self, other{})", name, more), op);
  op.operands[1] = "scalar";
  add(ops, name, {"_foreach_{}_.Scalar(self, scalar)"}, op);
  op.operands[1] = "scalars";
  add(ops, name, {"_foreach_{}_.ScalarList(self, scalars)"}, op);
}

Array scaled(X x, Array a) { return x.scale.exists() ? a * x.scale : a; }

void add_arithmetic(Registry& ops) {
  const auto arithmetic = [&](std::string_view name, const Pointwise& op, std::string_view more = "") {
    add_binary(ops, name, "out", op, more);
    add_foreach(ops, name, op, more);
  };
  arithmetic("add",
             {.formula = [](X x) { return x.a + scaled(x, x.b); },
              .partials = {kGrad, {[](X x) { return scaled(x, x.grad); }}}},
             ", alpha=1");
  const Pointwise subtract{.formula = [](X x) { return x.a - scaled(x, x.b); },
                           .partials = {kGrad, {[](X x) { return -scaled(x, x.grad); }}}};
  arithmetic("sub", subtract, ", alpha=1");
  add(ops, "rsub", {"{}.Tensor(self, other, alpha=1)", "{}.Scalar(self, other, alpha=1)"},
      {subtract.formula, Typing::Promote, subtract.partials, {"other", "self"}});
  arithmetic("mul",
             {.formula = binary<Math::Multiply>,
              .partials = {{{[](X x) { return x.grad * x.b; }, kB}, {[](X x) { return x.grad * x.a; }, kA}}},
              .keeps_a_scalar_wide = true});
  arithmetic("div", {.formula = binary<Math::Divide>,
                     .typing = Typing::Floating,
                     .partials = {{{[](X x) { return x.grad / x.b; }, kB},
                                   {[](X x) { return -x.grad * (x.a / x.b / x.b); }, kA | kB}}},
                     .keeps_a_scalar_wide = true});

  const Partial unless_less{[](X x) { return grad_unless(x, x.a < x.b); }, kA | kB};
  const Partial unless_greater{[](X x) { return grad_unless(x, x.b < x.a); }, kA | kB};
  const std::initializer_list<std::string_view> two_tensors{"{}(self, other)", "{}.out(self, other, out)"};
  add(ops, "maximum", two_tensors, {.formula = binary<Math::Max>, .partials = {unless_less, unless_greater}});
  add(ops, "minimum", two_tensors, {.formula = binary<Math::Min>, .partials = {unless_greater, unless_less}});

  const Pointwise negate{.formula = unary<Math::Negate>, .partials = {{{[](X x) { return -x.grad; }}}}};
  add_unary(ops, "neg", negate);
  add(ops, "neg", {"_foreach_{}_(self)"}, negate);
  add(ops, "zero", {"_foreach_{}_(self)"}, {.formula = [](X x) { return x.a.like(0); }, .partials = {kZero}});
  add(ops, "copy", {"_foreach_{}_(self, src, non_blocking=False)"},
      {.formula = [](X x) { return x.b; },
       .partials = {kZero, kGrad},
       .operands = {"self", "src"},
       .lacks_derivative = true});
  add_unary(
      ops, "abs",
      {unary<Math::Abs>, Typing::Magnitude, {{{[](X x) { return x.grad * sign(x.a.conjugate()); }, kA}}}});
  add(ops, "relu", {"{}(self)", "{}_(self)"},
      {.formula = [](X x) { return map(Math::Max, x.a, x.a.like(0)); },
       .partials = {{{[](X x) { return zero_if(x.result <= x.result.like(0), x.grad); }, kResult}}}});
  const Formula leaky_relu = [](X x) { return leaky(x, x.a, x.a); };
  add_pointwise_overload(
      ops, "leaky_relu(self, negative_slope=0.01)",
      {.formula = leaky_relu, .partials = {{{[](X x) { return leaky(x, x.a, x.grad); }, kA}}}});
  add_pointwise_overload(
      ops, "leaky_relu_(self, negative_slope=0.01)",
      {.formula = leaky_relu, .partials = {{{[](X x) { return leaky(x, x.result, x.grad); }, kResult}}}});
}

void add_with_three_operands(Registry& ops) {
  const std::initializer_list<std::string_view> forms{"{}(self, tensor1, tensor2, value=1)",
                                                      "{}_(self, tensor1, tensor2, value=1)",
                                                      "_foreach_{}_.Scalar(self, tensor1, tensor2, value=1)"};
  add(ops, "addcmul", forms,
      {.formula = [](X x) { return x.a + x.scale * x.b * x.c; },
       .partials = {kGrad,
                    {[](X x) { return x.grad * (x.c * x.scale); }, kC},
                    {[](X x) { return x.grad * (x.b * x.scale); }, kB}},
       .operands = {"self", "tensor1", "tensor2"}});
  add(ops, "addcdiv", forms,
      {.formula = [](X x) { return x.a + x.scale * x.b / x.c; },
       .partials = {kGrad,
                    {[](X x) { return x.grad * (x.scale / x.c); }, kC},
                    {[](X x) { return -x.grad * (x.scale * x.b / (x.c * x.c)); }, kB | kC}},
       .operands = {"self", "tensor1", "tensor2"}});

  Pointwise lerp{
      // From the nearer end, as in eager. That decides what an infinity becomes.
      .formula =
          [](X x) {
            const Array weight = map(Math::Abs, x.scale);
            return select(weight < weight.like(0.5), x.a + x.scale * (x.b - x.a),
                          x.b + (x.scale - 1) * (x.b - x.a));
          },
      .partials = {{{[](X x) { return x.grad * (1 - x.scale); }}, {[](X x) { return x.grad * x.scale; }}}},
      .operands = {"self", "end"}};
  add(ops, "lerp", {"{}.Scalar(self, end, weight)", "{}_.Scalar(self, end, weight)"}, lerp);
  lerp.operands[1] = "tensors1";
  add(ops, "lerp", {"_foreach_{}_.Scalar(self, tensors1, weight)"}, lerp);

  const Pointwise clamp{.formula = clamped,
                        .partials = {{{grad_within_bounds, kA | kB | kC}}},
                        .operands = {"self", "min", "max"},
                        .wraps_numbers = false,
                        .saturates_numbers = STRIDEFUZZ_EAGER_RELEASE >= 215};
  add(ops, "clamp",
      {"{}(self, min=None, max=None)", "{}_(self, min=None, max=None)", "{}_min(self, min)",
       "{}_min_(self, min)", "{}_max(self, max)", "{}_max_(self, max)"},
      clamp);
}

void add_stepwise(Registry& ops) {
  const auto step = [&](std::string_view name, Formula formula) {
    add_unary(ops, name, {.formula = formula, .partials = {kZero}});
  };
  step("sign", [](X x) { return sign(x.a); });
  step("floor", [](X x) { return rounded(Math::Floor, x.a); });
  step("round", [](X x) { return rounded(Math::Rint, x.a); });
  step("ceil", [](X x) { return ceiling(x.a); });
  step("trunc", [](X x) { return truncated(x.a); });
  const std::initializer_list<std::string_view> forms{"{}.Tensor(self, other)", "{}.Scalar(self, other)",
                                                      "{}_.Tensor(self, other)", "{}_.Scalar(self, other)"};
  add(ops, "remainder", forms,
      {.formula = [](X x) { return x.a % x.b + zero_unless(rounds_up(x), x.b); },
       .partials = {kGrad, {[](X x) { return -x.grad * floor_quotient(x); }, kA | kB}}});
  add(ops, "fmod", forms,
      {.formula = binary<Math::Remainder>,
       .partials = {kGrad, {[](X x) { return -x.grad * truncated(x.a / x.b); }, kA | kB}}});
  add(ops, "floor_divide", {"{}(self, other)", "{}_.Tensor(self, other)"},
      {.formula = floor_quotient,
       .partials = {kZero, kZero},
       .keeps_a_scalar_wide = true,
       .lacks_derivative = true});
}

void add_functions(Registry& ops) {
  const auto function = [&](std::string_view name, Formula formula, Partial partial) {
    add_unary(ops, name, {formula, Typing::Floating, {partial}});
    if (name == "sqrt") add(ops, name, {"_foreach_{}_(self)"}, {formula, Typing::Floating, {partial}});
  };
  function("sin", unary<Math::Sin>, {[](X x) { return x.grad * map(Math::Cos, x.a); }, kA});
  function("cos", unary<Math::Cos>, {[](X x) { return -x.grad * map(Math::Sin, x.a); }, kA});
  function("exp", unary<Math::Exp>, {[](X x) { return x.grad * x.result; }, kResult});
  function("expm1", unary<Math::Expm1>, {[](X x) { return x.grad * (x.result + 1); }, kResult});
  function("log", unary<Math::Log>, {[](X x) { return x.grad / x.a; }, kA});
  function("log1p", unary<Math::Log1p>, {[](X x) { return x.grad / (x.a + 1); }, kA});
  function("tanh", unary<Math::Tanh>, {[](X x) { return x.grad * (1 - x.result * x.result); }, kResult});
  function("sqrt", unary<Math::Sqrt>, {[](X x) { return x.grad / (x.result + x.result); }, kResult});
  function("rsqrt", [](X x) { return 1 / map(Math::Sqrt, x.a); },
           {[](X x) { return x.grad * -0.5 * (x.result * x.result * x.result); }, kResult});
  function("reciprocal", [](X x) { return 1 / x.a; },
           {[](X x) { return -x.grad * (x.result * x.result); }, kResult});
  function("erf", unary<Math::Erf>,
           {[](X x) { return map(Math::Exp, -x.a * x.a) * (2 * std::numbers::inv_sqrtpi) * x.grad; }, kA});
  function("sigmoid", [](X x) { return sigmoid(x.a); },
           {[](X x) { return x.grad * (1 - x.result) * x.result; }, kResult});
  function("silu", [](X x) { return x.a * sigmoid(x.a); }, {silu_gradient, kA});
  add(ops, "gelu", {R"({}(self, approximate="none"))", R"({}_(self, approximate="none"))"},
      {.formula = [](X x) { return x.a * 0.5 * (gelu_gate(x) + 1); }, .partials = {{{gelu_gradient, kA}}}});
  add(ops, "pow", {"{}.Tensor_Scalar(self, exponent)", "{}_.Scalar(self, exponent)"},
      {.formula = [](X x) { return power(x.a, x.b, x.dtype); },
       .partials = {{{[](X x) {
                        return zero_if(equals(x.b, 0), x.grad * (x.b * power(x.a, x.b - 1, x.dtype)));
                      },
                      kA | kB}}},
       .operands = {"self", "exponent"},
       .wraps_numbers = false});
}

void add_logic(Registry& ops) {
  const auto comparison = [&](std::string_view name, Formula formula) {
    add_binary(ops, name, "Tensor_out", {formula, Typing::Bool, {kZero, kZero}});
  };
  comparison("eq", binary<Math::Equal>);
  comparison("ne", binary<Math::NotEqual>);
  comparison("lt", binary<Math::Less>);
  comparison("le", binary<Math::LessEqual>);
  comparison("gt", [](X x) { return x.b < x.a; });
  comparison("ge", [](X x) { return x.b <= x.a; });

  const std::initializer_list<std::string_view> forms{"{}(self, other)", "{}_(self, other)",
                                                      "{}.out(self, other, out)"};
  add(ops, "logical_and", forms, {logical<Math::And>, Typing::Bool});
  add(ops, "logical_or", forms, {logical<Math::Or>, Typing::Bool});
  add(ops, "logical_xor", forms, {logical<Math::Xor>, Typing::Bool});
  add_unary(ops, "logical_not", {[](X x) { return equals(x.a, 0); }, Typing::Bool});
  add_binary(ops, "bitwise_and", "Tensor_out", {binary<Math::And>});
  add_binary(ops, "bitwise_or", "Tensor_out", {binary<Math::Or>});
  add_binary(ops, "bitwise_xor", "Tensor_out", {binary<Math::Xor>});
  add_unary(ops, "bitwise_not", {[](X x) { return map(Math::Xor, x.a, x.a.like(-1)); }});

  add(ops, "where",
      {"{}.self(condition, self, other)", "{}.self_out(condition, self, other, out)",
       "{}.ScalarSelf(condition, self, other)", "{}.ScalarOther(condition, self, other)",
       "{}.Scalar(condition, self, other)"},
      {.formula = [](X x) { return select(x.c, x.a, x.b); },
       .partials = {{{[](X x) { return zero_unless(x.c, x.grad); }, kC},
                     {[](X x) { return zero_if(x.c, x.grad); }, kC}}},
       .operands = {"self", "other", "condition"}});
}

}  // namespace

void add_pointwise(Registry& ops) {
  add_arithmetic(ops);
  add_with_three_operands(ops);
  add_stepwise(ops);
  add_functions(ops);
  add_logic(ops);
}

}  // namespace stridefuzz::engine
