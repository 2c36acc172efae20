#include <random>
#include <set>
#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

constexpr const char* kBadPass =
    " stridefuzz nightly --state s --pass $LIBRARIES/bad_pass.so --allow-op neg,t,add --seed 1 --runs 60 "
    "--json";
constexpr const char* kFunctionalize = "stridefuzz nightly --state s --target functionalize --json";

class Nightly : public Shell {
 protected:
  Json night(int status, const std::string& command) const {
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, status) << command << "\n" << outcome.err;
    return outcome.json();
  }

  /// The case files of a night's findings, or of those with one status.
  static std::set<std::string> cases_of(const Json& result, std::string_view status = "") {
    std::set<std::string> cases;
    for (const Json& finding : result["findings"]) {
      if (status.empty() || finding["status"] == status) cases.insert(finding.value("case", ""));
    }
    return cases;
  }

  /// Every finding that `log` announces is in the next night, and fails.
  void expect_all_announced(const std::string& log) const {
    const std::set<std::string> kept = cases_of(run(std::string(kFunctionalize) + " --runs 1").json());
    const std::string text = read(log);
    const std::vector<std::string_view> parts = split(text, ": found ");
    EXPECT_GT(parts.size(), 1) << text;
    for (const std::string_view part : std::span(parts).subspan(1)) {
      if (!contains(part, "\n")) continue;
      EXPECT_TRUE(kept.contains(std::string(split(part, ": ").front()))) << part;
    }
    const Json replayed =
        run("stridefuzz replay s/findings/*/reduced.case --target functionalize --json").json();
    EXPECT_EQ(replayed["failed"], kept.size());
  }

  /// Waits for the processes that have $MARK in their environment to end.
  void expect_no_survivor() const {
    expect(0,
           "for _ in $(seq 50); do grep -ls \"MARK=$PWD\" /proc/[0-9]*/environ | grep -q . || exit 0; sleep "
           "0.1; done; exit 1");
  }

  bool has(const std::string& probe) const { return run(probe).status == 0; }
};

TEST_F(Nightly, AFaultIsNewThenStillFailingThenFixedThenReturned) {
  const std::set<std::string> found = cases_of(night(1, std::string("FAULT=values") + kBadPass), "new");
  ASSERT_FALSE(found.empty());
  // The fault shows in several ways, and a night that fuzzed on might find one more. These only replay.
  const std::string later = replace_all(kBadPass, "neg,t,add", "abs");
  EXPECT_EQ(cases_of(night(0, "rm -r s/corpus; FAULT=values" + later), "still-failing"), found);
  EXPECT_EQ(cases_of(night(0, "FAULT=none" + later), "fixed"), found);
  const Json last = night(1, "FAULT=values" + later);
  EXPECT_EQ(cases_of(last, "returned"), found);
  for (const Json& finding : last["findings"]) EXPECT_EQ(finding["history"].size(), 4);
  EXPECT_EQ(Json::parse(read("s/report/report.json")), last);
  EXPECT_THAT(read("s/report/summary.md"), HasSubstr("**returned**"));
  expect(
      0,
      R"(python -c 'import sqlite3; print(*sqlite3.connect("s/state.sqlite").execute("SELECT seed, release, device FROM runs JOIN environments ON run = id"))')",
      "('1', 'LibTorch 2");

  const std::string replay = " stridefuzz replay --bisect --pass $LIBRARIES/bad_pass.so " + *found.begin();
  expect(1, "FAULT=values" + replay);
  expect(0, "FAULT=none" + replay);
  expect(125, "FAULT=crash" + replay);
  expect(125, "stridefuzz replay --bisect --pass gone.so " + *found.begin());
  expect(128, "stridefuzz replay --bisect missing.case");
}

TEST_F(Nightly, ATargetThatCrashesHangsOrEatsMemoryIsAFinding) {
  for (const auto& [fault, said] :
       {std::pair{"crash", "SIGSEGV"}, {"timeout", "no answer"}, {"memory", "--memory"}}) {
    const char* limit = fault[0] == 't' ? " --timeout 0.2" : " --memory 250";
    const Json result = night(1, fmt::format("rm -rf s; FAULT={}{}{}", fault, kBadPass, limit));
    EXPECT_THAT(result["findings"][0].value("message", ""), HasSubstr(said));
  }
}

