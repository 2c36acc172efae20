#include "fuzzers/generate/near_misses.h"

#include <algorithm>
#include <cmath>

#include "corpus/format/edit.h"
#include "oracle/eager/schema.h"

namespace stridefuzz::fuzzers {
namespace {

using Kind = Expr::Kind;
using Type = oracle::Schema::Type;

std::vector<Expr> preferred_in_place_of(const Expr& own, std::span<const double> preferred) {
  std::vector<Expr> others;
  for (const double number : preferred) {
    const Expr other = own.kind == Kind::Float ? Expr(number) : Expr(static_cast<std::int64_t>(number));
    const bool fits = own.kind == Kind::Float || (own.kind == Kind::Int && number == std::floor(number));
    if (fits && other != own) others.push_back(other);
  }
  return others;
}

std::vector<Expr> neighbours_of(const Expr& own) {
  constexpr std::int64_t kLargest = 1'000'000;
  if (own.kind == Kind::Bool) return {own.integer == 0};
  if (own.kind == Kind::Int && own.integer > -kLargest && own.integer < kLargest)
    return {own.integer + 1, own.integer - 1};
  if (own.kind == Kind::Float) return {own.real * 2, -own.real, own.real * 0.6 + 0.1};
  if (own.kind == Kind::List && own.items.size() > 1)
    return {Expr::list({own.items.rbegin(), own.items.rend()})};
  return {};
}

std::vector<Expr> values_for(const oracle::Schema::Slot& slot, const Expr& usual) {
  if (slot.list)
    return slot.type == Type::Int && slot.fixed_length > 0
               ? std::vector<Expr>{Ints(slot.fixed_length, 1), Ints(slot.fixed_length, 2)}
               : std::vector<Expr>();
  if (slot.type == Type::Scalar) return {2, 0, -0.5};
  if (slot.type == Type::Float) return {0.5, 1.25};
  if (slot.type == Type::Int) return {0, 1, -1, 2};
  if (slot.type == Type::DType) return {DType::Float64, DType::Int32, DType::Float16};
  if (slot.type == Type::Bool && slot.name != "pin_memory") return {usual.integer == 0};
  return {};
}

}  // namespace

std::vector<Statement> with_other_arguments(const Statement& statement, std::span<const double> preferred) {
  std::vector<Statement> found;
  Statement changed = statement;
  const auto replace_each = [&](const auto& others_for) {
    for_each_expr(changed, [&](Expr& expr) {
      const Expr own = expr;
      for (const Expr& other : others_for(own)) {
        expr = other;
        found.push_back(changed);
      }
      expr = own;
    });
  };
  if (statement.op == "tensor") return {};
  replace_each([&](const Expr& own) { return preferred_in_place_of(own, preferred); });
  replace_each(neighbours_of);
  const oracle::Schema& schema = *oracle::find_schema(statement.op);
  const std::vector<const Expr*> given = schema.bind(statement);
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i] != nullptr) continue;
    const Expr usual = oracle::default_of(statement.op, i);
    for (const Expr& value : values_for(schema.arguments[i], usual)) {
      if (value != usual) found.emplace_back(statement).keywords.push_back({schema.arguments[i].name, value});
    }
  }
  return found;
}

std::optional<Statement> with_swapped_operands(Statement statement) {
  std::vector<Expr>& given = statement.arguments;
  if (given.size() < 2 || given[0].kind != Kind::Variable || given[1].kind != Kind::Variable)
    return std::nullopt;
  std::swap(given[0], given[1]);
  return statement;
}

}  // namespace stridefuzz::fuzzers
