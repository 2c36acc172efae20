// Each case in corpus/ has a note such as "Expect: engine agreed, torch:inductor values". Where a bug shows
// in more than one way, as when it reads memory that nobody wrote, "values|agreed" lists them.

#include <cstdlib>
#include <map>

#include "corpus/format/parse.h"
#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

constexpr std::string_view kNote = "Expect: ";

std::string expectation_of(const Path& file, const std::string& target) {
  const Case program = parse_case(read_file(file), file.string());
  for (const std::string_view note : program.notes.lines) {
    if (!note.starts_with(kNote)) continue;
    for (const std::string_view entry : split(note.substr(kNote.size()), ", ")) {
      if (entry.starts_with(target + " ")) return std::string(entry.substr(target.size() + 1));
    }
  }
  return "";
}

class Corpus : public Shell {
 protected:
  /// Checks the cases whose number leaves `turn` when divided by `turns`.
  void check(const std::string& target, std::uint64_t turn = 0, std::uint64_t turns = 1) const {
    const std::string own = "/compilers/" + target + "/";
    const bool has_its_own = exists(Path("corpus" + own));
    std::map<std::string, std::string> expected;
    for (const Path& file :
         std::filesystem::recursive_directory_iterator(std::filesystem::absolute("corpus"))) {
      const bool is_for_it =
          has_its_own ? contains(file.native(), own) : !contains(file.native(), "/corpus/compilers/");
      if (file.extension() != ".case" || !is_for_it) continue;
      const std::string expectation = expectation_of(file, target);
      EXPECT_NE(expectation, "") << file << " does not say what it expects of " << target;
      if (stable_hash(file.filename().string()) % turns == turn) expected[file] = expectation;
    }
    std::string command = "PYTHONPATH=$STRIDEFUZZ_TEST_PACKAGES stridefuzz replay --json --target " + target;
    for (const auto& [file, expectation] : expected) command += " " + shell_word(file);
    const Json files = run(command).json()["files"];
    ASSERT_EQ(files.size(), expected.size());
    for (const Json& file : files)
      EXPECT_THAT(split(expected.at(file["path"]), "|"), testing::Contains(outcome_of(file))) << file.dump(2);
  }

  bool has_the_pinned_pytorch() const { return contains(run("stridefuzz --version").out, "PyTorch 2.14.1"); }
};

TEST_F(Corpus, EachCaseGetsItsVerdictOnTheEngine) {
  check("engine");
  check("engine:host");
}

TEST_F(Corpus, EachCaseGetsItsVerdictOnFunctionalizeAndAotEager) {
  if (!has_the_pinned_pytorch()) GTEST_SKIP() << "the verdicts are those of PyTorch 2.14.1";
  check("functionalize");
  check("torch:aot_eager");
}

TEST_F(Corpus, TheBugsOfOtherCompilersGetTheirVerdicts) {
  if (!has_the_pinned_pytorch()) GTEST_SKIP() << "the verdicts are those of PyTorch 2.14.1";
  check("export");
  if (std::getenv("STRIDEFUZZ_WHOLE_CORPUS") != nullptr) check("onnx");
}

TEST_F(Corpus, TheListOfBugsIsCurrent) {
  EXPECT_THAT(read_file("docs/bugs.md"), testing::EndsWith(run("stridefuzz bugs").out));
}

/// The commit chooses the sample, so it moves on with the project, and a run can be repeated.
TEST_F(Corpus, ASampleGetsItsVerdictOnInductor) {
  if (!has_the_pinned_pytorch()) GTEST_SKIP() << "the verdicts are those of PyTorch 2.14.1";
  const std::uint64_t turns = std::getenv("STRIDEFUZZ_WHOLE_CORPUS") != nullptr ? 1 : 8;
  check("torch:inductor", stable_hash(run("git -C $ROOT rev-parse HEAD").out) % turns, turns);
}

}  // namespace
}  // namespace stridefuzz::cli
