#include "fuzzers/gate/surround.h"

#include <algorithm>
#include <functional>
#include <set>

#include "corpus/format/edit.h"
#include "corpus/format/print.h"
#include "fuzzers/generate/inputs.h"
#include "fuzzers/generate/layout.h"
#include "fuzzers/generate/near_misses.h"
#include "oracle/observe/observation.h"

namespace stridefuzz::fuzzers {
namespace {

using Cases = std::vector<Case>;

/// A case with one call.
struct Seed {
  Case program;
  std::span<const double> numbers;
  InputKinds inputs;

  /// For each input, the case in which `change(call, the input, its sizes)` stands for it.
  Cases with_each_input(std::size_t least_dims,
                        const std::function<Var(Block&, Var, const Ints&)>& change) const {
    Cases cases;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].sizes.size() < least_dims) continue;
      Block& call = cases.emplace_back(program).calls[0];
      call.returns[i] = change(call, call.returns[i], inputs[i].sizes);
    }
    return cases;
  }

  /// Likewise, for all the inputs at once that `applies` to.
  Block with_inputs(const std::function<bool(const InputKind&)>& applies,
                    const std::function<Var(Block&, Var)>& change) const {
    Block call = program.calls[0];
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (applies(inputs[i])) call.returns[i] = change(call, call.returns[i]);
    }
    return call;
  }

  /// Each result of a statement, the last first, with the place of the statement after it.
  std::vector<std::pair<Var, std::size_t>> results() const {
    std::vector<std::pair<Var, std::size_t>> found;
    for (std::size_t i = program.fn.statements.size(); i-- > 0;) {
      for (const Var var : program.fn.statements[i].results) found.emplace_back(var, i + 1);
    }
    return found;
  }

  Case with_write(Var var, std::size_t place) const {
    Case changed = program;
    changed.fn.statements.insert(changed.fn.statements.begin() + static_cast<std::ptrdiff_t>(place),
                                 {"add_.Tensor", {var, 1}});
    return changed;
  }

  Cases with_writes_to_inputs(std::size_t first, std::size_t last) const {
    Cases cases;
    for (std::size_t place = first; place <= last; ++place) {
      for (std::size_t i = 0; i < inputs.size(); ++i) cases.push_back(with_write(static_cast<Var>(i), place));
    }
    return cases;
  }

  std::size_t length() const { return program.fn.statements.size(); }
};

bool is_floating(const InputKind& input) { return input.dtype > DType::Int64; }

Var packed(Block& call, Var x) {
  return call.append("clone", {x}, {{"memory_format", Expr::word("contiguous_format")}});
}
Var rows(Block& call, Var x, std::int64_t first, std::int64_t end) {
  return call.append("slice.Tensor", {x, 0, first, end});
}

