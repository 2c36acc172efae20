#include <algorithm>

#include "corpus/format/constructs.h"
#include "corpus/format/edit.h"
#include "repro/reduce/steps.h"

namespace stridefuzz::repro {
namespace {

void for_each_statement(Case& program, const std::function<void(Statement&)>& visit) {
  for (Block* block : functions_of(program)) std::ranges::for_each(block->statements, visit);
}

/// It becomes a plain argument, and what was rebound to it a plain result.
void drop_state(Case& program, std::size_t parameter) {
  Block& fn = program.fn;
  set_passing(fn, parameter, Passing::Argument);
  const auto rebinding = std::ranges::find_if(fn.statements, [&](const Statement& statement) {
    return statement.op == "rebind" && statement.arguments[0] == Expr(static_cast<Var>(parameter));
  });
  if (rebinding == fn.statements.end() || rebinding->arguments[1].kind != Expr::Kind::Variable) return;
  if (!rebinding->results.empty()) replace_uses(fn, rebinding->results[0], rebinding->arguments[1].var());
  fn.statements.erase(rebinding);
}

/// With the value that it has in the first call, if that is written out.
void write_number_out(Case& program, std::size_t parameter) {
  const Block& call = program.calls[0];
  for (const Statement& source : call.statements) {
    const bool has_data =
        source.op == "tensor" && source.arguments.size() == 3 && source.arguments[2].items.size() == 1;
    if (!has_data || source.results != std::vector{call.returns[parameter]}) continue;
    for (Statement& statement : program.fn.statements) {
      for_each_expr(statement, [&](Expr& expr) {
        if (expr == Expr(static_cast<Var>(parameter))) expr = source.arguments[2].items[0];
      });
    }
    return drop_parameter(program, parameter);
  }
}

void drop_all_surroundings(Case& program) {
  program = {.dynamic = program.dynamic, .fn = program.fn, .calls = program.calls, .after = program.after};
  program.fn.context = Context::None;
  for (std::size_t i = 0; i < program.fn.parameters; ++i) {
    if (is_state(program.fn.passing_of(i))) drop_state(program, i);
  }
  for_each_statement(program, [](Statement& statement) { statement.graph_break = false; });
}

/// Each way to put one run of a helper in the place of the statement.
std::vector<std::pair<std::string, std::vector<Expr>>> inlinings_of(const Statement& statement) {
  const std::vector<Expr>& given = statement.arguments;
  if (statement.op == "invoke") return {{given[0].text, given[1].items}};
  if (statement.op == "cond") return {{given[1].text, given[3].items}, {given[2].text, given[3].items}};
  if (!runs_helpers(statement.op)) return {};
  const bool is_a_loop = statement.op == "while_loop";
  std::vector<Expr> operands = is_a_loop ? given[2].items : std::vector(given.begin() + 1, given.end() - 1);
  operands.insert(operands.end(), given.back().items.begin(), given.back().items.end());
  return {{given[is_a_loop ? 1 : 0].text, operands}};
}

/// For each statement that runs the helper, with the other helpers that it runs. A cond's two must stay
/// alike.
void narrow(Case& program, const std::string& name, const std::function<void(Block& helper)>& change_helper,
            const std::function<void(Statement&)>& change_use) {
  std::vector<std::string> names{name};
  for_each_statement(program, [&](Statement& statement) {
    const std::vector<std::string> run = helpers_run_by(statement);
    if (std::ranges::count(run, name) == 0) return;
    names = run;
    change_use(statement);
  });
  for (Block& helper : program.fn.helpers) {
    if (std::ranges::count(names, helper.helper_name) > 0) change_helper(helper);
  }
}

template <typename T>
void erase_from_back(std::vector<T>& items, std::size_t distance) {
  if (distance <= items.size()) items.erase(items.end() - static_cast<std::ptrdiff_t>(distance));
}

bool uses(const Block& block, Var var) {
  return std::ranges::count(block.returns, var) > 0 ||
         std::ranges::any_of(block.statements,
                             [&](const Statement& s) { return std::ranges::count(uses_of(s), var) > 0; });
}

}  // namespace

std::vector<Edit> drop_surroundings(const Specimen& program) {
  if (!has_constructs(program) && program.options.empty()) return {};
  std::vector<Edit> edits{drop_all_surroundings,
                          [](Case& c) { c.warm_cache = false; },
                          [](Case& c) { c.symbols = Symbols::All; },
                          [](Case& c) { c.fn.context = Context::None; },
                          [](Case& c) { c.fn.context = std::min(c.fn.context, Context::NoGrad); },
                          [](Case& c) {
                            for (Block& call : c.calls) call.is_spare = false;
                          }};
  for (std::ptrdiff_t i = 0; i < std::ssize(program.options); ++i)
    edits.emplace_back([i](Case& c) { c.options.erase(c.options.begin() + i); });
  for (std::size_t i = 0; i < program.fn.passing.size(); ++i) {
    if (program.fn.passing[i] == Passing::Number)
      edits.emplace_back([i](Case& c) { write_number_out(c, i); });
    if (!is_state(program.fn.passing[i])) continue;
    edits.emplace_back([i](Case& c) { drop_state(c, i); });
    edits.emplace_back([i](Case& c) { set_passing(c.fn, i, Passing::Global); });
  }
  for (std::size_t i = 1; i < program.calls.size(); ++i) {
    if (keeps_state(program.calls[i])) edits.emplace_back([i](Case& c) { c.calls[i] = c.calls[0]; });
  }
  const std::vector<const Block*> functions = functions_of(program);
  for (std::size_t block = 0; block < functions.size(); ++block) {
    for (std::size_t i = 0; i < functions[block]->statements.size(); ++i) {
      const Statement& statement = functions[block]->statements[i];
      if (statement.graph_break)
        edits.emplace_back([=](Case& c) { functions_of(c)[block]->statements[i].graph_break = false; });
      if (annotation_of(statement, "written").empty()) continue;
      edits.emplace_back([=](Case& c) {
        std::erase_if(functions_of(c)[block]->statements[i].annotations,
                      [](const Keyword& k) { return k.name == "written"; });
      });
    }
  }
  return edits;
}

std::vector<Edit> inline_helpers(const Specimen& program) {
  std::vector<Edit> edits;
  const std::vector<const Block*> functions = functions_of(program);
  for (std::size_t block = 0; block < functions.size(); ++block) {
    for (std::size_t i = 0; i < functions[block]->statements.size(); ++i) {
      for (const auto& inlining : inlinings_of(functions[block]->statements[i])) {
        edits.emplace_back([=](Case& c) {
          const Block& helper = c.fn.helpers[index_of_helper(c.fn.helpers, inlining.first)];
          inline_helper(*functions_of(c)[block], i, helper, inlining.second);
        });
      }
    }
  }
  return edits;
}

/// Places count from the back, where a construct's captured tensors are.
std::vector<Edit> narrow_helpers(const Specimen& program) {
  std::vector<Edit> edits;
  for (const Block& helper : program.fn.helpers) {
    const std::string name = helper.helper_name;
    for (std::size_t back = 1; back <= helper.returns.size(); ++back) {
      edits.emplace_back([=](Case& c) {
        narrow(
            c, name,
            [&](Block& each) {
              erase_from_back(each.returns, back);
              drop_unused_statements(each);
            },
            [&](Statement& use) { erase_from_back(use.results, back); });
      });
    }
    for (std::size_t back = 1; back <= helper.parameters; ++back) {
      edits.emplace_back([=](Case& c) {
        const auto drop_if_unused = [&](Block& each) {
          if (back <= each.parameters && !uses(each, static_cast<Var>(each.parameters - back)))
            remove_parameter(each, each.parameters - back);
        };
        narrow(c, name, drop_if_unused,
               [&](Statement& use) { erase_from_back(use.arguments.back().items, back); });
      });
    }
  }
  return edits;
}

}  // namespace stridefuzz::repro
