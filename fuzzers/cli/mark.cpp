#include "fuzzers/cli/commands.h"
#include "fuzzers/nightly/marks.h"
#include "fuzzers/nightly/report.h"
#include "fuzzers/nightly/state_folder.h"
#include "support/errors.h"

namespace stridefuzz::cli {
namespace {

/// An id, or the path of a finding's folder.
std::string id_in(const Path& given) {
  return given.has_filename() ? given.filename() : given.parent_path().filename();
}

/// A night that is running writes its own at its end, with the marks that there are then.
void refresh_report(const Path& state) {
  const Path folder = state / "report";
  if (!exists(folder / "report.json")) return;
  try {
    const FileLock lock(state / "lock", "a night is running");
    Json night = Json::parse(read_file(folder / "report.json"));
    fuzzers::apply_marks(night, state);
    fuzzers::write_report(night, folder);
  } catch (const std::exception& error) {
    fmt::print(stderr, "The next report will show it. This one stays as it is: {}\n", error.what());
  }
}

}  // namespace

int mark(const Flags& flags) {
  const Path& state = flags.night.state;
  const std::string id = id_in(flags.paths.front());
  fuzzers::refuse_links_out_of_the_state(state);
  refuse_links_out_of(state, {"marks"});
  if (flags.mark) {
    fuzzers::Mark mark = *flags.mark;
    if (mark.kind == fuzzers::Mark::Kind::Duplicate) mark.text = id_in(mark.text);
    fmt::print("{} is marked. The mark is {}, which you can commit.\n", id,
               fuzzers::write_mark(state, id, mark).string());
  } else {
    fuzzers::reopen(state, id);
    fmt::print("{} is open again, and fails the next night that sees it.\n", id);
  }
  refresh_report(state);
  return 0;
}

}  // namespace stridefuzz::cli
