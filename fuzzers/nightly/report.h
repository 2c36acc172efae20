#pragma once

#include <string>
#include "fuzzers/nightly/night_target.h"
#include "fuzzers/nightly/report_model.h"

namespace stridefuzz::fuzzers {

/// What report.json has. The page and the summary are made from it.
Json describe_night(const StateFolder& folder, History& history, const std::vector<NightTarget>& targets);

/// Gives each finding its `mark`, as the state has them now.
void apply_marks(Json& night, const Path& state);

/// index.html, report.json and summary.md.
void write_report(const Json& night, const Path& folder);

/// page.cpp
std::string page_of(const model::Night& night);

}  // namespace stridefuzz::fuzzers
