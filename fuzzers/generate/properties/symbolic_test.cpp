#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "corpus/format/case.h"
#include "engine/symbolic/overlap.h"
#include "engine/symbolic/shapes.h"

namespace stridefuzz::engine {
namespace {

std::int64_t between(std::int64_t low, std::int64_t high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

/// The values of some symbols in several calls, of which the first is the one being compiled.
class Calls {
 public:
  explicit Calls(const Ints& largest) : facts(16) {
    for (std::size_t fact = 0; fact < largest.size(); ++fact) {
      const std::int64_t hint = between(0, largest[fact]);
      symbols.push_back(shapes.symbol("s" + std::to_string(fact), fact, hint, 0));
      for (Ints& call : facts)
        call.push_back(&call == facts.data() || between(0, 2) > 0 ? hint : between(0, largest[fact]));
    }
  }

  Shapes shapes;
  Shape symbols;
  std::vector<Ints> facts;
};

/// An expression, and what plain arithmetic makes of it in each call.
struct Computed {
  SymInt symbolic;
  std::vector<double> plain;
};

Computed any_expression(const Calls& calls, int depth) {
  Computed result;
  if (depth == 0 || between(0, 4) == 0) {
    const std::int64_t choice = between(-3, 3 + 3 * std::ssize(calls.symbols));
    const std::int64_t symbol = choice > 3 ? choice % std::ssize(calls.symbols) : -1;
    result.symbolic = symbol < 0 ? choice : calls.symbols[symbol];
    for (const Ints& call : calls.facts)
      result.plain.push_back(static_cast<double>(symbol < 0 ? choice : call[symbol]));
    return result;
  }
  const Computed a = any_expression(calls, depth - 1);
  const Computed b = any_expression(calls, depth - 1);
  const auto apply = [&](SymInt symbolic, const auto& plain) {
    result.symbolic = symbolic;
    std::ranges::transform(a.plain, b.plain, std::back_inserter(result.plain), plain);
    return result;
  };
  const SymInt x = a.symbolic;
  const SymInt y = b.symbolic;
  switch (between(0, y.hint() == 0 ? 4 : 6)) {
    case 0: return apply(x + y, std::plus());
    case 1: return apply(x - y, std::minus());
    case 2: return apply(x * y, std::multiplies());
    case 3: return apply(min(x, y), std::ranges::min);
    case 4: return apply(x == y ? 1 : 0, std::equal_to());
    case 5: return apply(x / y, [](double p, double q) { return std::floor(p / q); });
    default: return apply(x % y, [](double p, double q) { return p - std::floor(p / q) * q; });
  }
}

RC_GTEST_PROP(Simplifier, KeepsTheValueInEveryCallThatTheGuardsAdmit, ()) {
  const Calls calls({4, 4, 6});
  const Computed computed = any_expression(calls, 3);
  RC_LOG() << format_as(computed.symbolic);
  RC_ASSERT(Valuation(calls.shapes, calls.facts[0]).satisfies_guards());
  for (std::size_t call = 0; call < calls.facts.size(); ++call) {
    const Valuation values(calls.shapes, calls.facts[call]);
    if (!values.satisfies_guards()) continue;
    RC_ASSERT(static_cast<double>(values(computed.symbolic)) == computed.plain[call]);
    RC_ASSERT(static_cast<double>(values(computed.symbolic.simplified())) == computed.plain[call]);
  }
}

TEST(Simplifier, SeesThroughWhatHoldsForAllSizes) {
  Shapes shapes;
  const SymInt n = shapes.symbol("n", 0, 5, 2);
  const SymInt m = shapes.symbol("m", 1, 5, 2);
  EXPECT_TRUE(identical((n + 1) * m - m, m * n));
  EXPECT_TRUE(identical((2 * n + 1) / 2, n));
  EXPECT_TRUE(n * m > 1);
  EXPECT_FALSE(identical(n, m));
  EXPECT_TRUE(shapes.guards().empty());
  EXPECT_TRUE(n == m);
  EXPECT_TRUE(identical(n, m));
  EXPECT_EQ(shapes.guards().size(), 1);
}

std::multiset<std::int64_t> bytes_of(const Layout& layout, int width, const Valuation& values) {
  std::multiset<std::int64_t> bytes;
  for (std::int64_t i = 0; i < values(layout.elements()) * width; ++i) {
    std::int64_t address = values(layout.offset);
    std::int64_t rest = i / width;
    for (int dim = 0; dim < layout.rank(); rest /= values(layout.sizes[dim++]))
      address += rest % values(layout.sizes[dim]) * values(layout.strides[dim]);
    bytes.insert(address * width + i % width);
  }
  return bytes;
}

RC_GTEST_PROP(Overlap, NoIsTrueInEveryCallThatTheGuardsAdmit, ()) {
  const Calls calls({3, 3, 3, 8, 8, 8, 9, 9});
  const auto any_of = [&](int first, int last) { return calls.symbols[between(first, last)]; };
  std::array<Layout, 2> layouts;
  for (Layout& layout : layouts) {
    layout.offset = any_of(6, 7);
    for (std::int64_t rank = between(0, 3); rank > 0; --rank)
      layout = layout.inserted(0, any_of(0, 2), any_of(3, 5) * (between(0, 5) == 0 ? -1 : 1));
    RC_LOG() << format_as(layout) << "\n";
  }
  const int width = 1 << between(0, 1);
  const bool may_repeat = may_overlap_itself(layouts[0]);
  const bool may_meet = may_overlap(layouts[0], 1, layouts[1], width);
  for (const Ints& call : calls.facts) {
    const Valuation values(calls.shapes, call);
    if (!values.satisfies_guards()) continue;
    const auto first = bytes_of(layouts[0], 1, values);
    const auto second = bytes_of(layouts[1], width, values);
    RC_ASSERT(may_repeat || std::ranges::adjacent_find(first) == first.end());
    RC_ASSERT(may_meet || std::ranges::find_first_of(first, second) == first.end());
  }
}

TEST(Overlap, ProvesTheUsualCases) {
  EXPECT_FALSE(may_overlap_itself({{2, 3}, {1, 4}, 0}));
  EXPECT_FALSE(may_overlap({{3}, {1}, 0}, 4, {{3}, {1}, 3}, 4));
  EXPECT_FALSE(may_overlap({{3}, {2}, 0}, 4, {{3}, {2}, 1}, 4));
  EXPECT_FALSE(may_overlap({{0}, {1}, 0}, 4, {{3}, {1}, 0}, 4));
}

}  // namespace
}  // namespace stridefuzz::engine
