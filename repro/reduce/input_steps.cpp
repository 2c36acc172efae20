#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "corpus/format/edit.h"
#include "oracle/eager/initial_data.h"
#include "repro/reduce/steps.h"

namespace stridefuzz::repro {
namespace {

using oracle::TensorInfo;
using Arguments = std::vector<TensorInfo>;

Arguments arguments_of(const Specimen& program, std::size_t call) {
  Arguments arguments;
  for (std::size_t i = 0; i < program.fn.parameters; ++i)
    arguments.push_back(program.variables[call][i].tensor.value_or(TensorInfo()));
  return arguments;
}

/// A leaf if `like` is one, and otherwise a copy of a leaf.
Var fresh(Block& call, const TensorInfo& like, const Ints& sizes, std::vector<Keyword> layout = {}) {
  if (like.requires_grad) layout.push_back({"requires_grad", true});
  const Var made = call.append("tensor", {like.dtype, sizes}, std::move(layout));
  return like.requires_grad && like.is_writable_in_grad_mode ? call.append("clone", {made}) : made;
}

enum class Aliasing : std::uint8_t { None, SameObject, Alias, Shifted };

/// Contiguous arguments. Those that shared a storage are related in the given way. With no `sizes`
/// each keeps its own.
Block plain_call(const Arguments& arguments, const std::optional<Ints>& sizes, Aliasing aliasing) {
  Block call;
  std::map<const void*, Var> pools;
  for (const TensorInfo& argument : arguments) {
    Ints wanted = sizes.value_or(argument.sizes);
    const bool is_shared = aliasing != Aliasing::None &&
                           std::ranges::count(arguments, argument.storage, &TensorInfo::storage) > 1;
    const bool is_first = !is_shared || !pools.contains(argument.storage);
    const bool shifts = is_shared && aliasing == Aliasing::Shifted && !wanted.empty();
    if (shifts) ++wanted[0];
    if (is_first) pools[argument.storage] = fresh(call, argument, wanted);
    const Var pool = pools[argument.storage];
    if (shifts) {
      call.returns.push_back(is_first ? call.append("slice.Tensor", {pool, 0, 0, -1})
                                      : call.append("slice.Tensor", {pool, 0, 1}));
    } else {
      call.returns.push_back(is_first || aliasing == Aliasing::SameObject ? pool
                                                                          : call.append("alias", {pool}));
    }
  }
  return call;
}

std::vector<Edit> rewrite_all_calls(const Specimen& program) {
  std::vector<Arguments> calls;
  calls.reserve(program.calls.size());
  for (std::size_t call = 0; call < program.calls.size(); ++call)
    calls.push_back(arguments_of(program, call));
  std::vector<Edit> edits;
  for (const Aliasing aliasing : {Aliasing::None, Aliasing::SameObject, Aliasing::Alias, Aliasing::Shifted}) {
    for (const std::optional<Ints>& sizes :
         {std::optional(Ints{3}), std::optional(Ints{2, 2}), std::optional<Ints>()}) {
      edits.emplace_back([=](Case& c) {
        for (std::size_t i = 0; i < calls.size(); ++i) {
          if (!keeps_state(c.calls[i])) c.calls[i] = plain_call(calls[i], sizes, aliasing);
        }
      });
    }
  }
  return edits;
}

/// One argument becomes no view, or keeps just one of its oddities.
std::vector<Edit> rewrite_one_argument(const Specimen& program) {
  std::vector<Edit> edits;
  for (std::size_t call = 0; call < program.calls.size(); ++call) {
    const Arguments arguments = arguments_of(program, call);
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const TensorInfo& seen = arguments[i];
      const auto becomes = [&](const std::function<Var(Block&)>& make) {
        edits.emplace_back([=](Case& c) {
          const Var made = make(c.calls[call]);
          c.calls[call].returns[i] = made;
        });
      };
      becomes([=](Block& block) { return fresh(block, seen, seen.sizes); });
      becomes([=](Block& block) { return block.append("slice.Tensor", {fresh(block, seen, {4}), 0, 1}); });
      becomes(
          [=](Block& block) { return block.append("slice.Tensor", {fresh(block, seen, {4}), 0, 0, 4, 2}); });
      becomes([=](Block& block) { return block.append("t", {fresh(block, seen, {2, 2})}); });
      becomes([=](Block& block) { return fresh(block, seen, {2}, {{"strides", Ints{0}}}); });
      becomes([=](Block& block) { return fresh(block, seen, {0}); });
      becomes([=](Block& block) { return fresh(block, seen, seen.sizes, {{"offset", seen.offset}}); });
      becomes([=](Block& block) { return fresh(block, seen, seen.sizes, {{"strides", seen.strides}}); });
    }
  }
  return edits;
}

/// For statements that only supply a tensor of the right shape.
std::vector<Edit> replace_results_by_inputs(const Specimen& program) {
  std::vector<Edit> edits;
  for (std::size_t i = program.fn.statements.size(); i-- > 0;) {
    const std::vector<Var>& results = program.fn.statements[i].results;
    const auto is_a_tensor = [&](const auto& call) { return call[index_of(results[0])].tensor.has_value(); };
    if (results.size() != 1 || !std::ranges::all_of(program.variables, is_a_tensor)) continue;
    edits.emplace_back([i, calls = program.variables, var = index_of(results[0])](Case& c) {
      make_parameter_of(c, i, [&](Block& call, std::size_t index) {
        const TensorInfo& seen = calls[index][var].tensor.value();
        return fresh(call, seen, seen.sizes);
      });
      drop_unused_statements(c.fn);
    });
  }
  return edits;
}

void for_each_literal(Case& program, const std::function<void(Statement&)>& visit) {
  for (Block& call : program.calls) {
    for (Statement& statement : call.statements) {
      if (statement.op == "tensor" && statement.arguments.size() >= 2) visit(statement);
    }
  }
}

/// Data that is written out loses its front or its back.
void resize_literal(Statement& literal, std::int64_t from, std::int64_t to, bool keeps_the_back) {
  for (Expr& size : literal.arguments[1].items) {
    if (size != Expr(from) || from == 0) continue;
    size = to;
    if (literal.arguments.size() < 3) continue;
    std::vector<Expr>& data = literal.arguments[2].items;
    if (keeps_the_back) std::ranges::reverse(data);
    data.resize(data.size() / from * to, 1);
    if (keeps_the_back) std::ranges::reverse(data);
  }
  if (from == 0) std::ranges::replace(literal.arguments[1].items, Expr(from), Expr(to));
}

/// In every call at once, since the calls must go on suiting one `fn`.
std::vector<Edit> simplify_literals(const Specimen& program) {
  std::vector<Edit> edits;
  const auto change = [&](const std::function<void(Statement&)>& how) {
    edits.emplace_back([=](Case& c) { for_each_literal(c, how); });
  };
  for (const char* name : {"requires_grad", "strides", "offset", "storage", "start"}) {
    change([name](Statement& s) {
      std::erase_if(s.keywords, [&](const Keyword& keyword) { return keyword.name == name; });
    });
  }
  change([](Statement& s) { s.arguments[0] = DType::Float32; });
  change([](Statement& s) { s.arguments.resize(2); });
  change([](Statement& s) {
    std::vector<Expr>& sizes = s.arguments[1].items;
    if (sizes.size() > 1) sizes.pop_back();
  });

  std::set<std::int64_t> sizes;
  Case copy = program;
  for_each_literal(copy, [&](Statement& s) {
    for (const Expr& size : s.arguments[1].items) sizes.insert(size.integer);
  });
  for (const std::int64_t size : sizes) {
    for (const std::int64_t other : std::set<std::int64_t>{2, 3, std::max<std::int64_t>(size / 2, 2)}) {
      for (const bool keeps_the_back : {false, true})
        change([=](Statement& s) { resize_literal(s, size, other, keeps_the_back); });
    }
  }
  for (const std::string_view kind : {"a NaN", "an infinity", "a negative zero", "an extreme number"}) {
    change([kind](Statement& s) {
      for_each_expr(s, [&](Expr& expr) { expr = oracle::special_value_in(expr) == kind ? 1 : Expr(expr); });
    });
  }
  return edits;
}

constexpr std::array<Step, 4> kInputSteps{replace_results_by_inputs, simplify_literals, rewrite_all_calls,
                                          rewrite_one_argument};

}  // namespace

std::span<const Step> input_steps() { return kInputSteps; }

}  // namespace stridefuzz::repro
