// Data is never code, and nothing of the user's is lost.

#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

constexpr const char* kVector = ";call:;x = tensor(float32, [5]);return x";
constexpr const char* kAotEager = " --target torch:aot_eager";
constexpr const char* kLeavesAMarker = "open('MARKER', 'w').close()\n";

class Safety : public Shell {
 protected:
  void SetUp() override {
    expect(0, "cp $ROOT/fuzzers/cli/testdata/safety/* .");
    write_case("neg.case", std::string("fn(a):;b = neg(a);return b") + kVector);
    write_case("unfold.case", std::string("fn(a):;v = unfold(a, 0, 2, 2);sub_.Tensor(v, 3)") + kVector);
  }

  void expect_no_marker() const { EXPECT_EQ(run("find . -name 'MARKER*'").out, ""); }

  /// A queue that holds one failure, from a hunt on `target`.
  void write_queue(const Json& target) const {
    write("foreign/pending/h/hunt.json",
          dump({{"version", 1}, {"target", target}, {"known", {"foreign"}}, {"working_folder", "foreign"}}));
    write("foreign/pending/h/values-0.json", dump({{"version", 1},
                                                   {"original", read("unfold.case")},
                                                   {"smallest", read("unfold.case")},
                                                   {"traits", Json::array()},
                                                   {"fails_earlier", false},
                                                   {"kind", "values"},
                                                   {"check", "values"},
                                                   {"message", ""},
                                                   {"gist", ""},
                                                   {"log", ""}}));
  }
};

TEST_F(Safety, AStringInACaseNeverRunsInGeneratedCode) {
  write_case("equation.case", std::string("fn(a):;b = einsum(\"i\", [a]);return b") + kVector);
  write_case(
      "quotes.case",
      std::string("fn(a):;b = _test_string_default(a, \"\\\"'\\\\\", \"\\\"'\\\\\");return b") + kVector);
  EXPECT_EQ(outcomes("message_is_code.case equation.case quotes.case --target torch:inductor"),
            "agreed agreed refused");
  expect_no_marker();
}

TEST_F(Safety, TheCodeThatAQueueNamesRunsOnlyIfTheCommandLineNamesItToo) {
  write("foreign/notes.py", std::string(kLeavesAMarker) + "def backend(graph, inputs):\n    return graph\n");
  write("foreign/python", "#!/bin/sh\ntouch MARKER\n");
  expect(0, "chmod +x foreign/python");
  const std::vector<std::pair<Json, std::string>> hunts{
      {{{"name", "engine"}, {"libraries", {"./notes.py"}}}, "add --library foreign/notes.py"},
      {{{"name", "engine"}, {"pass", "notes.so"}}, "add --pass foreign/notes.so"},
      {{{"name", "torch:aot_eager"}, {"pass", "notes:backend"}}, "add --pass notes:backend"},
      {{{"name", "torch:aot_eager"}, {"python", "./python"}}, "add --python foreign/python"},
      {{{"name", "torch:aot_eager"}, {"baseline_python", "./python"}},
       "add --baseline-python foreign/python"},
      {{{"name", "torch:inductor"}, {"compile_options", {"cpp.cxx=./python"}}},
       "add --option cpp.cxx=./python"},
      {{{"name", "python:notes.py:backend"}}, "add --target python:foreign/notes.py:backend"},
      {{{"name", "torch:notes.py:backend"}}, "add --target torch:foreign/notes.py:backend"}};
  for (const auto& [target, advice] : hunts) {
    write_queue(target);
    const Outcome outcome = run("stridefuzz triage foreign");
    EXPECT_EQ(outcome.status, 2) << target;
    EXPECT_THAT(replace_all(outcome.err, std::string(first_line(run("pwd -P").out)) + "/", ""),
                HasSubstr(advice));
  }
  expect_no_marker();
  expect(0, "stridefuzz triage foreign --target torch:foreign/notes.py:backend && test -e MARKER",
         "1 agreed");
}

TEST_F(Safety, PythonBesideDataRunsOnlyIfTheCommandLineNamesIt) {
  write("known/notes.py", kLeavesAMarker);
  write("corpus/notes.py", kLeavesAMarker);
  write("corpus/neg.case", read("neg.case"));
  expect(0, "stridefuzz fuzz --runs 1 --seed 1 --known known --corpus corpus");
  expect(0, "stridefuzz nightly --state s --target engine --runs 1 --seed 1 --known known");
  for (const std::string command : {"replay corpus", "triage corpus", "fuzz --runs 1 --seeds corpus"})
    expect(2, "stridefuzz " + command, "corpus/notes.py is Python among cases");
  for (const char* module : {"json.py", "ctypes.py", "triton.py"}) write(module, kLeavesAMarker);
  expect(0, std::string("stridefuzz replay neg.case") + kAotEager);
  expect_no_marker();
  expect(2, "rm json.py ctypes.py triton.py; stridefuzz replay corpus corpus/notes.py", "must define");
  expect(0, "test -e MARKER");
}

