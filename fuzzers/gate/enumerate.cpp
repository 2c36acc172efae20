#include "fuzzers/gate/enumerate.h"

#include <fmt/format.h>

#include <algorithm>

#include "corpus/format/edit.h"
#include "corpus/format/parse.h"

namespace stridefuzz::fuzzers {
namespace {

constexpr Var kX{0};
constexpr Var kY{1};

const std::vector<Statement>& templates() {
  static const std::vector<Statement> parsed = [] {
    std::string text = "stridefuzz case 1\nfn(x, y):\n";
    for (const std::string& statement : enumerated_statements()) text += statement + "\n";
    return parse_case(text + "call:\nx = zeros([])\nreturn x, x").fn.statements;
  }();
  return parsed;
}

bool uses(const Statement& statement, Var var) { return std::ranges::count(uses_of(statement), var) > 0; }

bool uses_second_input(const Block& fn) {
  return std::ranges::any_of(fn.statements, [](const Statement& statement) { return uses(statement, kY); });
}

/// The two inputs are alike, so the first statement begins with the first.
bool extend(const Block& fn, int more, const std::function<bool(const Block&)>& visit) {
  if (more == 0) return visit(fn);
  for (const Statement& pattern : templates()) {
    for (std::size_t x = 0; x < (fn.statements.empty() ? 1 : fn.names.size()); ++x) {
      for (std::size_t y = 0; y < (uses(pattern, kY) ? fn.names.size() : 1); ++y) {
        Block longer = fn;
        Statement& statement = longer.statements.emplace_back(pattern);
        statement.position = {};
        map_uses(statement, [&](Var var) { return static_cast<Var>(var == kX ? x : y); });
        if (!statement.name().ends_with('_'))
          longer.returns.push_back(statement.results.emplace_back(longer.add_variable("")));
        if (!extend(longer, more - 1, visit)) return false;
      }
    }
  }
  return true;
}

enum class Aliasing : std::uint8_t { Separate, OneObject, Overlapping };

Block call_with(std::int64_t rows, Aliasing aliasing) {
  Block call;
  const auto matrix = [&](std::int64_t height) {
    return call.append("tensor", {DType::Float32, Ints{height, 2}});
  };
  const Var first = matrix(aliasing == Aliasing::Overlapping ? rows + 1 : rows);
  if (aliasing == Aliasing::Overlapping) {
    call.returns = {call.append("slice.Tensor", {first, 0, 0, -1}),
                    call.append("slice.Tensor", {first, 0, 1})};
  } else {
    call.returns = {first, aliasing == Aliasing::OneObject ? first : matrix(rows)};
  }
  return call;
}

/// Where the second input is not used, it only shows what happens to the first.
std::vector<Block> calls_for(const Block& fn) {
  std::vector<Block> calls;
  for (const std::int64_t rows : {3, 1, 0}) {
    calls.push_back(call_with(rows, Aliasing::Separate));
    if (!uses_second_input(fn)) continue;
    calls.push_back(call_with(rows, Aliasing::OneObject));
    calls.push_back(call_with(rows, Aliasing::Overlapping));
  }
  return calls;
}

Block no_statements() { return {.names = {"a", "b"}, .parameters = 2}; }

}  // namespace

const std::vector<std::string>& enumerated_statements() {
  static const std::vector<std::string> statements{"clone(x)",
                                                   "mul.Tensor(x, 1)",
                                                   "add.Tensor(x, 0)",
                                                   "add.Tensor(x, y)",
                                                   "_to_copy(x)",
                                                   "cat([x])",
                                                   "flip(x, [0])",
                                                   "sum.dim_IntList(x, [0], True)",
                                                   "t(x)",
                                                   "slice.Tensor(x, 0, 1)",
                                                   "detach(x)",
                                                   "add_.Tensor(x, 1)",
                                                   "zero_(x)",
                                                   "copy_(x, y)",
                                                   "t_(x)",
                                                   "set_.source_Tensor(x, y)"};
  return statements;
}

void enumerate_cases(int statements, const std::function<bool(Case)>& visit) {
  extend(no_statements(), statements, [&](const Block& fn) {
    return std::ranges::all_of(calls_for(fn), [&](const Block& call) {
      Case program{.fn = fn, .calls = {call}};
      give_plain_names(program);
      return visit(std::move(program));
    });
  });
}

std::size_t count_enumerated_cases(int statements) {
  std::size_t count = 0;
  extend(no_statements(), statements, [&](const Block& fn) {
    count += uses_second_input(fn) ? 9 : 3;
    return true;
  });
  return count;
}

}  // namespace stridefuzz::fuzzers
