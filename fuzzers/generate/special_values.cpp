#include "fuzzers/generate/special_values.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "corpus/format/constructs.h"
#include "oracle/checks/checks.h"
#include "oracle/checks/each.h"
#include "oracle/eager/initial_data.h"

namespace stridefuzz::fuzzers {
namespace {

enum class Special : std::uint8_t { Nan, Infinities, Zeros, Tiny, Large, Huge, Ties, Negative, Constant };
constexpr int kSpecials = static_cast<int>(Special::Constant) + 1;

/// The smallest normal number, and the largest.
std::pair<double, double> range_of_floats(DType dtype) {
  if (dtype == DType::Float16) return {0x1p-14, 65504};
  return dtype == DType::Float64 ? std::pair(0x1p-1022, 0x1p1023) : std::pair(0x1p-126, 0x1p127);
}

Expr near_an_end(Random& random, DType dtype) {
  const std::int64_t top = dtype == DType::UInt8 ? 255 : INT64_MAX >> (64 - 8 * element_size(dtype));
  const std::int64_t bottom = dtype == DType::UInt8 ? 0 : -top - 1;
  // The last is one more than a float can count to.
  return random.one_of<std::int64_t>(
      {top, top - 1, bottom, bottom + 1, top / 2 + 1, std::min<std::int64_t>(top, (1 << 24) + 1)});
}

/// What one element becomes. A NaN or an infinity is rare, since it hides all else in a reduction.
Expr special_element(Random& random, Special kind, DType dtype, double old, double rarely) {
  const bool is_whole = is_integer(dtype);
  const auto number = [&](double value) {
    return is_whole ? Expr(static_cast<std::int64_t>(value)) : Expr(value);
  };
  const double sign = random.chance(0.5) || dtype == DType::UInt8 ? 1 : -1;
  const auto [tiny, huge] = range_of_floats(dtype);
  switch (kind) {
    case Special::Nan:
      return !random.chance(rarely) ? number(old) : is_whole ? near_an_end(random, dtype) : Expr(NAN);
    case Special::Infinities:
      return !random.chance(rarely) ? number(old) : is_whole ? number(sign) : Expr(sign * INFINITY);
    case Special::Zeros: return number(random.one_of({sign * 0.0, sign * 0.0, sign * 0.25, sign, old}));
    case Special::Tiny:
      return number(is_whole ? sign * std::fmod(std::abs(old), 3) : old * std::pow(tiny, 0.75));
    case Special::Large:  // Its square overflows, and a sum does not.
    case Special::Huge: {
      const double most = kind == Special::Huge ? 1 : 0.6;
      return is_whole ? near_an_end(random, dtype)
                      : Expr(sign * std::pow(huge, random.one_of({0.05, 0.25, 0.6, most})));
    }
    case Special::Ties: return number(sign * random.one_of({0.5, 1.0, 1.5, 2.0, 2.5}));
    case Special::Negative:
      return number(dtype == DType::UInt8 ? 255 - std::fmod(std::abs(old), 100)
                                          : -1 - std::fmod(std::abs(old), 100));
    case Special::Constant: break;
  }
  return number(3);
}

/// All of its storage. Empty if that is too much to write out.
std::vector<double> values_of(const Statement& literal, std::int64_t place) {
  constexpr std::int64_t kMostWrittenOut = 600;
  const auto integers = [](const Expr& list) {
    Ints numbers;
    std::ranges::transform(list.items, std::back_inserter(numbers), &Expr::integer);
    return numbers;
  };
  const auto keyword = [&](const char* name) {
    return literal.keyword(name) != nullptr ? std::optional(literal.keyword(name)->integer) : std::nullopt;
  };
  const Expr* strides = literal.keyword("strides");
  const oracle::TensorLiteral layout(integers(literal.arguments[1]),
                                     strides != nullptr ? std::optional(integers(*strides)) : std::nullopt,
                                     keyword("offset").value_or(0), keyword("storage"));
  std::vector<double> values(layout.storage > kMostWrittenOut ? 0 : layout.storage);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Expr given =
        literal.arguments.size() > 2 && i < literal.arguments[2].items.size()
            ? literal.arguments[2].items[i]
            : Expr(keyword("start").value_or(oracle::default_start(place)) + static_cast<std::int64_t>(i));
    values[i] = given.kind == Expr::Kind::Float ? given.real : static_cast<double>(given.integer % 1'000'000);
  }
  return values;
}

/// Beside floats, integers are mostly indices or counts, and stay.
void give(Random& random, Special kind, Block& call) {
  const auto dtype_of = [](const Statement& one) {
    return one.op == "tensor" && one.arguments.size() > 1
               ? dtype_named(one.arguments[0].text).value_or(DType::Bool)
               : DType::Bool;
  };
  const bool has_floats = std::ranges::any_of(call.statements, is_floating, dtype_of);
  std::int64_t place = 0;
  for (Statement& literal : call.statements) {
    const DType dtype = dtype_of(literal);
    place += literal.op == "tensor" ? 1 : 0;
    if (has_floats ? !is_floating(dtype) : !is_integer(dtype)) continue;
    const std::vector<double> values = values_of(literal, place - 1);
    if (values.empty() || (place > 1 && random.chance(0.25))) continue;
    std::vector<Expr> data;
    const double rarely = std::max(2.0 / (static_cast<double>(values.size()) + 3), 0.03);
    for (const double old : values) data.push_back(special_element(random, kind, dtype, old, rarely));
    literal.arguments.resize(2);
    literal.arguments.push_back(Expr::list(std::move(data)));
    std::erase_if(literal.keywords, [](const Keyword& keyword) { return keyword.name == "start"; });
  }
}

/// A tensor that is mostly excused would leave the whole case inconclusive.
bool can_be_compared(const Case& program) {
  oracle::Reference reference = oracle::observe_reference(program);
  bool is_excused = false;
  oracle::for_each_elements(reference.run, reference.run, [&](const oracle::Elements& elements, const auto*) {
    is_excused |=
        std::ranges::count(elements.excuses, oracle::Reason::Overflow) * 16 > std::ssize(elements.excuses);
  });
  return reference.invalid.empty() && !is_excused &&
         oracle::compare(reference.run, reference.run, oracle::Contract::everything(), nullptr).agreed();
}

}  // namespace

Expr special_number(Random& random, DType dtype) {
  if (!is_floating(dtype)) return is_integer(dtype) ? near_an_end(random, dtype) : Expr(0);
  const auto [tiny, huge] = range_of_floats(dtype);
  using Limits = std::numeric_limits<double>;
  return random.one_of<double>(
      {Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity(), -0.0, 0.0, tiny, huge, -huge});
}

void give_special_values(Random& random, Block& call) {
  give(random, static_cast<Special>(random.index(kSpecials)), call);
}

void add_special_calls(Random& random, Case& program, int count) {
  if (count == 0 || program.warm_cache || std::ranges::any_of(program.calls, keeps_state)) return;
  std::vector<Special> kinds;
  for (int kind = 0; kind < kSpecials; ++kind) kinds.push_back(static_cast<Special>(kind));
  random.shuffle(kinds);
  Case alone = program;
  const Block model = program.calls[0];
  for (const Special kind : kinds) {
    alone.calls = {model};
    give(random, kind, alone.calls[0]);
    if (alone.calls[0] == model || !can_be_compared(alone)) continue;
    program.calls.emplace_back(alone.calls[0]).is_spare = true;
    if (--count == 0) break;
  }
}

}  // namespace stridefuzz::fuzzers
