#pragma once

#include "corpus/format/testing.h"
#include "support/files.h"
#include "support/json.h"
#include "support/process.h"

namespace stridefuzz::cli {

struct Outcome {
  int status;
  std::string out;
  std::string err;

  Json json() const { return Json::parse(out); }
};

/// Runs commands as a user would, in an empty folder. $ROOT is the checkout, $LIBRARIES has what
/// testdata/ builds, and `python` is the build's.
class Shell : public testing::Test {
 protected:
  Outcome run(const std::string& command) const {
    const std::string script =
        fmt::format("cd {} && {{ {}\n}} >.out 2>.err", shell_word(folder_.path().string()), command);
    const std::string path = fmt::format("PATH={}:{}", STRIDEFUZZ_TOOLS, std::getenv("PATH"));
    const int status =
        Child::program({"bash", "-c", script}, {path, "LIBRARIES=" STRIDEFUZZ_LIBRARIES,
                                                "ROOT=" + std::filesystem::current_path().string()})
            ->finish(900);
    return {status, read(".out"), read(".err")};
  }

  void expect(int status, const std::string& command, const std::string& said = "") const {
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, status) << command << "\n" << outcome.out << outcome.err;
    EXPECT_THAT(outcome.out + outcome.err, HasSubstr(said)) << command;
  }

  /// For each file that `replay ARGUMENTS` checks, its status or the kind of its failure.
  std::string outcomes(const std::string& arguments, const std::string& before = "") const {
    const Outcome outcome = run(before + "stridefuzz replay --json " + arguments);
    if (outcome.out.empty()) return outcome.err;
    const Json result = outcome.json();
    std::string words;
    for (const Json& file : result["files"]) words += (words.empty() ? "" : " ") + outcome_of(file);
    return words;
  }

  static std::string outcome_of(const Json& file) {
    return file["status"] == "failed" ? file["mismatches"][0]["kind"] : file["status"];
  }

  void write(const std::string& name, std::string_view text) const {
    write_file(folder_.path() / name, text);
  }
  void write_case(const std::string& name, std::string_view text) const {
    write(name, print_case(brief_case(text)));
  }
  std::string read(const std::string& name) const { return read_file(folder_.path() / name); }

 private:
  TemporaryFolder folder_;
};

}  // namespace stridefuzz::cli
