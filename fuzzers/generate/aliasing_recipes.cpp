#include <array>

#include "fuzzers/generate/operands.h"
#include "fuzzers/generate/recipes.h"

namespace stridefuzz::fuzzers {
namespace {

using enum Role;

Var view_chain(ProgramBuilder& b, Var x) {
  for (int length = b.random.one_of({1, 1, 1, 2, 2, 3}); length > 0; --length) x = b.any(View, x);
  return x;
}

void any_statement(ProgramBuilder& b) {
  b.observe({b.any(b.random.one_of({View, Compute, Compute, Write, Factory}), b.tensor())});
}

/// The write must reach the base, and only the elements that the view has.
void write_through_view(ProgramBuilder& b) {
  const Var base = writable(b);
  const Var view = view_chain(b, base);
  b.any(Write, view);
  b.observe({b.random.one_of({base, base, view})});
}

/// A view taken before a write sees it, and a value computed before it does not.
void read_around_write(ProgramBuilder& b) {
  const Var base = writable(b);
  const Var sibling = view_chain(b, base);
  if (b.random.chance(0.5)) b.observe({b.any(Compute, sibling)});
  b.any(Write, b.random.chance(0.5) ? base : b.any(View, base));
  b.observe({b.random.chance(0.5) ? sibling : b.any(Compute, sibling)});
}

/// A view of what has been written must still count addresses from the caller's storage.
void view_after_write(ProgramBuilder& b) {
  const Var base = b.input();
  b.any(Write, base);
  const Var view = b.random.chance(0.3) ? b.op("as_strided", strided_window(b, base)) : view_chain(b, base);
  b.observe({b.random.chance(0.5) ? view : b.any(Compute, view)});
}

/// If two inputs share memory in some call, a write to one shows in the other.
void write_one_input_read_another(ProgramBuilder& b) {
  const Var written = b.input();
  Var other = b.input();
  if (other == written) other = b.input();
  b.any(Write, b.random.chance(0.7) ? written : b.any(View, written));
  b.observe({b.any(b.random.one_of({Compute, Compute, Write, View}), other)});
}

/// Outputs that view an input, an intermediate or each other must still do so.
void related_outputs(ProgramBuilder& b) {
  const Var base = b.random.chance(0.5) ? b.tensor() : b.any(Compute, b.tensor());
  const Var view = view_chain(b, base);
  b.observe({view});
  if (b.random.chance(0.4)) b.observe({base});
  if (b.random.chance(0.6)) b.observe({b.any(View, b.random.one_of({base, view}))});
}

/// Views keep their layout when their base changes its own, and the reverse.
void relayout_among_views(ProgramBuilder& b) {
  const Var base = writable(b);
  const Var view = b.random.chance(0.6) ? b.any(View, base) : base;
  if (b.random.chance(0.3)) b.any(Write, base);
  b.any(Relayout, b.random.one_of({base, view}));
  if (b.random.chance(0.6)) b.any(Write, b.random.one_of({base, view}));
  b.observe({view, b.random.chance(0.5) ? base : b.any(Compute, base)});
}

/// A fresh buffer that is filled in parts.
void fill_a_buffer(ProgramBuilder& b) {
  const Var buffer = b.any(Factory, b.tensor());
  if (b.random.chance(0.5)) b.change(buffer, "copy_", {buffer, operand_for(b, buffer)});
  b.any(Write, b.any(View, buffer));
  b.observe({buffer});
}

/// Several indices name one element, and a fill is still well defined.
void fill_overlapping_view(ProgramBuilder& b) {
  const Var base = writable(b);
  Ints sizes(b[base].rank() + 1, -1);
  sizes[0] = 2;
  const Var view =
      b.random.chance(0.5) ? b.op("expand", {base, sizes}) : b.op("unfold", {base, any_dim(b, base), 2, 1});
  if (b.random.chance(0.5)) {
    b.change(view, "fill_.Scalar", {view, number_for(b, view)});
  } else {
    b.any(Write, b.op("select.int", {view, b.random.one_of({0, -1}), 0}));
  }
  b.observe({base});
}

constexpr auto kAliasingRecipes = std::to_array<Recipe>({
    {"any-statement", 5, any_statement},
    {"write-through-view", 6, write_through_view},
    {"read-around-write", 3, read_around_write},
    {"view-after-write", 2, view_after_write},
    {"write-one-input-read-another", 4, write_one_input_read_another},
    {"related-outputs", 3, related_outputs},
    {"relayout-among-views", 3, relayout_among_views},
    {"fill-a-buffer", 1, fill_a_buffer},
    {"fill-overlapping-view", 1, fill_overlapping_view},
});

}  // namespace

std::span<const Recipe> aliasing_recipes() { return kAliasingRecipes; }

}  // namespace stridefuzz::fuzzers
