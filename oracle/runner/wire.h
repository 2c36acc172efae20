#pragma once

#include "oracle/checks/verdict.h"
#include "oracle/targets/target.h"
#include "support/json.h"

// JSON for what passes between our processes. None of it is ever stored.
namespace stridefuzz::oracle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Mismatch, kind, check, message, fingerprint, log, graphs, picture, call,
                                   subjects, generated, is_eagers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WatchedLine, file, line, feedback)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(About, release, device, watched)
// As much as Target::inspect gives.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Blame, stage, granularity, is_before_the_backend, workarounds, culprit,
                                   location, graphs, first_difference, divergence)

void to_json(Json& json, const Features& features);
void from_json(const Json& json, Features& features);
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Omission, subject, reason, share, is_harmless)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Compared, tensors, elements)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Verdict, status, reason, mismatches, notes, features, feedback,
                                   invalid_code, calls, compared, omissions, is_screened, operators,
                                   generated)

/// Statements keep the positions that they had in the user's file.
Json encode_case(const Case& program);
Case decode_case(const Json& json);

}  // namespace stridefuzz::oracle
