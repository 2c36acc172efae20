#pragma once

#include <string>
#include "fuzzers/nightly/night_target.h"

namespace stridefuzz::fuzzers {

/// What report.json has. The page and the summary are made from it.
Json describe_night(const StateFolder& folder, History& history, const std::vector<NightTarget>& targets);

/// Gives each finding its `mark`, as the state has them now.
void apply_marks(Json& night, const Path& state);

/// index.html, report.json and summary.md.
void write_report(const Json& night, const Path& folder);

/// Such as "2 new, 1 returned, 14 still failing".
std::string headline_of(const Json& night);

oracle::Kind kind_of(const Json& finding);
/// Whether it fails the night: it is unmarked and new or returned, or it has an issue and has returned.
bool is_news(const Json& finding);
/// Whether the night exits with 1.
bool has_news(const Json& night);

/// page.cpp
std::string page_of(const Json& night);

}  // namespace stridefuzz::fuzzers
