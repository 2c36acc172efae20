#include "repro/translate/project_corpus.h"

#include "corpus/format/parse.h"

namespace stridefuzz::repro {

std::vector<std::pair<std::string, Case>> project_files(std::string_view folder) {
  static const std::vector<std::pair<std::string_view, std::string_view>> files{
#include "corpus/files.inc"
  };
  std::vector<std::pair<std::string, Case>> found;
  for (const auto& [path, text] : files) {
    if (path.starts_with(folder)) found.emplace_back(path, parse_case(text, path));
  }
  return found;
}

std::vector<Case> project_cases(std::string_view folder) {
  std::vector<Case> cases;
  for (auto& [path, program] : project_files(folder)) cases.push_back(std::move(program));
  return cases;
}

}  // namespace stridefuzz::repro
