#include "oracle/checks/evidence.h"

#include <fmt/ranges.h>

#include <map>

namespace stridefuzz::oracle {
namespace {

struct ReasonRow {
  std::string_view name;
  std::string_view what;
  std::string_view advice;  // Empty if it leaves nothing open.
};

/// In the order of Reason.
constexpr auto kReasons = std::to_array<ReasonRow>({
    {},
    {"rounding", "values that rounding decides, or whose error bound is too wide",
     "Use a wider dtype or a smaller program, or give --rtol and --atol"},
    {"overflow", "values that come from an overflow or an infinity", "Use smaller values"},
    {"layout", "results that depend on the layout of an intermediate",
     "Make that intermediate contiguous, or give --strict"},
    {"random", "what depends on random numbers, which the target draws in its own way",
     "Draw them in `calls`, or put the model in eval mode"},
    {"not-compiled", "a call that was not compiled", "Give --fullgraph to see why"},
    {"unobservable", "state that cannot be observed", "Keep it in tensors or plain values"},
    {"unrepeatable", "plain values that differ from run to run", "Leave clocks and the like out"},
    {"aliases", "write-through among too many tensors on one memory", "Return fewer views"},
    {"unreached-gradient", "gradients that the oracle's backward cannot reach",
     "Keep each leaf in the state, and detach what one call leaves for the next"},
    {"refused-backward", "a backward that was refused", "Check it under no_grad"},
    {"not-imported", "what the program writes or returns, and its case does not",
     "Use a target that takes Python programs, such as torch:inductor"},
    {"unwatchable", "calls that cannot be checked without changing the run",
     "Check that function by itself, with stridefuzz.assert_matches_eager"},
    {"undefined", "elements that are undefined"},
    {"no-backward", "gradients that eager does not give, since its backward cannot run"},
    {"import", "what the import loses"},
});
static_assert(kReasons.size() == static_cast<std::size_t>(Reason::Import) + 1);

const ReasonRow& row_of(Reason reason) { return kReasons[static_cast<std::size_t>(reason)]; }

std::string subjects_text(const std::vector<const Omission*>& omissions) {
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> names;
  for (const Omission* omission : omissions) {
    if (names.size() == kMostNamed) break;
    names.push_back(omission->share < 1
                        ? fmt::format("{:.3g}% of {}", 100 * omission->share, omission->subject)
                        : omission->subject);
  }
  if (omissions.size() > kMostNamed)
    names.push_back(fmt::format("and {} more", omissions.size() - kMostNamed));
  return fmt::to_string(fmt::join(names, ", "));
}

}  // namespace

Verdict decided(Verdict records) {
  if (records.status == Status::Invalid) return records;
  const bool has_a_gap = records.calls == 0 || std::ranges::any_of(records.omissions, is_open);
  records.status = !records.mismatches.empty() ? Status::Failed
                   : !records.reason.empty()   ? Status::Refused
                   : has_a_gap                 ? Status::Inconclusive
                   : records.is_screened       ? Status::Screened
                                               : Status::Agreed;
  return records;
}

std::string_view format_as(Reason reason) { return row_of(reason).name; }

std::optional<Reason> reason_named(std::string_view name) {
  const auto* row = std::ranges::find(kReasons, name, &ReasonRow::name);
  return row == kReasons.end() ? std::nullopt : std::optional(static_cast<Reason>(row - kReasons.begin()));
}

bool is_open(const Omission& omission) {
  return !omission.is_harmless && !row_of(omission.reason).advice.empty();
}

void omit(Omission omission, const std::vector<std::string>& accepted, Verdict& verdict) {
  const std::string& path = omission.subject;
  omission.is_harmless |= std::ranges::any_of(accepted, [&](const std::string& name) {
    const bool is_below = path.starts_with(name) && (path[name.size()] == '.' || path[name.size()] == '[');
    return name == format_as(omission.reason) || name == path || is_below;
  });
  if (std::ranges::count(verdict.omissions, omission) == 0) verdict.omissions.push_back(std::move(omission));
}

std::set<std::string> unchecked_in(const Verdict& verdict) {
  std::set<std::string> kinds;
  for (const Omission& omission : verdict.omissions) {
    const std::string_view what = row_of(omission.reason).what;
    kinds.insert(omission.reason == Reason::Import ? fmt::format("{}: {}", what, omission.subject)
                                                   : std::string(what));
  }
  return kinds;
}

std::string explanation_of(const Verdict& verdict) {
  if (verdict.status != Status::Inconclusive) return verdict.reason;
  std::map<Reason, std::vector<const Omission*>> open;
  for (const Omission& omission : verdict.omissions) {
    if (is_open(omission)) open[omission.reason].push_back(&omission);
  }
  std::vector<std::string> sentences;
  for (const auto& [reason, omissions] : open) {
    const ReasonRow& row = row_of(reason);
    sentences.push_back(fmt::format("not compared: {} ({}). {}. To go without, accept '{}' or one such path",
                                    row.what, subjects_text(omissions), row.advice, row.name));
  }
  return sentences.empty() ? "no call was compared" : fmt::to_string(fmt::join(sentences, "; "));
}

}  // namespace stridefuzz::oracle
