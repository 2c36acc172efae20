#include <algorithm>
#include <array>
#include <set>

#include "corpus/format/constructs.h"
#include "corpus/format/edit.h"
#include "repro/reduce/steps.h"

namespace stridefuzz::repro {
namespace {

std::vector<Edit> drop_calls(const Specimen& program) {
  std::vector<Edit> edits;
  const std::ptrdiff_t calls = std::ssize(program.calls);
  edits.emplace_back(
      [](Case& c) { std::erase_if(c.calls, [](const Block& call) { return call.is_spare; }); });
  for (std::ptrdiff_t i = 0; calls > 1 && i < calls; ++i)
    edits.emplace_back([i](Case& c) { c.calls = {Block(c.calls[i])}; });
  for (std::ptrdiff_t i = 0; calls > 2 && i < calls; ++i)
    edits.emplace_back([i](Case& c) { c.calls.erase(c.calls.begin() + i); });
  edits.emplace_back([](Case& c) { c.after.reset(); });
  edits.emplace_back([](Case& c) { c.dynamic = false; });
  return edits;
}

/// Halves, then quarters, and so on, each from the back, so that users go before what they keep alive.
std::vector<Edit> drop_statement_ranges(const Specimen& program) {
  std::vector<Edit> edits{[](Case& c) { drop_unused_statements(c.fn); },
                          [](Case& c) { forget_unused_results(c.fn); }};
  const std::size_t size = program.fn.statements.size();
  for (std::size_t count = std::max<std::size_t>(size / 2, 1); count > 0; count /= 2) {
    for (std::size_t range = (size + count - 1) / count; range-- > 0;) {
      edits.emplace_back([=](Case& c) { drop_statements(c, c.fn, range * count, count); });
    }
  }
  for (std::size_t helper = 0; helper < program.fn.helpers.size(); ++helper) {
    edits.emplace_back([=](Case& c) { drop_unused_statements(c.fn.helpers[helper]); });
    for (std::size_t i = program.fn.helpers[helper].statements.size(); i-- > 0;)
      edits.emplace_back([=](Case& c) { drop_statements(c, c.fn.helpers[helper], i, 1); });
  }
  for (std::size_t i = program.after ? program.after->statements.size() : 0; i-- > 0;) {
    edits.emplace_back([i](Case& c) { drop_statements(c, *blocks_of(c).back(), i, 1); });
  }
  return edits;
}

std::vector<Edit> drop_returns(const Specimen& program) {
  std::vector<Edit> edits;
  for (std::size_t i = program.fn.returns.size(); i-- > 0;) {
    edits.emplace_back([i](Case& c) {
      drop_return(c, i);
      drop_unused_statements(c.fn);
    });
    edits.emplace_back([i](Case& c) { drop_return(c, i); });
  }
  return edits;
}

/// Users of a statement's result take one of its operands instead.
std::vector<Edit> bypass_statements(const Specimen& program) {
  std::vector<Edit> edits;
  const std::vector<const Block*> blocks = blocks_of(program);
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    for (std::ptrdiff_t i = std::ssize(blocks[block]->statements); i-- > 0;) {
      const Statement& statement = blocks[block]->statements[i];
      for (const Var operand : statement.results.empty() ? std::vector<Var>() : uses_of(statement)) {
        edits.emplace_back([=, results = statement.results](Case& c) {
          Block& changed = *blocks_of(c)[block];
          changed.statements.erase(changed.statements.begin() + i);
          for (const Var result : results) replace_uses(changed, result, operand);
          if (block <= c.fn.helpers.size()) drop_unused_statements(changed);
        });
      }
    }
  }
  return edits;
}

/// All at once, which mostly works, and takes what only they needed out of the calls.
std::vector<Edit> drop_unused_parameters(const Specimen& /*program*/) {
  return {[](Case& c) {
    std::set<Var> used(c.fn.returns.begin(), c.fn.returns.end());
    for (const Statement& statement : c.fn.statements) {
      for (const Var var : uses_of(statement)) used.insert(var);
    }
    for (std::size_t i = c.fn.parameters; c.fn.parameters > 1 && i-- > 0;) {
      if (!used.contains(static_cast<Var>(i))) drop_parameter(c, i);
    }
  }};
}

std::vector<Edit> drop_parameters(const Specimen& program) {
  std::vector<Edit> edits;
  for (std::size_t i = program.fn.parameters; program.fn.parameters > 1 && i-- > 0;) {
    edits.emplace_back([i](Case& c) { drop_parameter(c, i); });
    edits.emplace_back([i](Case& c) {
      replace_uses(c.fn, static_cast<Var>(i), static_cast<Var>(i == 0 ? 1 : 0));
      drop_parameter(c, i);
    });
  }
  return edits;
}

/// Not for a view: as an input, it could trigger another bug.
std::vector<Edit> compute_in_the_caller(const Specimen& program) {
  std::vector<Edit> edits;
  for (std::size_t i = 0; i < program.fn.statements.size(); ++i) {
    const Statement& statement = program.fn.statements[i];
    const bool reads_only_inputs = std::ranges::all_of(
        uses_of(statement), [&](Var var) { return index_of(var) < program.fn.parameters; });
    if (reads_only_inputs && statement.results.size() == 1 &&
        effect_of(statement) == oracle::Schema::Effect::Compute) {
      edits.emplace_back([i](Case& c) { make_parameter_of(c, i); });
    }
  }
  return edits;
}

/// The first write may only prepare the data on which the rest fails.
std::vector<Edit> write_in_the_caller(const Specimen& program) {
  const std::vector<Statement>& statements = program.fn.statements;
  const auto write = std::ranges::find_if(
      statements, [](const Statement& statement) { return !oracle::find_schema(statement.op)->is_pure(); });
  if (write == statements.end() || write + 1 == statements.end() || !write->results.empty() ||
      effect_of(*write) != oracle::Schema::Effect::Write || runs_helpers(write->op))
    return {};
  return {[at = write - statements.begin()](Case& c) {
    Block prefix{c.fn.names, c.fn.parameters, {c.fn.statements.begin(), c.fn.statements.begin() + at + 1}};
    drop_unused_statements(prefix);
    for (Block& call : c.calls) {
      call.statements.push_back({"invoke"});
      inline_helper(call, call.statements.size() - 1, prefix, {call.returns.begin(), call.returns.end()});
    }
    c.fn.statements.erase(c.fn.statements.begin() + at);
    drop_unused_statements(c.fn);
  }};
}

constexpr std::array<Step, 11> kRemovingSteps{
    drop_calls,      drop_surroundings,      inline_helpers,     drop_statement_ranges,
    drop_returns,    drop_unused_parameters, bypass_statements,  narrow_helpers,
    drop_parameters, compute_in_the_caller,  write_in_the_caller};

}  // namespace

std::span<const Step> removing_steps() { return kRemovingSteps; }

}  // namespace stridefuzz::repro