Cases joined(Cases first, const Cases& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Each input in turn has its values in another layout.
Cases with_layout(const Seed& seed, Layout layout, std::size_t least_dims) {
  return seed.with_each_input(least_dims, [&](Block& call, Var x, const Ints& sizes) {
    const auto zeros = [&](const Ints& base) { return call.append("new_zeros", {x, base}); };
    return call.append("copy_", {view_with(layout, sizes, call, zeros), x});
  });
}

Cases transposed(const Seed& seed) { return with_layout(seed, Layout::Transposed, 2); }
Cases offset(const Seed& seed) { return with_layout(seed, Layout::AtAnOffset, 0); }
Cases sliced(const Seed& seed) {
  return joined(with_layout(seed, Layout::WithGaps, 1), with_layout(seed, Layout::WithPaddedRows, 2));
}

/// One slice of the first dim, or of the last.
Var narrowed(Block& call, Var x, std::int64_t dim) { return call.append("slice.Tensor", {x, dim, 0, 1}); }

Cases expanded(const Seed& seed) {
  Cases cases;
  for (const std::int64_t dim : {0, -1}) {
    cases = joined(cases, seed.with_each_input(1 - dim, [&](Block& call, Var x, const Ints& sizes) {
      return call.append("expand", {narrowed(call, x, dim), sizes});
    }));
  }
  return cases;
}

Cases broadcast(const Seed& seed) {
  Cases cases;
  for (const std::int64_t dim : {-1, 0}) {
    cases = joined(cases, seed.with_each_input(1 - dim, [&](Block& call, Var x, const Ints&) {
      return packed(call, narrowed(call, x, dim));
    }));
  }
  return joined(cases, seed.with_each_input(1, [](Block& call, Var x, const Ints&) {
    return packed(call, call.append("select.int", {x, 0, 0}));
  }));
}

/// For each first size that there is, the call in which `change` has been made to the inputs that have it.
std::vector<Block> with_other_batches(const Seed& seed, const std::function<Var(Block&, Var)>& change) {
  std::set<std::int64_t> batches;
  for (const InputKind& input : seed.inputs) {
    if (!input.sizes.empty()) batches.insert(input.sizes[0]);
  }
  std::vector<Block> calls;
  for (const std::int64_t batch : batches)
    calls.push_back(seed.with_inputs(
        [&](const InputKind& input) { return !input.sizes.empty() && input.sizes[0] == batch; }, change));
  return calls;
}

Cases empty(const Seed& seed) {
  Cases cases;
  for (const Block& call : with_other_batches(seed, [](Block& call, Var x) { return rows(call, x, 0, 0); }))
    cases.emplace_back(seed.program).calls = {call};
  return joined(cases,
                seed.with_each_input(1, [](Block& call, Var x, const Ints&) { return rows(call, x, 0, 0); }));
}

Cases dynamic(const Seed& seed) {
  Cases cases;
  for (const Block& call :
       with_other_batches(seed, [](Block& call, Var x) { return call.append("cat", {Expr::list({x, x})}); }))
    cases.emplace_back(seed.program).calls.push_back(call);
  cases.push_back(seed.program);
  for (Case& program : cases) program.dynamic = true;
  return cases;
}

Cases retyped(const Seed& seed) {
  Cases cases;
  for (const DType dtype : {DType::Float64, DType::Int64, DType::Float16}) {
    const auto cast = [&](Block& call, Var x) { return call.append("_to_copy", {x}, {{"dtype", dtype}}); };
    cases = joined(cases,
                   seed.with_each_input(0, [&](Block& call, Var x, const Ints&) { return cast(call, x); }));
    cases.emplace_back(seed.program).calls = {seed.with_inputs(is_floating, cast)};
  }
  return cases;
}

Cases aliasing(const Seed& seed) {
  Cases cases;
  for (std::size_t a = 0; a < seed.inputs.size(); ++a) {
    for (std::size_t b = a + 1; b < seed.inputs.size(); ++b) {
      const Ints& sizes = seed.inputs[a].sizes;
      if (sizes != seed.inputs[b].sizes || seed.inputs[a].dtype != seed.inputs[b].dtype) continue;
      // Aliasing shows once one of the two is written.
      for (const Case& program : {seed.program, seed.with_write(static_cast<Var>(a), seed.length() / 2)}) {
        cases.emplace_back(program).calls[0].returns[b] = program.calls[0].returns[a];
        if (sizes.empty()) continue;
        Block& call = cases.emplace_back(program).calls[0];
        const Var both = call.append("cat", {Expr::list({call.returns[a], call.returns[b]})});
        call.returns[a] = rows(call, both, 0, sizes[0]);
        call.returns[b] = rows(call, both, 1, sizes[0] + 1);
      }
    }
  }
  return cases;
}

Cases returned(const Seed& seed) {
  Cases cases;
  for (const auto& [var, next] : seed.results()) {
    if (std::ranges::count(seed.program.fn.returns, var) == 0)
      cases.emplace_back(seed.program).fn.returns.push_back(var);
  }
  return cases;
}

Cases used_twice(const Seed& seed) {
  Cases cases;
  for (const auto& [var, next] : seed.results()) {
    Block& fn = cases.emplace_back(seed.program).fn;
    fn.returns.push_back(fn.append("mul.Tensor", {var, 3}));
  }
  std::ranges::reverse(cases);
  return cases;
}

/// Between any two statements, so that it meets whatever a pass has moved.
Cases read_again(const Seed& seed) {
  Cases cases;
  for (std::size_t place = seed.length(); place > 0; --place) {
    for (std::size_t i = 0; i < seed.inputs.size(); ++i) {
      Block& fn = cases.emplace_back(seed.program).fn;
      fn.returns.push_back(fn.append("mul.Tensor", {static_cast<Var>(i), 3}));
      std::rotate(fn.statements.begin() + static_cast<std::ptrdiff_t>(place), fn.statements.end() - 1,
                  fn.statements.end());
    }
  }
  return cases;
}

Cases written(const Seed& seed) {
  Cases cases;
  for (const auto& [var, next] : seed.results()) {
    cases.push_back(seed.with_write(var, next));
    cases.emplace_back(seed.with_write(var, seed.length())).fn.returns.push_back(var);
  }
  return cases;
}

Cases with_gradients(const Seed& seed) {
  const auto leaf = [](Block& call, Var x) {
    return call.append("requires_grad_", {call.append("detach", {x})});
  };
  Cases cases{seed.program};
  cases[0].calls = {seed.with_inputs(is_floating, leaf)};
  return joined(cases,
                seed.with_each_input(0, [&](Block& call, Var x, const Ints&) { return leaf(call, x); }));
}

Cases with_other_constants(const Seed& seed) {
  Cases cases;
  for (std::size_t i = 0; i < seed.length(); ++i) {
    for (const Statement& other : with_other_arguments(seed.program.fn.statements[i], seed.numbers))
      cases.emplace_back(seed.program).fn.statements[i] = other;
  }
  return cases;
}

Cases swapped(const Seed& seed) {
  Cases cases;
  for (std::size_t i = 0; i < seed.length(); ++i) {
    if (const std::optional<Statement> other = with_swapped_operands(seed.program.fn.statements[i]))
      cases.emplace_back(seed.program).fn.statements[i] = *other;
  }
  return cases;
}

constexpr auto kKinds = std::to_array<std::pair<std::string_view, Cases (*)(const Seed&)>>({
    {"an input transposed", transposed},
    {"an input sliced", sliced},
    {"an intermediate returned", returned},
    {"an intermediate used twice", used_twice},
    {"an intermediate written", written},
    {"an input read again", read_again},
    {"an input broadcast", broadcast},
    {"an input at an offset", offset},
    {"an input of another dtype", retyped},
    {"a constant changed", with_other_constants},
    {"operands swapped", swapped},
    {"an input written after",
     [](const Seed& seed) { return seed.with_writes_to_inputs(seed.length(), seed.length()); }},
    {"an input written within",
     [](const Seed& seed) { return seed.with_writes_to_inputs(1, seed.length() - 1); }},
    {"an input written before", [](const Seed& seed) { return seed.with_writes_to_inputs(0, 0); }},
    {"inputs that alias", aliasing},
    {"an input expanded", expanded},
    {"gradients", with_gradients},
    {"an empty input", empty},
    {"dynamic shapes", dynamic},
});

bool becomes_valid(Case& program) {
  if (!std::ranges::all_of(blocks_of(program), [](Block* block) { return renumber(*block); })) return false;
  give_plain_names(program);
  return oracle::observe_untried(program).invalid.empty();
}

}  // namespace

std::vector<std::string> kinds_of_variation() {
  std::vector<std::string> kinds;
  for (const auto& [kind, vary] : kKinds) kinds.emplace_back(kind);
  return kinds;
}

std::vector<Variation> surround(const Case& given, std::span<const double> numbers) {
  constexpr std::size_t kMostOfAKind = 12;
  Seed seed{given, numbers};
  seed.program.calls.resize(1);
  seed.program.after.reset();  // It names the outputs, which variations add to.
  if (seed.length() == 0 || !becomes_valid(seed.program)) return {};
  seed.inputs = input_kinds_of(seed.program.calls[0]);
  std::set<std::string> seen{print_case(seed.program)};
  std::array<std::vector<Variation>, kMostOfAKind> rounds;
  for (const auto& [kind, vary] : kKinds) {
    std::size_t round = 0;
    for (Case& program : vary(seed)) {
      if (round < kMostOfAKind && becomes_valid(program) && seen.insert(print_case(program)).second)
        rounds[round++].push_back({std::string(kind), std::move(program)});
    }
  }
  std::vector<Variation> all;
  for (std::vector<Variation>& round : rounds) std::ranges::move(round, std::back_inserter(all));
  return all;
}

}  // namespace stridefuzz::fuzzers
