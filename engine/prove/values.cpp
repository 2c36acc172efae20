#include "engine/prove/values.h"

namespace stridefuzz::engine {

bool commutes(Math math) {
  return math == Math::Add || math == Math::Multiply || (math >= Math::And && math <= Math::NotEqual);
}

ValueId Values::add(const Value& value) {
  const auto [entry, is_new] = ids_.try_emplace(value, values_.size());
  if (is_new) values_.push_back(value);
  return entry->second;
}

std::optional<ValueId> Values::folded(Math math, DType dtype, const std::array<ValueId, 3>& operands) {
  std::array<Number, 3> numbers;
  DType from = dtype;
  for (std::size_t slot = 0; slot < operands.size() && operands[slot] >= 0; ++slot) {
    const Value& operand = values_[operands[slot]];
    if (operand.kind != Value::Kind::Constant) return std::nullopt;
    numbers[slot] = {operand.tag};
    from = operand.dtype;
  }
  const auto [a, b] = std::pair(numbers[0].integer, numbers[1].integer);
  const bool divides = (math == Math::Divide || math == Math::Remainder) && !is_floating(dtype);
  if ((divides && b == 0) || (math == Math::CheckedIndex && (a < 0 || a >= b))) return std::nullopt;
  return constant(evaluate(math, from, dtype, numbers), dtype);
}

ValueId Values::map(Math math, DType dtype, std::array<ValueId, 3> operands) {
  if (const std::optional<ValueId> value = folded(math, dtype, operands)) return *value;
  auto& [a, b, c] = operands;
  const auto is = [&](ValueId id, double number) {
    const Value& value = values_[id];
    return value.kind == Value::Kind::Constant &&
           value.tag == convert(Number::of_real(number), DType::Float64, value.dtype).integer;
  };
  if (commutes(math) && values_[a].kind == Value::Kind::Constant) std::swap(a, b);
  if ((math == Math::Multiply || math == Math::Divide) && is(b, 1)) return a;
  if ((math == Math::Add && is(b, -0.0)) || (math == Math::Subtract && is(b, 0.0))) return a;
  if (math == Math::Multiply && is(b, 2)) return map(Math::Add, dtype, {a, a, c});
  if ((math == Math::Max || math == Math::Min) && a == b) return a;
  if (math == Math::Negate && values_[a].kind == Value::Kind::Map && values_[a].math == Math::Negate)
    return values_[a].operands[0];
  if (math == Math::Select && (b == c || is(a, 1))) return b;
  if (math == Math::Select && is(a, 0)) return c;
  return add({Value::Kind::Map, dtype, 0, operands, math});
}

}  // namespace stridefuzz::engine
