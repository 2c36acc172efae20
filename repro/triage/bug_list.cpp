#include "repro/triage/bug_list.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "repro/report/title.h"
#include "repro/triage/builtin_bugs.h"
#include "support/markup.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

std::string row_of(const BuiltinBug& bug) {
  std::vector<std::string> releases;
  for (const std::string& line : bug.affects)
    releases.emplace_back(split(std::string_view(line).substr(line.find(' ') + 1), " (")[0]);
  const std::string report =
      bug.upstream.empty() ? "" : fmt::format("[{}]({})", split(bug.upstream, "/").back(), bug.upstream);
  return fmt::format(
      "| `{}` | [{}](../{}){}{} | {} | {} | {} |\n", bug.kind, markdown_text(bug.title), bug.file,
      bug.recipe.empty() ? "" : " \u2020", bug.caveat.empty() ? "" : " \u2021 " + markdown_text(bug.caveat),
      markdown_text(bug.location), markdown_text(fmt::to_string(fmt::join(releases, "; "))), report);
}

std::string table_of(std::string_view compiler, std::string_view folder) {
  std::vector<std::pair<std::tuple<bool, Harm, oracle::Kind>, std::string>> rows;
  std::size_t with_a_caveat = 0;
  std::size_t silent = 0;
  std::size_t reported = 0;
  for (const BuiltinBug& bug : builtin_bugs(folder)) {
    if (bug.is_variant) continue;
    rows.push_back({{!bug.caveat.empty(), harm_of(bug.kind, bug.traits()), bug.kind}, row_of(bug)});
    if (!bug.caveat.empty()) {
      ++with_a_caveat;
      continue;
    }
    silent += oracle::is_silent(bug.kind) ? 1 : 0;
    reported += bug.upstream.empty() ? 0 : 1;
  }
  if (rows.empty()) return "";
  std::ranges::sort(rows);
  std::string text = fmt::format(
      "## {}\n\nCauses: {}. Silent: {}. With a public report: {}.{}\n\n"
      "| Kind | What goes wrong | Where | Fails on | Report |\n| --- | --- | --- | --- | --- |\n",
      compiler, rows.size() - with_a_caveat, silent, reported,
      with_a_caveat == 0 ? "" : fmt::format(" Not counted, and marked \u2021: {}.", with_a_caveat));
  for (const auto& [rank, row] : rows) text += row;
  return text + "\n";
}

}  // namespace

std::string bug_list() {
  std::string text;
  for (const auto& [compiler, folder] : {std::pair{"torch.compile", "pytorch/found/"},
                                         {"torch.compile, in the Python around the tensors", "python/"},
                                         {"torch.compile, on the simulated GPU", "compilers/triton/"},
                                         {"torch.export", "compilers/export/"},
                                         {"AOTInductor", "compilers/aoti/"},
                                         {"ONNX", "compilers/onnx/"},
                                         {"ExecuTorch", "compilers/executorch/"}})
    text += table_of(compiler, folder);
  text.pop_back();
  return text;
}

}  // namespace stridefuzz::repro
