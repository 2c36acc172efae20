#include "fuzzers/nightly/marks.h"

#include <regex>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "fuzzers/nightly/state_folder.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

constexpr std::size_t kLongestText = 1000;

Path file_of_mark(const Path& state, const std::string& id) { return state / "marks" / (id + ".case"); }

Mark read_mark(const Path& file) {
  const std::regex decision(R"(\s*Mark:\s*(issue|wont-fix|duplicate-of)\s+(\S.*?)\s*)", std::regex::icase);
  const std::regex target(R"(\s*Target:\s*(\S.*?)\s*)", std::regex::icase);
  Mark mark{.file = file};
  for (const std::string& note : parse_case(read_file(file), file.string()).notes.lines) {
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
      if (has_extension(file.native(), ".case")) marks[file.stem()] = read_mark(file);
    } catch (const InputError& error) {
      warnings.push_back(fmt::format("a mark is left out: {}", error.what()));
    }
  }
  return marks;
}

void write_mark(const Path& state, const std::string& id, Mark mark) {
  const Path folder = folder_of(state, id);
  if (mark.text.size() > kLongestText) throw InputError("a mark has at most {} characters", kLongestText);
  if (mark.kind == Mark::Kind::Issue && !is_a_web_address(mark.text))
    throw InputError("--issue takes a URL that begins with https://, and not '{}'", mark.text);
  if (mark.kind == Mark::Kind::WontFix && mark.text.find_first_not_of(" \t\r\n") == std::string::npos)
    throw InputError("--wont-fix takes a reason");
  if (mark.kind == Mark::Kind::Duplicate) mark.text = original_for(state, id, mark.text);

  // An earlier mark may have the team's own comments.
  const Path source = exists(file_of_mark(state, id)) ? file_of_mark(state, id) : folder / "reduced.case";
  Case program = parse_case(read_file(source), source.string());
  const std::regex ours(R"(^\s*(Mark|Target):)", std::regex::icase);
  std::erase_if(program.notes.lines,
                [&](const std::string& note) { return std::regex_search(note.substr(0, 99), ours); });
  for (std::string note :
       {fmt::format("Mark: {} {}", mark.kind, mark.text), "Target: " + read_finding(folder).target}) {
    std::ranges::replace_if(note, [](unsigned char c) { return c < ' '; }, ' ');  // It must stay one line.
    program.notes.lines.push_back(std::move(note));
  }
  write_file(file_of_mark(state, id), print_case(program));
  std::filesystem::remove(reopening_of(folder));
}

void reopen(const Path& state, const std::string& id) {
  const bool had_a_mark = !contains(id, "/") && std::filesystem::remove(file_of_mark(state, id));
  if (!had_a_mark || exists(state / "findings" / id)) write_file(reopening_of(folder_of(state, id)), "");
}

}  // namespace stridefuzz::fuzzers
