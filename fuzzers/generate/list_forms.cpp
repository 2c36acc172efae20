// Writes to lists of tensors, which return nothing.

#include <algorithm>

#include "fuzzers/generate/forms.h"
#include "fuzzers/generate/operands.h"

namespace stridefuzz::fuzzers {
namespace {

using B = ProgramBuilder&;
using Call = Form::Call;
using enum Needs;

/// `x` and up to two more, which often share its memory.
std::vector<Var> list_with(B b, Var x) {
  std::vector<Var> list{x};
  for (int more = b.random.one_of({0, 1, 1, 1, 2}); more > 0; --more) {
    list.push_back(b.random.chance(0.2) ? x : b.random.chance(0.4) ? b.any(Role::View, x) : writable(b));
  }
  b.random.shuffle(list);
  return list;
}

/// Unlike other operators these do not broadcast. An item may be one that an earlier item writes.
Expr partners_of(B b, const std::vector<Var>& list) {
  const auto same_sizes = [](const TensorInfo& a, const TensorInfo& c) {
    return a.sizes == c.sizes && a.dtype == c.dtype;
  };
  std::vector<Var> partners;
  for (const Var x : list)
    partners.push_back(
        b.tensor_where([&](Var other) { return b.in_every_call(other, x, same_sizes); }).value_or(x));
  return partners;
}

Call by_itself(B b, Var x) { return {{list_with(b, x)}}; }
Call list_with_number(B b, Var x) { return {{list_with(b, x), b.random.one_of({2, 2, 4, -1})}}; }
Call list_with_tensor(B b, Var x) { return {{list_with(b, x), b.op("sum", {b.tensor()})}}; }

Call with_numbers(B b, Var x) {
  const std::vector<Var> list = list_with(b, x);
  Ints numbers(list.size());
  for (std::int64_t& number : numbers) number = b.random.one_of({1, 2, 4, -2});
  return {{list, numbers}};
}

template <int kLists>
Call with_lists(B b, Var x) {
  const std::vector<Var> list = list_with(b, x);
  Call call{{list}};
  for (int i = 0; i < kLists; ++i) call.arguments.push_back(partners_of(b, list));
  return call;
}

Call list_towards(B b, Var x) {
  Call call = with_lists<1>(b, x);
  call.arguments.emplace_back(0.25);
  return call;
}

/// The parts of another tensor go into parts of `x`, or into tensors that must grow.
Call split_into(B b, Var x) {
  const int dim = any_dim(b, x);
  const std::int64_t first = b.random.between(0, b.smallest_size(x, dim));
  const Expr sizes = Expr::list({first, minus(b.size(x, dim), first)});
  const Var source = b.op("add.Tensor", {x, number_for(b, x)});
  const Var head = b.op("slice.Tensor", {x, dim, 0, first});
  const Var tail =
      b.random.chance(0.3) ? b.op("new_empty", {x, Ints{0}}) : b.op("slice.Tensor", {x, dim, first});
  return {{source, sizes, dim}, {{"out", Expr::list({head, tail})}}};
}

Call adam_step(B b, Var x) {
  const auto state = [&](double value) { return Expr::list({b.op("new_full", {x, b.sizes(x), value})}); };
  const bool amsgrad = b.random.chance(0.3);
  const Expr grads = Expr::list({b.op("add.Tensor", {x, 1})});
  const Expr averages = state(0.5);
  const Expr squares = state(2);
  b.observe({averages.items[0].var(), squares.items[0].var()});
  Call call{{Expr::list({x}), grads, averages, squares, amsgrad ? state(3) : Expr::list({}),
             Expr::list({b.op("scalar_tensor", {b.random.between(1, 3)})})},
            {{"lr", 0.5},
             {"beta1", 0.75},
             {"beta2", 0.875},
             {"weight_decay", b.random.one_of({0.0, 0.25})},
             {"eps", 0.125},
             {"amsgrad", amsgrad},
             {"maximize", b.random.chance(0.2)}}};
  if (b.random.chance(0.2)) call.keywords.push_back({"grad_scale", b.op("scalar_tensor", {2})});
  if (b.random.chance(0.2))
    call.keywords.push_back({"found_inf", b.op("scalar_tensor", {b.random.between(0, 1)})});
  return call;
}

}  // namespace

std::vector<Form> list_forms(Role role) {
  if (role != Role::Write) return {};
  std::vector<Form> forms{
      {"_foreach_neg_", 0.15, by_itself, Number},
      {"_foreach_zero_", 0.15, by_itself},
      {"_foreach_sqrt_", 1, by_itself, Rounding},
      {"_foreach_copy_", 0.6, with_lists<1>},
      {"_foreach_addcmul_.Scalar", 0.15, with_lists<2>, Number},
      {"_foreach_addcdiv_.Scalar", 1, with_lists<2>, Rounding},
      {"_foreach_lerp_.Scalar", 1, list_towards, Rounding},
      {"split_with_sizes_copy.out", 0.6, split_into, Dims},
      {"_fused_adamw_", 4, adam_step, Rounding},
      {"_fused_adam_", 1, adam_step, Rounding},
  };
  for (const auto& [name, weight] :
       {std::pair<std::string, double>{"add", 0.5}, {"mul", 0.3}, {"sub", 0.1}, {"div", 0.1}}) {
    const std::string stem = "_foreach_" + name + "_";
    forms.push_back({stem + ".Scalar", weight, list_with_number, Number});
    forms.push_back({stem + ".List", weight, with_lists<1>, Number});
    forms.push_back({stem + ".ScalarList", weight / 3, with_numbers, Number});
    if (name != "sub") forms.push_back({stem + ".Tensor", weight / 3, list_with_tensor, Number});
  }
  return forms;
}

}  // namespace stridefuzz::fuzzers
