#include "fuzzers/generate/operands.h"
#include "fuzzers/generate/recipes.h"
#include "oracle/eager/schema.h"

namespace stridefuzz::fuzzers {
namespace {

using Slot = oracle::Schema::Slot;
using Type = oracle::Schema::Type;

/// The first written tensor is `x`. Eager drops the call if the operator wants something else.
Expr item_for(ProgramBuilder& b, const Slot& slot, Var x, bool& x_is_taken) {
  const auto matches = [](const TensorInfo& a, const TensorInfo& c) {
    return a.sizes == c.sizes && a.dtype == c.dtype && a.object != c.object;
  };
  switch (slot.type) {
    case Type::Tensor: {
      if (slot.written && !std::exchange(x_is_taken, true)) return x;
      const std::optional<Var> live =
          b.tensor_where([&](Var other) { return b.in_every_call(other, x, matches); });
      const Var other = live ? *live : b.op("add.Tensor", {x, number_for(b, x)});
      if (slot.written) b.observe({other});
      return other;
    }
    case Type::Int: return b.random.between(0, 2);
    case Type::Float: return b.random.one_of({2.0, 0.5, -1.0});
    case Type::Scalar: return number_for(b, x);
    case Type::Bool: return b.random.chance(0.5);
    case Type::DType: return b[x].dtype;
    default: return {};
  }
}

/// A compiler sees only the schema, and must work out from that what the call does to other views.
void call_custom_operator(ProgramBuilder& b) {
  const std::string& name = b.random.pick(oracle::custom_operators());
  const Var base = writable(b);
  const Var x = b.random.chance(0.5) ? base : b.any(Role::View, base);
  Statement statement{.op = name, .scope = {.no_grad = b.has_gradients()}};
  bool x_is_taken = false;
  for (const Slot& slot : oracle::find_schema(name)->arguments) {
    if (slot.has_default && slot.type != Type::Tensor && slot.keyword_only) continue;
    Expr value;
    if (!slot.optional || b.random.chance(0.6)) {
      std::vector<Expr> items(slot.fixed_length > 0 ? slot.fixed_length
                              : slot.list           ? b.random.between(1, 2)
                                                    : 1);
      for (Expr& item : items) item = item_for(b, slot, x, x_is_taken);
      value = slot.list ? Expr::list(std::move(items)) : items[0];
    }
    slot.keyword_only ? statement.keywords.push_back({slot.name, value})
                      : statement.arguments.push_back(value);
  }
  for (const Var result : b.add(std::move(statement), true).value_or(std::vector<Var>())) b.observe({result});
  b.observe({b.any(b.random.one_of({Role::Compute, Role::View}), base)});
}

constexpr auto kCustomRecipes = std::to_array<Recipe>({{"call-custom-operator", 1, call_custom_operator}});

}  // namespace

std::span<const Recipe> custom_recipes() { return kCustomRecipes; }

}  // namespace stridefuzz::fuzzers
