// Holds this build to what release f8a1707 did and stored. testdata/release/record.sh made the fixtures with
// it.

#include <regex>

#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

const Path& fixtures() {
  static const Path folder = "fuzzers/cli/testdata/release";
  return folder;
}

std::vector<std::string> lines_of(const Path& file) {
  std::vector<std::string> lines;
  const std::string text = read_file(file);
  for (const std::string_view line : split(text, "\n")) {
    if (!line.empty() && line[0] != '#') lines.emplace_back(line);
  }
  return lines;
}

/// Each key of `released` is there, with its type. Keys that are data, such as operators' names, may differ.
void expect_keys_of(const Json& released, const Json& now, const std::string& place) {
  static const std::regex counts(
      R"(.*/(operators|features|notes|refusals|invalid_reasons|reached|refused|releases))");
  if (released.is_null()) return;
  ASSERT_STREQ(now.type_name(), released.type_name()) << place;
  if (released.is_array() && !released.empty()) {
    ASSERT_FALSE(now.empty()) << place;
    expect_keys_of(released[0], now[0], place + "/0");
  }
  if (!released.is_object() || (std::regex_match(place, counts) && !released.contains("never_tried"))) return;
  for (const auto& [key, value] : released.items()) {
    ASSERT_TRUE(now.contains(key)) << place << "/" << key;
    expect_keys_of(value, now[key], fmt::format("{}/{}", place, key));
  }
}

class Release : public Shell {
 protected:
  void SetUp() override {
    expect(0, fmt::format("cp -r $ROOT/{}/* . && tar -xzf installed.tar.gz", fixtures().string()));
  }
};

class ReleasedCommand : public Release, public testing::WithParamInterface<std::string> {};

TEST_P(ReleasedCommand, KeepsItsExitStatusAndItsKeys) {
  const std::vector<std::string_view> words = split(GetParam(), " ");
  const std::string command = GetParam().substr(words[0].size() + words[1].size() + 2);
  const Outcome outcome = run(command);
  ASSERT_EQ(std::to_string(outcome.status), words[1]) << command << "\n" << outcome.err;
  if (contains(command, "--json"))
    expect_keys_of(Json::parse(read(fmt::format("json/{}.json", words[0]))), outcome.json(), "");
}

INSTANTIATE_TEST_SUITE_P(Each, ReleasedCommand, testing::ValuesIn(lines_of(fixtures() / "commands.txt")),
                         [](const auto& line) { return replace_all(split(line.param, " ")[0], "-", "_"); });

TEST_F(Release, EachFlagIsStillThere) {
  std::map<std::string, std::string> helps;
  for (const std::string& line : lines_of(fixtures() / "flags.txt")) {
    const std::string command(split(line, " ")[0]);
    if (!helps.contains(command)) helps[command] = run("stridefuzz " + command + " --help").out;
    EXPECT_THAT(helps[command], testing::ContainsRegex(fmt::format("[ ,]{}[ ,{{\n]", split(line, " ")[1])))
        << line;
  }
  EXPECT_EQ(helps.size(), 12);
}

TEST_F(Release, ItsCasesAllAgree) { expect(0, "stridefuzz replay cases", "15 cases: 15 agreed"); }

TEST_F(Release, AFindingHasTheSameNameFilesAndKeys) {
  for (const std::string target : {"functionalize", "torch:aot_eager"}) {
    const std::string released = "findings/" + std::string(split(target, ":").back());
    const Json description = Json::parse(read(released + "/finding.json"));
    const std::string made = "out/findings/" + description.value("id", "");
    expect(1, fmt::format("stridefuzz fuzz --target {} --runs 1 --seeds {}/original.case --out out", target,
                          released));
    expect(0, fmt::format("for file in $(ls {}); do test -s {}/$file || exit; done", released, made));
    for (const char* file : {"/finding.json", "/picture.json"})
      expect_keys_of(Json::parse(read(released + file)), Json::parse(read(made + file)), file);
    EXPECT_EQ(Json::parse(read(made + "/finding.json"))["flags"], description["flags"]);
  }
}

TEST_F(Release, AStateWithTwoNightsGoesOnToAThird) {
  const Json before = Json::parse(read("state/report/report.json"));
  const Outcome outcome =
      run("stridefuzz nightly --state state --target functionalize --allow-op unfold,add_ --runs 1 --seed 1 "
          "--json");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json after = outcome.json();
  expect_keys_of(before, after, "");
  EXPECT_EQ(after["run"]["id"], 3);
  EXPECT_EQ(after["warnings"], Json::array());
  ASSERT_EQ(after["findings"].size(), before["findings"].size());
  for (const Json& old : before["findings"]) {
    const Json now =
        *std::ranges::find(after["findings"], old["id"], [](const Json& finding) { return finding["id"]; });
    EXPECT_EQ(now["status"], "still-failing");
    EXPECT_EQ(now["first_seen"], old["first_seen"]);
    EXPECT_GT(now["total_count"], old["total_count"]);
  }
}

TEST_F(Release, ItsPluginWorksWhetherItIsBuiltAgainstItsHeadersOrOurs) {
  expect(0, "cmake --install $LIBRARIES/.. --prefix $PWD/usr");
  expect(0, "for file in $(find include lib -type f); do test -e usr/$file || { echo $file; exit 1; }; done");
  for (const char* prefix : {".", "usr"}) {
    expect(0, fmt::format("rm -rf build; cmake -S share/stridefuzz/examples/engine-pass -B build -G Ninja "
                          "-DCMAKE_CXX_COMPILER=" STRIDEFUZZ_CXX
                          " -Dstridefuzz_DIR=$PWD/{}/lib/cmake/stridefuzz && cmake --build build",
                          prefix));
    expect(0, "stridefuzz gate --pass build/my_pass.so --runs 600 --seed 1", "PASSED");
  }
}

}  // namespace
}  // namespace stridefuzz::cli
