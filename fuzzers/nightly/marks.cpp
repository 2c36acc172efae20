#include "fuzzers/nightly/marks.h"

#include <fmt/ranges.h>

#include <regex>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "fuzzers/nightly/state_folder.h"
#include "repro/translate/load.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

constexpr std::size_t kLongestText = 1000;

/// The file that a mark has in the state, or would have.
Path file_of_mark(const Path& state, const std::string& id) {
  const Path python = state / "marks" / (id + ".py");
  const bool is_python = exists(python) || StoredFinding{.folder = state / "findings" / id}.is_python();
  return is_python ? python : state / "marks" / (id + ".case");
}

std::vector<std::string> notes_in(const Path& file) {
  if (!repro::is_python(file)) return parse_case(read_file(file), file.string()).notes.lines;
  const std::string source = repro::read_python(file).source;
  std::vector<std::string> comments;
  for (const std::string_view line : split(source, "\n")) {
    if (line.starts_with('#')) comments.emplace_back(line.substr(1));
  }
  return comments;
}

Mark read_mark(const Path& file) {
  const std::regex decision(R"(\s*Mark:\s*(issue|wont-fix|duplicate-of)\s+(\S.*?)\s*)", std::regex::icase);
  const std::regex target(R"(\s*Target:\s*(\S.*?)\s*)", std::regex::icase);
  Mark mark{.file = file};
  for (const std::string& note : notes_in(file)) {
    std::smatch match;
    if (note.size() > 2 * kLongestText) continue;
    if (std::regex_match(note, match, target)) mark.target = match[1];
    if (!std::regex_match(note, match, decision)) continue;
    const auto is_named = [&](std::string_view name) { return name[0] == std::tolower(*match[1].first); };
    mark.kind = static_cast<Mark::Kind>(std::ranges::find_if(kMarkNames, is_named) - kMarkNames.begin());
    mark.text = match[2];
  }
  if (mark.text.empty())
    throw InputError("{} has no note such as `# Mark: issue URL`, `wont-fix REASON` or `duplicate-of ID`",
                     file.string());
  return mark;
}

Path folder_of(const Path& state, const std::string& id) {
  std::vector<std::string> ids;
  for (const Path& folder : entries_of(state / "findings")) ids.push_back(folder.filename());
  if (std::ranges::count(ids, id) > 0) return state / "findings" / id;
  if (ids.empty()) throw InputError("{} has no findings", state.string());
  throw InputError("{} has no finding '{}'; the nearest is '{}'", state.string(), id, nearest(id, ids));
}

/// A duplicate of a duplicate is one of the original.
std::string original_for(const Path& state, const std::string& id, std::string other) {
  folder_of(state, other);
  if (const Path file = file_of_mark(state, other); exists(file)) {
    if (const Mark mark = read_mark(file); mark.kind == Mark::Kind::Duplicate) other = mark.text;
  }
  if (other == id) throw InputError("that would make {} a duplicate of itself", id);
  return other;
}

}  // namespace

bool is_a_web_address(std::string_view text) {
  return (text.starts_with("https://") || text.starts_with("http://")) &&
         text.find_first_of(" \t\r\n") == std::string_view::npos;
}

Marks read_marks(const Path& state, std::vector<std::string>& warnings) {
  Marks marks;
  for (const Path& file : entries_of(state / "marks")) {
    try {
      if (has_extension(file.native(), ".case") || repro::is_python(file))
        marks[file.stem()] = read_mark(file);
    } catch (const InputError& error) {
      warnings.push_back(fmt::format("a mark is left out: {}", error.what()));
    }
  }
  return marks;
}

Path write_mark(const Path& state, const std::string& id, Mark mark) {
  const Path folder = folder_of(state, id);
  if (mark.text.size() > kLongestText) throw InputError("a mark has at most {} characters", kLongestText);
  if (mark.kind == Mark::Kind::Issue && !is_a_web_address(mark.text))
    throw InputError("--issue takes a URL that begins with https://, and not '{}'", mark.text);
  if (mark.kind == Mark::Kind::WontFix && mark.text.find_first_not_of(" \t\r\n") == std::string::npos)
    throw InputError("--wont-fix takes a reason");
  if (mark.kind == Mark::Kind::Duplicate) mark.text = original_for(state, id, mark.text);

  const StoredFinding finding = read_finding(folder);
  std::vector<std::string> notes{fmt::format("Mark: {} {}", mark.kind, mark.text),
                                 "Target: " + finding.target};
  // Python in a mark never runs, so its cause has to be written down.
  if (finding.is_python() && finding.signature) notes.push_back("Signature: " + dump(*finding.signature));
  for (std::string& note : notes)
    std::ranges::replace_if(note, [](unsigned char c) { return c < ' '; }, ' ');  // It must stay one line.

  // An earlier mark may have the team's own comments.
  const Path file = file_of_mark(state, id);
  const Path source = exists(file) ? file : finding.reduced();
  const auto is_ours =
      [ours = std::regex(R"(^#?\s*(Mark|Target|Signature):)", std::regex::icase)](std::string_view note) {
        return std::regex_search(std::string(note.substr(0, 99)), ours);
      };
  if (finding.is_python()) {
    const std::string text = repro::read_python(source).source;
    std::vector<std::string_view> lines = split(text, "\n");
    std::erase_if(lines, [&](std::string_view line) { return line.starts_with('#') && is_ours(line); });
    if (!lines.empty() && lines.back().empty()) lines.pop_back();
    write_file(file, fmt::format("{}\n# {}\n", fmt::join(lines, "\n"), fmt::join(notes, "\n# ")));
  } else {
    Case program = parse_case(read_file(source), source.string());
    std::erase_if(program.notes.lines, is_ours);
    std::ranges::copy(notes, std::back_inserter(program.notes.lines));
    write_file(file, print_case(program));
  }
  std::filesystem::remove(reopening_of(folder));
  return file;
}

void reopen(const Path& state, const std::string& id) {
  const bool had_a_mark = !contains(id, "/") && std::filesystem::remove(file_of_mark(state, id));
  if (!had_a_mark || exists(state / "findings" / id)) write_file(reopening_of(folder_of(state, id)), "");
}

}  // namespace stridefuzz::fuzzers
