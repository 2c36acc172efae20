#include "repro/reduce/change.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "corpus/format/edit.h"
#include "corpus/format/print.h"

namespace stridefuzz::repro {
namespace {

using Parts = std::multiset<std::string>;

/// Without the names of variables, which other edits change.
void add_statements(const Block& block, Parts& parts) {
  const Block nameless{.names = std::vector<std::string>(block.names.size(), "_")};
  for (const Statement& statement : block.statements) parts.insert(print_statement(statement, nameless));
}

Parts parts_outside_the_calls(const Case& program) {
  Parts parts;
  for (const Block* block : functions_of(program)) add_statements(*block, parts);
  if (program.after) add_statements(*program.after, parts);
  const auto add = [&](const char* part, std::size_t count) {
    while (count-- > 0) parts.insert(part);
  };
  add("a call", program.calls.size());
  add("a parameter", program.fn.parameters);
  add("a result", program.fn.returns.size());
  return parts;
}

Parts parts_of_the_calls(const Case& program) {
  Parts parts;
  for (const Block& call : program.calls) add_statements(call, parts);
  return parts;
}

template <typename Set>
std::vector<std::string> only_in(const Set& set, const Set& other) {
  std::vector<std::string> rest;
  std::ranges::set_difference(set, other, std::back_inserter(rest));
  return rest;
}

std::string difference(const Parts& from, const Parts& to) {
  return from == to ? "" : fmt::format("{} for {}", only_in(to, from), only_in(from, to));
}

}  // namespace

Change change_between(const Case& from, const oracle::Traits& had, const Case& to,
                      const oracle::Traits& has) {
  if (std::string edit = difference(parts_outside_the_calls(from), parts_outside_the_calls(to));
      !edit.empty())
    return {std::move(edit)};
  if (const std::vector<std::string> lost = only_in(had, has); !lost.empty())
    return {fmt::format("without {}", lost), true};
  return {difference(parts_of_the_calls(from), parts_of_the_calls(to))};
}

}  // namespace stridefuzz::repro