TEST_F(Safety, NothingIsWrittenThroughALinkThatLeavesTheFolder) {
  write("outside/folder/notes.txt", "mine");
  write("outside/file", "mine");
  const std::string night = "stridefuzz nightly --state s --target engine --runs 5 --seed 1";
  const std::string hunt = "stridefuzz triage unfold.case --target functionalize --out s";
  for (const auto& [link, target, command] :
       {std::tuple<std::string, std::string, std::string>{"report/summary.md", "file", night},
        {"corpus/engine", "folder", night},
        {"state.sqlite", "missing", night},
        {"lock", "missing", night},
        {"findings", "folder", hunt},
        {"pending", "folder", hunt},
        {"marks", "folder", "stridefuzz mark values-0 --state s --wont-fix no"},
        {"any.case", "file", "stridefuzz fuzz --runs 5 --seed 1 --corpus s"}}) {
    expect(0, fmt::format("rm -rf s; mkdir -p $(dirname s/{0}); ln -s $PWD/outside/{1} s/{0}", link, target));
    expect(2, command, link + " is a link");
  }
  EXPECT_EQ(run("cd outside; grep -r . | sort").out, "file:mine\nfolder/notes.txt:mine\n");
  expect(0, "rm -r s; mkdir -p real/mine; ln -s real s; ln -s mine s/corpus; " + night);
}

TEST_F(Safety, NoCommandOverwritesItsInput) {
  const std::string before = run("cat hook.py unfold.case unruly.py").out;
  expect(0, std::string("stridefuzz reduce hook.py -o hook") + kAotEager, "to hook-2.py");
  expect(0, "ln -s unfold.case link");
  for (const std::string command :
       {"reduce unfold.case --target functionalize -o ./unfold.case",
        "export unfold.case --to python -o link", "import hook.py -o hook.py",
        "compile unfold.case --emit cuda -o unfold.case",
        "export unfold.case --to python --target torch:unruly.py:chatty -o unruly.py"})
    expect(2, "stridefuzz " + command, "would overwrite");
  EXPECT_EQ(run("cat hook.py unfold.case unruly.py").out, before);
}

TEST_F(Safety, OnlyOurOwnReportsAreReplaced) {
  write("out/summary.md", "mine");
  write("s/report/summary.md", "mine");
  expect(2, "stridefuzz gate --out out");
  expect(2, "stridefuzz gate --pass fuse --runs 20 --out out", "summary.md is no gate's report");
  expect(2, "stridefuzz nightly --state s --target engine --runs 5 --seed 1", "summary.md is no night's");
  EXPECT_EQ(read("out/summary.md") + read("s/report/summary.md"), "minemine");
}

TEST_F(Safety, EditsToAFindingSurviveAnotherRun) {
  const std::string hunt = "stridefuzz fuzz --target functionalize --runs 1 --seeds unfold.case --out out";
  expect(1, hunt);
  expect(0, "cd out/findings/*; echo edited >>report.md; echo added >notes.txt");
  expect(1, hunt);
  EXPECT_EQ(run("tail -qn 1 out/findings/*/{report.md,notes.txt}").out, "edited\nadded\n");
  expect(0, "echo '# edited' >>out/findings/*/reduced.case");
  expect(1, hunt, "-2/reduced.case");
  EXPECT_EQ(run("grep -rl '# edited' out | wc -l").out, "1\n");
}

TEST_F(Safety, ANightKeepsTheTeamsOwnCasesAndComments) {
  const std::string night = "stridefuzz nightly --state s --target engine --runs 300 --seed 1";
  write("s/corpus/engine/ours.case", read("neg.case"));
  write("s/corpus/engine/ours-again.case", read("neg.case"));
  expect(0, night + " && test -e s/corpus/engine/ours.case -a -e s/corpus/engine/ours-again.case");
  expect(1, "stridefuzz triage unfold.case --target functionalize --out s");
  expect(0, "stridefuzz mark s/findings/* --state s --wont-fix later; sed -i '1a # Ask upstream.' s/marks/*");
  expect(0, "stridefuzz mark s/findings/* --state s --wont-fix never");
  EXPECT_EQ(run("grep -h 'upstream\\|Mark' s/marks/*").out, "# Ask upstream.\n# Mark: wont-fix never\n");
}

TEST_F(Safety, AWorkersOutputTakesNoMemory) {
  expect(0, "stridefuzz replay neg.case --target torch:unruly.py:chatty --memory 300");
  EXPECT_LT(std::stoi(read("megabytes_held")), 10);
}

TEST_F(Safety, NoProcessOutlivesARun) {
  const std::string replay = "stridefuzz replay neg.case --target torch:unruly.py:starts_a_daemon";
  expect(0, replay);
  expect(1, "kill -0 $(cat daemon)");
  expect(0, "rm daemon; LINGER=100 " + replay +
                " & until test -e daemon; do sleep 0.1; done; kill -KILL $!; "
                "timeout 60 sh -c 'while kill -0 $(cat daemon); do sleep 0.1; done'");
}

TEST_F(Safety, AMessageThatIsNotUtf8IsAnError) {
  expect(1, "stridefuzz replay neg.case --target torch:unruly.py:raises_a_latin1_name --timeout 20",
         "the target raises: RuntimeError: cannot open caf");
}

TEST_F(Safety, ALogFromCiLoadsAndUtf16IsNamed) {
  expect(0,
         "sed 's/^/2026-01-02T03:04:05.1234567Z /' $ROOT/fuzzers/cli/testdata/programs/pasted_graph.txt "
         ">web.py; "
         "sed 's/^/test\\tRun it\\t/' web.py >gh.py; iconv -t UTF-16 hook.py >wide.py");
  EXPECT_EQ(outcomes(std::string("web.py gh.py") + kAotEager), "agreed agreed");
  expect(2, std::string("stridefuzz replay wide.py") + kAotEager, "UTF-16");
}

TEST_F(Safety, WhatACaseCannotHoldIsReducedAsPython) {
  expect(0, std::string("stridefuzz reduce sparse_argument.py -o small") + kAotEager,
         "as Python, to small.py");
}

}  // namespace
}  // namespace stridefuzz::cli
