#pragma once

#include <span>

#include "oracle/checks/verdict.h"
#include "oracle/observe/observation.h"
#include "oracle/targets/target.h"
#include "support/json.h"

// One line of JSON for each thing that passes between our processes. None of it is ever stored.
namespace stridefuzz::oracle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Mismatch, kind, check, message, gist, log, graphs, picture)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(About, release, device)

/// Statements keep the positions that they had in the user's file.
std::string encode(std::span<const Case> batch);
std::vector<Case> decode_cases(std::string_view line);

std::string encode(const Verdict& verdict);
Verdict decode_verdict(std::string_view line);

}  // namespace stridefuzz::oracle
