#include <fmt/format.h>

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

Array grad_where(X x, Array condition) { return select(condition, x.grad, x.grad.like(0)); }

/// A tie splits the gradient of `maximum` and `minimum` in two.
Array grad_unless(X x, Array loses) {
  return select(loses, x.grad.like(0), select(equals(x.a, x.b), x.grad * x.grad.like(0.5), x.grad));
}

constexpr Partial kGrad{[](X x) { return x.grad; }};
constexpr Partial kZero{[](X x) { return x.grad.like(0); }};
constexpr Partial kMinusAlpha{[](X x) { return -x.grad * x.alpha; }};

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

void add_arithmetic(Registry& ops) {
  add_binary(ops, "add", "out",
             {.formula = [](X x) { return x.a + x.b * x.alpha; },
              .partials = {kGrad, {[](X x) { return x.grad * x.alpha; }}}},
             ", alpha=1");
  const Pointwise subtract{.formula = [](X x) { return x.a - x.b * x.alpha; },
                           .partials = {kGrad, kMinusAlpha}};
  add_binary(ops, "sub", "out", subtract, ", alpha=1");
  add(ops, "rsub", {"{}.Tensor(self, other, alpha=1)", "{}.Scalar(self, other, alpha=1)"},
      {subtract.formula, Typing::Promote, subtract.partials, {"other", "self"}});
  add_binary(
      ops, "mul", "out",
      {.formula = binary<Math::Multiply>,
       .partials = {{{[](X x) { return x.grad * x.b; }, kB}, {[](X x) { return x.grad * x.a; }, kA}}}});
  add_binary(ops, "div", "out",
             {binary<Math::Divide>,
              Typing::Floating,
              {{{[](X x) { return x.grad / x.b; }, kB},
                {[](X x) { return -x.grad * (x.a / x.b / x.b); }, kA | kB}}}});

  const Partial unless_less{[](X x) { return grad_unless(x, x.a < x.b); }, kA | kB};
  const Partial unless_greater{[](X x) { return grad_unless(x, x.b < x.a); }, kA | kB};
  const std::initializer_list<std::string_view> two_tensors{"{}(self, other)", "{}.out(self, other, out)"};
  add(ops, "maximum", two_tensors, {.formula = binary<Math::Max>, .partials = {unless_less, unless_greater}});
  add(ops, "minimum", two_tensors, {.formula = binary<Math::Min>, .partials = {unless_greater, unless_less}});

  add_unary(ops, "neg", {.formula = unary<Math::Negate>, .partials = {{{[](X x) { return -x.grad; }}}}});
  add_unary(
      ops, "abs",
      {.formula = unary<Math::Abs>,
       .partials = {
           {{[](X x) { return grad_where(x, x.a.like(0) < x.a) - grad_where(x, x.a < x.a.like(0)); }, kA}}}});
  add(ops, "relu", {"{}(self)", "{}_(self)"},
      {.formula = [](X x) { return map(Math::Max, x.a, x.a.like(0)); },
       .partials = {
           {{[](X x) { return select(x.result <= x.result.like(0), x.grad.like(0), x.grad); }, kResult}}}});
}

void add_functions(Registry& ops) {
  const auto function = [&](std::string_view name, Formula formula, Partial partial) {
    add_unary(ops, name, {formula, Typing::Floating, {partial}});
  };
  function("sin", unary<Math::Sin>, {[](X x) { return x.grad * map(Math::Cos, x.a); }, kA});
  function("cos", unary<Math::Cos>, {[](X x) { return -x.grad * map(Math::Sin, x.a); }, kA});
  function("exp", unary<Math::Exp>, {[](X x) { return x.grad * x.result; }, kResult});
  function("log", unary<Math::Log>, {[](X x) { return x.grad / x.a; }, kA});
  function("tanh", unary<Math::Tanh>,
           {[](X x) { return x.grad * (x.grad.like(1) - x.result * x.result); }, kResult});
  function("sqrt", unary<Math::Sqrt>, {[](X x) { return x.grad / (x.result + x.result); }, kResult});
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
  add_binary(ops, "bitwise_and", "Tensor_out", {binary<Math::And>});
  add_binary(ops, "bitwise_or", "Tensor_out", {binary<Math::Or>});
  add_binary(ops, "bitwise_xor", "Tensor_out", {binary<Math::Xor>});
  add_unary(ops, "bitwise_not", {[](X x) { return map(Math::Xor, x.a, x.a.like(-1)); }});

  add(ops, "where",
      {"{}.self(condition, self, other)", "{}.self_out(condition, self, other, out)",
       "{}.ScalarSelf(condition, self, other)", "{}.ScalarOther(condition, self, other)",
       "{}.Scalar(condition, self, other)"},
      {.formula = [](X x) { return select(x.condition, x.a, x.b); },
       .partials = {{{[](X x) { return grad_where(x, x.condition); }, kCondition},
                     {[](X x) { return select(x.condition, x.grad.like(0), x.grad); }, kCondition}}}});
}

}  // namespace

void add_pointwise(Registry& ops) {
  add_arithmetic(ops);
  add_functions(ops);
  add_logic(ops);
}

}  // namespace stridefuzz::engine
