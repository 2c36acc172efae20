// `hunts BASELINE PROGRAM [engine|causes|inductor]...` runs the same hunts with two builds of stridefuzz,
// side by side on one core each, and from cold caches. It only uses their command lines, so the baseline may
// be any release.

#include <unistd.h>

#include <algorithm>
#include <array>

#include "fuzzers/measure/table.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/json.h"
#include "support/process.h"
#include "support/text.h"

namespace stridefuzz::fuzzers::bench {
namespace {

struct Hunt {
  TemporaryFolder folder;
  std::unique_ptr<Child> process;
  double seconds = 0;
  Json result;

  double number(const char* key) const { return result.value(key, 0.0); }
};

/// The baseline's, and then ours.
using Pair = std::array<Hunt, 2>;

void run(Pair& hunts, char** programs, const std::vector<std::string>& flags) {
  const double start = now_seconds();
  for (std::size_t side = 0; side < hunts.size(); ++side) {
    const Path& folder = hunts[side].folder.path();
    std::vector<std::string> command{"sh",
                                     "-c",
                                     R"(exec "$@" >"$TMPDIR/result.json")",
                                     "sh",
                                     "taskset",
                                     "--cpu-list",
                                     std::to_string(side),
                                     programs[side],
                                     "fuzz",
                                     "--seed",
                                     "1",
                                     "--json",
                                     "--out",
                                     folder / "out"};
    command.insert(command.end(), flags.begin(), flags.end());
    hunts[side].process = Child::program(
        command, {"TMPDIR=" + folder.string(), "TORCHINDUCTOR_CACHE_DIR=" + (folder / "cache").string()});
  }
  while (std::ranges::any_of(hunts, [](const Hunt& hunt) { return hunt.seconds == 0; })) {
    for (Hunt& hunt : hunts) {
      if (hunt.seconds == 0 && !hunt.process->running()) hunt.seconds = now_seconds() - start;
    }
    usleep(100'000);
  }
  for (Hunt& hunt : hunts) {
    if (hunt.process->finish(0) > 1) throw EnvironmentError("a hunt failed: {}", hunt.process->output());
    hunt.result = Json::parse(read_file(hunt.folder.path() / "result.json"));
  }
}

/// When every case is a new cause, the time from one finding to the next is what a cause costs.
double median_seconds_between_findings(const Hunt& hunt) {
  std::vector<std::filesystem::file_time_type> written;
  for (const Json& finding : hunt.result.at("findings"))
    written.push_back(last_write_time(Path(finding.value("case", ""))));
  std::ranges::sort(written);
  std::vector<double> gaps;
  for (std::size_t i = 1; i < written.size(); ++i)
    gaps.push_back(std::chrono::duration<double>(written[i] - written[i - 1]).count());
  std::ranges::sort(gaps);
  return gaps.at(gaps.size() / 2);
}

void measure_engine(char** programs) {
  Pair hunts;
  run(hunts, programs, {"--time", "60"});
  const auto rate = [&](std::size_t side, double count) { return count / hunts[side].number("cpu_seconds"); };
  print_row("Programs on `engine`", rate(1, hunts[1].number("agreed")), rate(0, hunts[0].number("agreed")),
            "/s", "at least 3");
}

void measure_inductor(char** programs) {
  Pair hunts;
  run(hunts, programs, {"--target", "torch:inductor", "--time", "300"});
  print_row("Cases in 300 s on `torch:inductor`", hunts[1].number("cases"), hunts[0].number("cases"), "cases",
            "at least 4");
  print_row("That hunt, by the clock", hunts[1].seconds, hunts[0].seconds, "s", "at most 330 s");
}

void measure_causes(char** programs) {
  constexpr std::size_t kCausesTimed = 20;
  Pair hunts;
  run(hunts, programs, {"--target", "torch:aot_eager", "--time", "600"});
  const Json& found = hunts[0].result.at("findings");
  print_row("Cases in 600 s on `torch:aot_eager`", hunts[1].number("cases"), hunts[0].number("cases"),
            "cases", "");
  print_row(fmt::format("Causes in that hunt, with {} pending", hunts[1].number("pending")),
            static_cast<double>(hunts[1].result.at("findings").size()), static_cast<double>(found.size()),
            "causes", "at least 2, or none pending");

  // An even sample of the baseline's causes, each as it was found.
  const std::size_t count = std::min(kCausesTimed, found.size());
  std::vector<std::string> flags{"--target", "torch:aot_eager", "--runs", std::to_string(count)};
  for (std::size_t i = 0; i < count; ++i)
    flags.insert(flags.end(),
                 {"--seeds",
                  Path(found[i * found.size() / count].value("case", "")).replace_filename("original.case")});
  Pair timed;
  run(timed, programs, flags);
  print_row("The median cause, from its case to its finding", median_seconds_between_findings(timed[1]),
            median_seconds_between_findings(timed[0]), "s", "at most 0.33");
}

}  // namespace
}  // namespace stridefuzz::fuzzers::bench

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace stridefuzz::fuzzers::bench;
  if (argc < 3) {
    fmt::print(stderr, "usage: hunts BASELINE PROGRAM [engine|causes|inductor]...\n");
    return 2;
  }
  const auto is_wanted = [&](std::string_view group) {
    return argc == 3 || std::find(argv + 3, argv + argc, group) != argv + argc;
  };
  print_heading();
  if (is_wanted("engine")) measure_engine(argv + 1);
  if (is_wanted("causes")) measure_causes(argv + 1);
  if (is_wanted("inductor")) measure_inductor(argv + 1);
}
