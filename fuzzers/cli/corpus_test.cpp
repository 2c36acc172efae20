// Each program in corpus/ has a note such as "Expect: engine agreed, torch:inductor values". A bug that
// reads memory which nobody wrote can go either way, as "values|agreed" says.
//
// The notes are those of the pinned PyTorch, and corpus/releases.txt says where another release or CPU
// differs. STRIDEFUZZ_CORPUS_PYTHON names another Python for the targets that run in one.

#include <cstdlib>
#include <map>
#include <sstream>

#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

constexpr std::string_view kNote = "# Expect: ";

std::string expectation_of(const Path& file, const std::string& target) {
  const std::string text = read_file(file);
  for (const std::string_view note : split(text, "\n")) {
    if (!note.starts_with(kNote)) continue;
    for (const std::string_view entry : split(note.substr(kNote.size()), ", ")) {
      if (entry.starts_with(target + " ")) return std::string(entry.substr(target.size() + 1));
    }
  }
  return "";
}

struct Difference {
  std::string release;
  std::string target;
  std::string file;  // Below corpus/.
  std::string expectation;
};

std::vector<Difference> differences_of_releases() {
  std::vector<Difference> differences;
  std::istringstream lines(read_file("corpus/releases.txt"));
  for (std::string line; std::getline(lines, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    Difference& difference = differences.emplace_back();
    std::istringstream words(line);
    EXPECT_TRUE(words >> difference.release >> difference.target >> difference.file >> difference.expectation)
        << line;
  }
  return differences;
}

class Corpus : public Shell {
 protected:
  /// For a target that uses the build's own LibTorch.
  void check(const std::string& target) const {
    expect_verdicts("stridefuzz replay --json --target " + target, expectations(target, setup_of("python")));
  }

  /// Checks the cases whose number leaves `turn` when divided by `turns`.
  void check_in_python(const std::string& target, std::uint64_t turn = 0, std::uint64_t turns = 1) const {
    const char* other = std::getenv("STRIDEFUZZ_CORPUS_PYTHON");
    Expectations expected = expectations(target, setup_of(other != nullptr ? other : "python"));
    std::erase_if(expected, [&](const auto& entry) {
      return stable_hash(Path(entry.first).filename().string()) % turns != turn;
    });
    const std::string replay = "stridefuzz replay --json --target " + target;
    // The test packages are built for the build's own Python. They start threads, so that it cannot fork.
    const std::string packages = target == "triton"             ? "PYTHONPATH=$STRIDEFUZZ_TEST_TRITON "
                                 : target.starts_with("torch:") ? ""
                                                                : "PYTHONPATH=$STRIDEFUZZ_TEST_PACKAGES ";
    expect_verdicts(other != nullptr ? replay + " --python " + shell_word(other) : packages + replay,
                    expected);
  }

  using Expectations = std::map<std::string, std::string>;  // By path.

  /// Its release of PyTorch, and the instruction set that this uses.
  std::string setup_of(const std::string& python) const {
    const Outcome outcome = run(shell_word(python) +
                                " -c 'import torch; print(torch.__version__.split(\"+\")[0], "
                                "torch.backends.cpu.get_cpu_capability())'");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return std::string(first_line(outcome.out));
  }

  static Expectations expectations(const std::string& target, const std::string& setup) {
    const Path corpus = std::filesystem::absolute("corpus");
    const std::string own = "/compilers/" + target + "/";
    const bool has_its_own = exists(Path("corpus" + own));
    Expectations expected;
    for (const Path& file : std::filesystem::recursive_directory_iterator(corpus)) {
      const bool is_for_it =
          has_its_own ? contains(file.native(), own) : !contains(file.native(), "/corpus/compilers/");
      const bool is_taken = file.extension() == ".case" ||
                            (file.extension() == ".py" && (has_its_own || target.starts_with("torch:")));
      if (!is_taken || !is_for_it) continue;
      expected[file] = expectation_of(file, target);
      EXPECT_NE(expected[file], "") << file << " does not say what it expects of " << target;
    }
    for (const Difference& difference : differences_of_releases()) {
      if (std::ranges::count(split(setup, " "), difference.release) > 0 && difference.target == target)
        expected[corpus / difference.file] = difference.expectation;
    }
    return expected;
  }

  void expect_verdicts(std::string command, const Expectations& expected) const {
    for (const auto& [file, expectation] : expected) command += " " + shell_word(file);
    const Json result = run(command).json();
    const Json& files = result["files"];
    EXPECT_EQ(files.size(), expected.size()) << result["errors"];
    for (const Json& file : files)
      EXPECT_THAT(split(expected.at(file["path"]), "|"), testing::Contains(outcome_of(file))) << file.dump(2);
  }
};

TEST_F(Corpus, EachCaseGetsItsVerdictOnTheEngine) {
  check("engine");
  check("engine:host");
}

TEST_F(Corpus, EachCaseGetsItsVerdictOnFunctionalize) { check("functionalize"); }

TEST_F(Corpus, EachCaseGetsItsVerdictOnAotEager) { check_in_python("torch:aot_eager"); }

TEST_F(Corpus, TheBugsOfOtherCompilersGetTheirVerdicts) {
  check_in_python("export");
  if (std::getenv("STRIDEFUZZ_WHOLE_CORPUS") != nullptr) check_in_python("onnx");
}

TEST_F(Corpus, TheBugsOfExecuTorchGetTheirVerdicts) {
  const char* python = std::getenv("STRIDEFUZZ_EXECUTORCH_PYTHON");
  if (python == nullptr)
    GTEST_SKIP() << "ExecuTorch pins its own PyTorch, so STRIDEFUZZ_EXECUTORCH_PYTHON must name one";
  expect_verdicts("stridefuzz replay --json --target executorch --python " + shell_word(python),
                  expectations("executorch", setup_of(python)));
}

TEST_F(Corpus, TheBugsOfTheGpuPathGetTheirVerdicts) {
  if (std::getenv("STRIDEFUZZ_TEST_TRITON") == nullptr) GTEST_SKIP() << "scripts/test installs Triton";
  check_in_python("triton");
}

TEST_F(Corpus, EachDifferenceOfAReleaseDiffersFromItsCase) {
  const std::vector<Difference> differences = differences_of_releases();
  ASSERT_FALSE(differences.empty());
  for (const Difference& difference : differences) {
    EXPECT_THAT(expectation_of("corpus/" + difference.file, difference.target),
                testing::Not(testing::AnyOf("", difference.expectation)))
        << difference.file;
  }
}

TEST_F(Corpus, TheListOfBugsIsCurrent) {
  EXPECT_THAT(read_file("docs/bugs.md"), testing::EndsWith(run("stridefuzz bugs").out));
}

TEST_F(Corpus, ASampleGetsItsVerdictOnInductor) {
  const std::uint64_t turns = std::getenv("STRIDEFUZZ_WHOLE_CORPUS") != nullptr ? 1 : 8;
  check_in_python("torch:inductor", 0, turns);
}

}  // namespace
}  // namespace stridefuzz::cli
