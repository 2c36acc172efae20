#include <regex>
#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

/// Stands in for the program, and cuts each search short.
constexpr const char* kBriefly = R"sh(#!/usr/bin/env bash
words=()
while [ $# -gt 0 ]; do
  if [ "$1" = --time ]; then shift; else words+=("$1"); fi
  shift
done
case "${words[*]}" in
  fuzz*) words+=(--runs 2 --seed 1 --known builtin) ;;
  gate*) words+=(--runs 200 --seed 1) ;;
  nightly*) words+=(--runs 4 --seed 1 --allow-op neg --gradients 0) ;;
  sweep) words+=(--allow-op add) ;;
esac
exec "$PROGRAM" "${words[@]}"
)sh";

/// The commands that show a finding, and so exit with 1.
bool has_findings(std::string_view command) {
  static const std::regex examples(
      "python repro.py|(replay|triage) program.py --target torch:aot_eager( --out.*)?$|triage corpus/|"
      ":drop_clones|sweep --allow-op _fused_adamw_|sweep --library my_ops.so");
  return std::regex_search(command.begin(), command.end(), examples);
}

struct Fenced {
  std::string language;
  std::string text;
};

std::vector<Fenced> blocks_of(const std::string& page) {
  std::vector<Fenced> blocks;
  const std::vector<std::string_view> parts = split(page, "\n```");
  for (std::size_t i = 1; i < parts.size(); i += 2) {
    const std::string_view language = first_line(parts[i]);
    blocks.push_back({std::string(language), std::string(parts[i].substr(language.size() + 1)) + "\n"});
  }
  return blocks;
}

/// `sh` blocks are run, `console` blocks must also print what they show, and cases must agree. What installs,
/// or needs a cluster or a repository, is in `bash` blocks, which are only parsed.
class Docs : public Shell, public testing::WithParamInterface<Path> {
 protected:
  void SetUp() override {
    write("scripts/stridefuzz", kBriefly);
    write("my_backend.py", "def compile(graph, inputs):\n    return graph\n");
    expect(0,
           "chmod +x scripts/*; ln -s $ROOT/corpus $ROOT/examples .; ln -s $LIBRARIES/test_operators.so "
           "my_ops.so");
  }

  std::string output_of(std::string_view command) const {
    const Outcome outcome =
        run(fmt::format("export PROGRAM=$(type -P stridefuzz) STRIDEFUZZ=$ROOT PATH=$PWD/scripts:$PATH\n{}",
                        replace_all(command, "$STRIDEFUZZ/build/release", "$LIBRARIES/..")));
    EXPECT_EQ(outcome.status, has_findings(command) ? 1 : 0) << command << "\n" << outcome.out << outcome.err;
    return outcome.out + outcome.err;
  }
};

TEST_P(Docs, ItsCommandsRunAndItsCasesAgree) {
  for (const auto& [language, text] : blocks_of(read_file(GetParam()))) {
    write("block", text);
    if (text.starts_with("stridefuzz case")) expect(0, "stridefuzz replay block", "1 agreed");
    if (language == "python" && contains(text, "def calls")) write("program.py", text);
    if (language == "bash") expect(0, "bash -n block");
    std::string printed;
    for (const std::string_view line : split(text, "\n")) {
      if (line.empty() || line == "..." || line.starts_with("scripts/test")) continue;
      if (language == "sh" || (language == "console" && line.starts_with("$ "))) {
        printed = output_of(line.substr(language == "sh" ? 0 : 2));
      } else if (language == "console") {
        EXPECT_THAT(printed, HasSubstr(std::string(line)));
      }
    }
  }
}

TEST_P(Docs, ItsLinksLeadSomewhere) {
  const std::string page = read_file(GetParam());
  const std::regex link(R"(\]\(([^):# ]*)(#([^)]*))?\))");
  for (std::sregex_iterator match(page.begin(), page.end(), link), end; match != end; ++match) {
    const Path file = match->length(1) == 0 ? GetParam() : GetParam().parent_path() / match->str(1);
    ASSERT_TRUE(exists(file)) << match->str();
    if (match->length(3) == 0) continue;
    const std::string heading = "\n#+ " + replace_all(match->str(3), "-", "[- ]") + "\n";
    EXPECT_TRUE(std::regex_search(std::regex_replace(read_file(file), std::regex("['.,`?]"), ""),
                                  std::regex(heading, std::regex::icase)))
        << match->str();
  }
}

std::vector<Path> pages() {
  std::vector<Path> all{"README.md"};
  std::ranges::copy_if(entries_of("docs"), std::back_inserter(all),
                       [](const Path& path) { return path.extension() == ".md"; });
  return all;
}

INSTANTIATE_TEST_SUITE_P(Page, Docs, testing::ValuesIn(pages()),
                         [](const auto& page) { return replace_all(page.param.stem().string(), "-", "_"); });

}  // namespace

}  // namespace stridefuzz::cli
