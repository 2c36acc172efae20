#include "fuzzers/generate/plain_calls.h"

#include <algorithm>
#include <cmath>

#include "corpus/format/edit.h"
#include "fuzzers/generate/arithmetic.h"
#include "fuzzers/generate/layout.h"
#include "fuzzers/generate/near_misses.h"
#include "fuzzers/generate/recipes.h"
#include "oracle/eager/initial_data.h"
#include "oracle/observe/observation.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

Ints sizes_of(const Statement& literal) {
  Ints sizes;
  std::ranges::transform(literal.arguments[1].items, std::back_inserter(sizes), &Expr::integer);
  return sizes;
}

/// An operator that takes no floats has been harvested with integers.
void retype(Block& call, DType dtype) {
  const auto dtype_of = [](const Statement& literal) { return literal.arguments[0]; };
  const bool has_floats = std::ranges::count(call.statements, Expr(DType::Float32), dtype_of) > 0;
  for (Statement& literal : call.statements) {
    if (dtype_of(literal) != Expr(has_floats ? DType::Float32 : DType::Int64) || dtype == DType::Float32)
      continue;
    literal.arguments[0] = dtype;
    for (Expr& item : literal.arguments[2].items) {
      const double value = has_floats ? item.real : static_cast<double>(item.integer);
      const double whole = std::isfinite(value) ? std::ceil(std::fmod(value, 100)) : 1;
      if (dtype == DType::Bool) item = value > -3;
      if (is_integer(dtype))
        item = static_cast<std::int64_t>(dtype == DType::UInt8 ? std::abs(whole) : whole);
    }
  }
}

/// A size of the first tensor grows wherever it stands. The new elements are old ones, and so in the
/// operator's domain.
void enlarge(Random& random, Case& program) {
  constexpr std::int64_t kMostElements = 600;
  std::vector<Statement>& literals = program.calls[0].statements;
  Ints first = literals.empty() ? Ints() : sizes_of(literals[0]);
  if (first.empty() || std::ranges::count(first, 0) > 0) return;
  const std::int64_t old = random.chance(0.7) ? first.back() : random.pick(first);
  const std::int64_t size = std::max(old, any_vector_size(random));
  std::vector<Statement> larger = literals;
  for (Statement& literal : larger) {
    Ints sizes = sizes_of(literal);
    // Of a square, one side is enough.
    const auto last = std::ranges::find(sizes.rbegin(), sizes.rend(), old);
    const std::vector<Expr> data = literal.arguments[2].items;
    if (last == sizes.rend() || data.empty()) continue;
    *last = size;
    const std::int64_t count = oracle::storage_needed(sizes, oracle::contiguous_strides(sizes), 0);
    if (count > kMostElements) return;
    literal.arguments[1] = sizes;
    while (std::ssize(literal.arguments[2].items) < count)
      literal.arguments[2].items.push_back(random.pick(data));
  }
  literals = larger;
}

void transpose_the_first(Block& call) {
  if (call.statements.empty()) return;
  const Ints sizes = sizes_of(call.statements[0]);
  if (sizes.size() < 2 || std::ranges::count(sizes, 0) > 0) return;
  Ints strides = strides_for(Layout::Transposed, sizes);
  if (sizes.size() == 4)
    strides = {sizes[1] * sizes[2] * sizes[3], 1, sizes[1] * sizes[3], sizes[1]};  // Channels last.
  call.statements[0].keywords.push_back({"strides", strides});
}

/// The kernels that users do not call trust their arguments, and would crash.
bool checks_its_arguments(const Statement& statement) {
  return !statement.op.starts_with('_') && !statement.op.starts_with("native_") &&
         !contains(statement.op, "backward") && !contains(statement.op, "unpool");
}

void miss_narrowly(Random& random, Block& fn) {
  Statement& statement = random.pick(fn.statements);
  if (!checks_its_arguments(statement)) return;
  std::vector<Statement> others = with_other_arguments(statement);
  if (const std::optional<Statement> swapped = with_swapped_operands(statement)) others.push_back(*swapped);
  if (!others.empty()) statement = random.pick(others);
}

