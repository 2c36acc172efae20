#include "fuzzers/campaign/project_corpus.h"

#include "corpus/format/parse.h"

namespace stridefuzz::fuzzers {

std::vector<Case> project_cases(std::string_view folder) {
  static const std::vector<std::pair<std::string_view, std::string_view>> files{
#include "corpus/files.inc"
  };
  std::vector<Case> cases;
  for (const auto& [path, text] : files) {
    if (path.starts_with(folder)) cases.push_back(parse_case(text, path));
  }
  return cases;
}

}  // namespace stridefuzz::fuzzers
