#pragma once

#include <set>

#include "oracle/checks/verdict.h"

// "Agreed" is computed from what was compared. It is never what remains once the failures are excused.
namespace stridefuzz::oracle {

/// Sets the status from the records. Failed: some subject differs. Refused: there is a reason for that.
/// Inconclusive: no call was compared, or an omission is left open. Screened or agreed: the rest.
Verdict decided(Verdict records);

/// The name by which a user accepts it.
std::string_view format_as(Reason reason);
std::optional<Reason> reason_named(std::string_view name);

bool is_open(const Omission& omission);
/// Records it. It is harmless if --accept names its reason, its subject, or a path that its subject lies
/// below.
void omit(Omission omission, const std::vector<std::string>& accepted, Verdict& verdict);

/// In words, each kind of thing that the verdict has not compared, open or not.
std::set<std::string> unchecked_in(const Verdict& verdict);
/// Why it was refused or is invalid. If it is inconclusive, what was not compared and what the user can do.
std::string explanation_of(const Verdict& verdict);

}  // namespace stridefuzz::oracle