std::optional<Case> with_changes(Random& random, const Policy& policy, Case program,
                                 const CallChanges& changes) {
  Block& call = program.calls[0];
  if (changes.vectorizes && std::ranges::all_of(program.fn.statements, checks_its_arguments))
    enlarge(random, program);
  retype(call, changes.dtype);
  for (Statement& statement : program.fn.statements) {
    // A kernel that users do not call is told its input's dtype, and trusts that.
    if (!checks_its_arguments(statement))
      std::ranges::replace(statement.arguments, Expr(DType::Float32), Expr(changes.dtype));
  }
  if (changes.is_transposed) transpose_the_first(call);
  if (changes.is_a_near_miss) miss_narrowly(random, program.fn);
  for (Statement& literal : call.statements) {
    const DType dtype = dtype_named(literal.arguments[0].text).value();
    if (!policy.allows(dtype)) return std::nullopt;
    if (changes.has_gradients && dtype > DType::Int64) literal.keywords.push_back({"requires_grad", true});
  }
  std::vector<Var> operands;
  for (std::size_t i = 0; i < call.returns.size(); ++i) operands.push_back(static_cast<Var>(i));
  if (operands.empty())
    call.returns.push_back(call.append("tensor", {policy.dtypes[0], Ints{2}}));  // For a factory.

  ProgramBuilder b(random, policy, program.calls, changes.dynamic);
  b.may_round = true;
  const std::optional<std::vector<Var>> variables = add_statements(b, program.fn, operands);
  if (!variables) return std::nullopt;
  for (std::size_t i = operands.size(); i < variables->size(); ++i) {
    if (std::ranges::count(program.fn.returns, static_cast<Var>(i)) == 0) b.hide((*variables)[i]);
  }
  for (const Var result : program.fn.returns) {
    const Var made = (*variables)[index_of(result)];
    b.observe({made});
    if (changes.has_a_consumer && b.is_tensor(made)) b.observe({any_consumer_of(b, made)});
  }
  Case written = std::move(b).finish();
  return oracle::observe_reference(written).invalid.empty() ? std::optional(std::move(written))
                                                            : std::nullopt;
}

/// The parameters of `part` are those of `whole` from `first_parameter` on.
void append_block(Block& whole, const Block& part, std::size_t first_parameter) {
  const std::size_t first = whole.names.size();
  const auto moved = [&](Var var) {
    return static_cast<Var>(index_of(var) < part.parameters ? first_parameter + index_of(var)
                                                            : first + index_of(var) - part.parameters);
  };
  whole.names.resize(first + part.names.size() - part.parameters);
  for (Statement statement : part.statements) {
    map_uses(statement, moved);
    std::ranges::transform(statement.results, statement.results.begin(), moved);
    whole.statements.push_back(std::move(statement));
  }
  std::ranges::transform(part.returns, std::back_inserter(whole.returns), moved);
}

}  // namespace

CallChanges any_changes_to(Random& random, const Policy& policy, const oracle::HarvestedCall& call) {
  const bool is_retyped = !call.dtypes.empty() && (random.chance(0.45) || !policy.allows(DType::Float32));
  DType dtype = is_retyped ? random.pick(call.dtypes) : DType::Float32;
  if (is_complex(dtype)) dtype = random.pick(call.dtypes);  // A compiler mostly leaves those to eager.
  return {.dtype = dtype,
          .vectorizes = random.chance(0.6),
          .is_a_near_miss = random.chance(0.35),
          .is_transposed = random.chance(0.2),
          .has_gradients = call.is_differentiable && random.chance(policy.profile.gradients),
          .has_a_consumer = random.chance(0.2)};
}

std::optional<Case> plain_case_of(Random& random, const Policy& policy, const oracle::HarvestedCall& call,
                                  CallChanges changes) {
  if (call.program.fn.statements.empty()) return std::nullopt;
  // Another near miss may be valid where the first was not.
  for (bool* given_up : {&changes.has_a_consumer, &changes.is_transposed, &changes.is_a_near_miss,
                         &changes.vectorizes, &changes.has_gradients}) {
    if (!*given_up && given_up != &changes.has_a_consumer) continue;
    if (std::optional<Case> program = with_changes(random, policy, call.program, changes)) return program;
    *given_up = false;
  }
  return with_changes(random, policy, call.program, changes);
}

Case packed(std::span<const Case> parts) {
  const auto own_calls = [](const Case& part) {
    return static_cast<std::size_t>(std::ranges::count(part.calls, false, &Block::is_spare));
  };
  Case whole{.dynamic = parts[0].dynamic};
  std::size_t own = 0;
  std::size_t spare = 0;
  for (const Case& part : parts) {
    whole.fn.parameters += part.fn.parameters;
    own = std::max(own, own_calls(part));
    spare = std::max(spare, part.calls.size() - own_calls(part));
  }
  whole.fn.names.resize(whole.fn.parameters);
  whole.calls.resize(own + spare);
  std::size_t first_parameter = 0;
  for (const Case& part : parts) {
    append_block(whole.fn, part.fn, first_parameter);
    first_parameter += part.fn.parameters;
    for (std::size_t i = 0; i < whole.calls.size(); ++i) {
      // A part with fewer calls repeats its first.
      const std::size_t place = i < own ? (i < own_calls(part) ? i : 0) : own_calls(part) + i - own;
      append_block(whole.calls[i], part.calls[place < part.calls.size() ? place : 0], 0);
      whole.calls[i].is_spare = i >= own;
    }
  }
  give_plain_names(whole);
  return whole;
}

}  // namespace stridefuzz::fuzzers