TEST_F(Nightly, FiftyKillsLoseNothingAndLeaveNoWorker) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int kill = 0; kill < 50; ++kill) {
    const std::string delay = std::to_string(std::uniform_real_distribution(0.05, 1.2)(random));
    // A new state each tenth time, so that there is still something to find.
    if (kill > 0 && kill % 10 == 0) {
      expect_all_announced("log");
      run("rm -r s log");
    }
    run(
        fmt::format("MARK=$PWD {} --time 600 --seed {} --jobs 2 2>>log & until grep -q ': found ' log; do "
                    "sleep 0.05; done; "
                    "sleep {}; kill -KILL $!; wait",
                    kFunctionalize, kill, delay));
    EXPECT_THAT(read("log"), testing::Not(HasSubstr("stridefuzz: ")));
  }
  expect_no_survivor();
  expect_all_announced("log");
}

TEST_F(Nightly, NewsOutlastsARunThatNeverReportedIt) {
  const std::string command = std::string("FAULT=values") + kBadPass;
  run(replace_all(command, "--runs 60", "--time 600") +
      " 2>log & until grep -q found log; do sleep 0.05; done; kill -KILL $!; wait");
  const Json next = night(1, replace_all(command, "--runs 60", "--runs 1"));
  EXPECT_EQ(cases_of(next, "new"), cases_of(next));
}

TEST_F(Nightly, AFindingCopiedInForAnotherTargetIsNewOnlyOnce) {
  expect(1,
         "stridefuzz triage $ROOT/corpus/regressions/a-conjugated-out-grows-contiguously.case --target "
         "functionalize --out s");
  const std::string command = "stridefuzz nightly --state s --target engine --runs 5 --seed 1 --json";
  const Json first = night(1, command);
  EXPECT_EQ(first["findings"][0]["checked"], false);
  EXPECT_EQ(cases_of(night(0, command), "still-failing"), cases_of(first, "new"));
}

