#include <array>

#include "fuzzers/generate/operands.h"
#include "fuzzers/generate/recipes.h"

namespace stridefuzz::fuzzers {
namespace {

using enum Role;

/// As it is, under no_grad, or as sharded training does it: with the counter preserved too.
void set(ProgramBuilder& b, Var x, const std::string& op, const std::vector<Expr>& arguments) {
  const auto step = [&] { b.change(x, op, arguments); };
  if (b.random.chance(0.5)) return step();
  b.without_grad(step, b.random.chance(0.5) ? std::vector{x} : std::vector<Var>());
}

void set(ProgramBuilder& b, Var x, Var source) {
  set(b, x, b.random.chance(0.1) ? "set_data" : "set_.source_Tensor", {x, source});
}

Var subject(ProgramBuilder& b) { return b.random.chance(0.6) ? b.input() : b.tensor(); }

/// A view taken before set_ keeps the old storage, so later writes to its base must miss it.
void view_outlives_set(ProgramBuilder& b) {
  const Var x = subject(b);
  const Var old_view = b.any(View, x);
  set(b, x, stranger_to(b, x));
  if (b.random.chance(0.5)) b.any(Write, b.random.one_of({x, old_view}));
  b.observe({old_view, x});
}

/// A write before set_ belongs to the old storage, and one after it to the source's.
void write_around_set(ProgramBuilder& b) {
  const Var x = subject(b);
  const Var source = b.random.chance(0.8) ? stranger_to(b, x) : b.any(View, x);
  if (b.random.chance(0.5)) b.any(Write, x);
  set(b, x, source);
  if (b.random.chance(0.5)) b.any(Write, b.random.one_of({x, source}));
  b.observe({b.any(b.random.one_of({View, Compute}), x), source});
}

/// What is taken from a tensor while it is away does not follow it home.
void there_and_back(ProgramBuilder& b) {
  const Var x = subject(b);
  const Var home = b.op(b.random.one_of({"detach", "detach", "alias", "data"}), {x});
  set(b, x, stranger_to(b, x));
  b.observe({b.any(b.random.one_of({View, View, Compute, Write}), x)});
  set(b, x, home);
}

/// The overloads that give the layout themselves, or no source at all.
void set_by_layout(ProgramBuilder& b) {
  const Var x = subject(b);
  const Var source = b.random.chance(0.7) ? stranger_to(b, x) : x;
  const std::vector<Expr> window = strided_window(b, source);
  const Expr offset = b.random.between(0, 2);
  switch (b.random.index(5)) {
    case 0: set(b, x, "set_", {x}); break;
    case 1: set(b, x, "set_.source_Storage", {x, source}); break;
    case 2: set(b, x, "set_.source_Storage_storage_offset", {x, source, offset, window[1], window[2]}); break;
    case 3: set(b, x, "set_.source_Tensor_storage_offset", {x, source, offset, window[1]}); break;
    default: set(b, x, "set_.source_Tensor_storage_offset", {x, source, offset, window[1], window[2]});
  }
  b.observe({b.any(b.random.one_of({Write, Compute, View}), x)});
}

/// The data changes, and the counter must not say so.
void hidden_write(ProgramBuilder& b) {
  const Var x = subject(b);
  b.without_grad([&] { b.any(Write, x); }, {x});
  b.observe({b.any(Compute, x)});
}

constexpr auto kSetRecipes = std::to_array<Recipe>({
    {"view-outlives-set", 3, view_outlives_set},
    {"write-around-set", 3, write_around_set},
    {"there-and-back", 2, there_and_back},
    {"set-by-layout", 2, set_by_layout},
    {"hidden-write", 1, hidden_write},
});

}  // namespace

std::span<const Recipe> set_recipes() { return kSetRecipes; }

}  // namespace stridefuzz::fuzzers
