#pragma once

#include <array>
#include <map>

#include "support/files.h"

// What a team has decided about its findings. A mark is `marks/ID.case` or `.py` in the state: the finding's
// reduced program, with the decision among its notes. So it can be committed, and it still knows its cause
// when the findings are grouped in another way, or the rest of the state is lost.
namespace stridefuzz::fuzzers {

struct Mark {
  enum class Kind : std::uint8_t { Issue, WontFix, Duplicate };
  Kind kind = Kind::Issue;
  std::string text;    // A URL, a reason, or the id of another finding.
  std::string target;  // As `key_of` gives it.
  Path file;
};

inline constexpr std::array<std::string_view, 3> kMarkNames{"issue", "wont-fix", "duplicate-of"};
inline std::string_view format_as(Mark::Kind kind) { return kMarkNames[static_cast<int>(kind)]; }

/// By the id of their findings.
using Marks = std::map<std::string, Mark>;

/// A file that cannot be read is left out, with a warning.
Marks read_marks(const Path& state, std::vector<std::string>& warnings);

/// Both throw InputError if the state has no such finding. This one returns the mark's file.
Path write_mark(const Path& state, const std::string& id, Mark mark);
/// Takes its mark away. The next night that sees it fail calls it returned.
void reopen(const Path& state, const std::string& id);

/// A marker file, which exists from `reopen` until a night has checked the finding.
inline Path reopening_of(const Path& finding) { return finding / "reopened"; }

bool is_a_web_address(std::string_view text);

}  // namespace stridefuzz::fuzzers