TEST_F(Nightly, AnotherWayToMeetABuiltinBugIsNoNews) {
  const std::string bugs = " --target torch:aot_eager $ROOT/corpus/pytorch/found/";
  expect(1, "stridefuzz triage --out s" + bugs + "set-to-nothing.case");
  // As if it had been found before the bug was listed.
  expect(0, R"(sed -i -E 's/"title": ?"[^"]*"/"title": "an early title"/' s/findings/*/finding.json)");
  const std::string command =
      "stridefuzz nightly --state s --target torch:aot_eager --allow-op abs --runs 1 --seed 1 --json";
  const Json first = night(0, command)["findings"][0];
  EXPECT_EQ(first["status"], "known");
  EXPECT_THAT(read("s/report/index.html"), HasSubstr("def fn("));
  EXPECT_THAT(read("s/report/index.html"), HasSubstr(first.value("builtin", "?")));
  // This one has wrong sizes, where the first raises.
  const std::string variant = read_file("corpus/pytorch/found/variants/set-to-nothing-4.case");
  write("s/pending/torch-aot_eager/shape-0.json", dump({{"version", 1},
                                                        {"original", variant},
                                                        {"smallest", variant},
                                                        {"traits", Json::array()},
                                                        {"fails_earlier", false},
                                                        {"kind", "shape"},
                                                        {"check", "sizes"},
                                                        {"message", ""},
                                                        {"gist", ""},
                                                        {"log", ""}}));
  EXPECT_EQ(cases_of(night(0, command), "known").size(), 2);
}

TEST_F(Nightly, WhatAPythonWorkerStartedDiesWithTheNight) {
  write("b.py",
        "import subprocess\nsubprocess.Popen(['sh', '-c', 'touch started; sleep 300'])\ndef backend(graph, "
        "_):\n    return graph\n");
  run("MARK=$PWD stridefuzz nightly --state s --target torch:b.py:backend & until [ -e started ]; do sleep "
      "0.1; done; kill -KILL $!; wait");
  expect_no_survivor();
}

TEST_F(Nightly, CtrlCWritesTheReportAndASecondRunIsRefused) {
  const Json result = night(
      1, fmt::format(
             "set -m; {0} --time 600 2>log & until grep found log | grep -qv built-in; do sleep 0.05; done; "
             "{0} 2>second; echo $? >>second; kill -INT $!; wait $!",
             kFunctionalize));
  EXPECT_EQ(read("second"), "stridefuzz: another run is using s\n2\n");
  EXPECT_EQ(result["run"]["interrupted"], true);
  EXPECT_THAT(read("s/report/index.html"), HasSubstr("It was interrupted"));
  expect_all_announced("log");
}

TEST_F(Nightly, AFullDiskEndsTheRunAndLosesNothing) {
  if (!has("unshare --map-root-user --mount true"))
    GTEST_SKIP() << "it needs user namespaces, to mount a small disk";
  // It ends with 1 if the disk still had room to report what is new.
  for (const int kilobytes : {20, 150, 400, 900}) {
    expect(0,
           fmt::format("rm -rf s; mkdir -p disk; unshare --map-root-user --mount bash -c 'mount -t tmpfs "
                       "-o size={}k tmpfs disk; "
                       "stridefuzz nightly --state disk/s --target functionalize --runs 6000 --seed 1 2>log; "
                       "[[ $? = [13] ]] && cp -r disk/s s && sed -i s,/disk/s/,/s/, log'",
                       kilobytes));
    EXPECT_THAT(read("log"), testing::AnyOf(HasSubstr("No space left"), HasSubstr("disk is full"),
                                            HasSubstr("cannot write")));
    if (contains(read("log"), ": found ")) expect_all_announced("log");
  }
  EXPECT_THAT(read("log"), HasSubstr(": found "));
}

TEST_F(Nightly, TheCorpusIsPrunedAndABrokenFileIsSetAside) {
  expect(0, "stridefuzz generate --count 20 --seed 1 --out s/corpus/engine");
  expect(0,
         "cd s/corpus/engine; for i in $(seq 200); do (cat 1-000000.case; echo \"# $i\") >$(printf %016d "
         "$i).case; done; "
         "head -c 30 1-000001.case >cut.case");
  const Json result = night(0, "stridefuzz nightly --state s --target engine --runs 400 --seed 1 --json");
  EXPECT_THAT(result["warnings"].dump(), HasSubstr("cut.case"));
  EXPECT_EQ(read("s/unreadable/cut.case").size(), 30);
  EXPECT_GT(result["targets"][0]["corpus"], 15);
  EXPECT_GT(result["targets"][0]["progress"].back()["coverage"], 0);
  if (contains(run("stridefuzz --version").out, "without libFuzzer"))
    GTEST_SKIP() << "pruning needs libFuzzer";
  EXPECT_LE(std::stoi(run("ls s/corpus/engine | grep -c ^000000").out), 1);
}

TEST_F(Nightly, ADamagedOrLaterDatabaseIsRefusedAndTheFindingsDoWithoutIt) {
  const std::set<std::string> found = cases_of(night(1, std::string("FAULT=values") + kBadPass));
  expect(
      2,
      std::string(
          R"(python -c 'import sqlite3; sqlite3.connect("s/state.sqlite").execute("PRAGMA user_version = 3")';)") +
          kBadPass,
      "later stridefuzz");
  expect(2, std::string("yes | head -c 9000 >s/state.sqlite;") + kBadPass, "Move it away");
  EXPECT_EQ(cases_of(night(1, "rm -r s/state.sqlite s/corpus; FAULT=values" +
                                  replace_all(kBadPass, "neg,t,add", "abs"))),
            found);
}

TEST_F(Nightly, FindingsAreReplayedInEachRelease) {
  write("b.py",
        "import os\ndef backend(graph, _):\n    return graph if os.environ.get('OLD') else lambda *args: [x "
        "* 2 for x in graph(*args)]\n");
  write("old/sitecustomize.py", "import platform\nplatform.python_version = lambda: 'old'\n");
  write("old/python", "#!/bin/sh\nOLD=1 PYTHONPATH=$(dirname \"$0\") exec python \"$@\"\n");
  write_case("s/findings/mine/reduced.case",
             "fn(a):;b = neg(a);return b;call:;x = tensor(float32, [2]);return x");
  write(
      "s/findings/mine/finding.json",
      R"({"version": 1, "target": "torch:b.py:backend", "kind": "values", "title": "", "message": "", "stage": ""})");
  const Json result =
      night(1,
            "chmod +x old/python; stridefuzz nightly --state s --target torch:b.py:backend --python python "
            "--python old/python --runs 3 --seed 1 --gradients 0 --allow-op neg --json");
  const Json mine =
      *std::ranges::find(result["findings"], Json("mine"), [](const Json& finding) { return finding["id"]; });
  ASSERT_EQ(mine["releases"].size(), 2);
  for (const auto& [release, verdict] : mine["releases"].items())
    EXPECT_EQ(verdict, release.ends_with("old") ? "agreed" : "failed");
}

TEST_F(Nightly, ThePageDrawsWhatDiffersAndKeepsTextAsText) {
  const std::string evil =
      "</pre></svg><script>document.title='pwned'</script><img src=http://localhost:9/x>";
  const std::string command = "FAULT=values" + replace_all(kBadPass, "--state s", "--state '<b>\"s'");
  const Path folder = Path(night(1, command)["findings"][0].value("case", "")).parent_path();
  Json description = Json::parse(read_file(folder / "finding.json"));
  for (const char* key : {"title", "message", "stage"}) description[key] = evil;
  write_file(folder / "finding.json", dump(description));
  write_file(folder / "reduced.case", read_file(folder / "reduced.case") + "# " + evil + "\n");
  write_file(folder / "picture.json", replace_all(read_file(folder / "picture.json"), "storage of", evil));
  night(0, "rm -r ./*s/corpus; " + replace_all(command, "neg,t,add", "abs"));
  EXPECT_THAT(read("<b>\"s/report/summary.md"), testing::Not(HasSubstr("<script>")));

  if (!has("command -v chromium && unshare --map-root-user --net true"))
    GTEST_SKIP() << "the rest needs chromium, and user namespaces";
  const std::string page = run("cp ./*s/report/index.html . && unshare --map-root-user --net chromium "
                               "--headless --no-sandbox --disable-gpu "
                               "--user-data-dir=profile --dump-dom \"file://$PWD/index.html\"")
                               .out;
  for (const char* part : {"<title>stridefuzz: nothing new", "<rect class=\"differs\"",
                           "<path class=\"line\"", "&lt;script&gt;", "never tried"})
    EXPECT_THAT(page, HasSubstr(part));
  for (const char* part : {"<script", "<img", "<b>\"s"}) EXPECT_THAT(page, testing::Not(HasSubstr(part)));
}

TEST_F(Nightly, ANightOnRayOutlivesANodeAndItsFindingsReplayHere) {
  const std::string apart = "unshare --map-root-user --net --pid --fork --mount-proc --kill-child ";
  if (!has(apart + "ip link set lo up")) GTEST_SKIP() << "it needs user namespaces, and ip from iproute2";
  expect(0, "python $ROOT/scripts/ray_driver.py --version");
  expect(1, apart + "$ROOT/fuzzers/cli/testdata/cluster.sh");
  const Json result = Json::parse(read("night.json"));
  EXPECT_GE(result["targets"][0]["lost_shards"], 1) << read("night.log");
  EXPECT_THAT(std::string(split(read("night.log"), "is lost").at(1)), HasSubstr("cases so far"));
  EXPECT_GT(result["targets"][0]["corpus"], 0);
  ASSERT_GT(result["findings"].size(), 0);
  EXPECT_EQ(
      run("stridefuzz replay state/findings/*/reduced.case --target functionalize --json").json()["failed"],
      result["findings"].size());
}

}  // namespace

}  // namespace stridefuzz::cli
