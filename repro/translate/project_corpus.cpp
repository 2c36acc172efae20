#include "repro/translate/project_corpus.h"

#include "corpus/format/parse.h"

namespace stridefuzz::repro {

std::vector<std::pair<std::string_view, std::string_view>> project_files(std::string_view folder) {
  std::vector<std::pair<std::string_view, std::string_view>> files{
#include "corpus/files.inc"
  };
  std::erase_if(files, [&](const auto& file) { return !file.first.starts_with(folder); });
  return files;
}

std::vector<Case> project_cases(std::string_view folder) {
  std::vector<Case> cases;
  for (const auto& [path, text] : project_files(folder)) {
    if (path.ends_with(".case")) cases.push_back(parse_case(text, path));
  }
  return cases;
}

}  // namespace stridefuzz::repro
