#include "repro/triage/builtin_bugs.h"

#include <algorithm>

#include "repro/report/title.h"
#include "repro/translate/project_corpus.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

/// Its kind is the one on the first compiler that fails.
void read_expectations(std::string_view note, BuiltinBug& bug) {
  bug.needs_inductor = contains(note, "torch:aot_eager agreed") && !contains(note, "torch:inductor agreed");
  if (contains(note, "torch:")) note.remove_prefix(note.find("torch:"));
  for (const std::string_view entry : split(note, ", ")) {
    const std::optional<oracle::Kind> kind = oracle::kind_named(split(split(entry, " ").back(), "|").front());
    if (!kind) continue;
    bug.kind = *kind;
    return;
  }
}

/// An error is known by its message, so a reduced case need only be like the bug's: the same operators, and
/// inputs or settings that differ in little.
bool are_close(const Traits& failure, const Traits& bug) {
  constexpr std::size_t kMostDifferences = 3;
  std::vector<std::string> differences;
  std::ranges::set_symmetric_difference(failure, bug, std::back_inserter(differences));
  return differences.size() <= kMostDifferences && std::ranges::none_of(differences, is_an_operator);
}

}  // namespace

std::vector<BuiltinBug> builtin_bugs(std::string_view folder) {
  std::vector<BuiltinBug> bugs;
  std::map<std::size_t, std::string> originals;  // Of the variants.
  for (const auto& [path, program] : project_files(folder)) {
    BuiltinBug& bug = bugs.emplace_back(BuiltinBug{"corpus/" + path, program, program.notes.lines.at(0)});
    if (split(bug.title, " ").front().ends_with(':'))
      bug.title.erase(0, bug.title.find(' ') + 1);  // A target.
    if (bug.title.ends_with('.')) bug.title.pop_back();
    for (const std::string& note : program.notes.lines) {
      const std::string value = note.substr(note.find(' ') + 1);
      if (note.starts_with("Upstream: ")) bug.upstream = value;
      if (note.starts_with("Location: ")) bug.location = value;
      if (note.starts_with("Caveat: ")) bug.caveat = value;
      if (note.starts_with("Recipe: ")) bug.recipe = value;
      if (note.starts_with("Affects ")) bug.affects.push_back(note);
      if (note.starts_with("Expect: ")) read_expectations(value, bug);
      if (note.starts_with("Kind: ")) bug.kind = oracle::kind_named(value).value_or(bug.kind);
      if (note.starts_with("Variant: ")) originals[bugs.size() - 1] = "/" + value + ".case";
    }
    bug.needs_inductor |= bug.location.starts_with("Inductor");
  }
  for (const auto& [place, name] : originals) {
    const auto original =
        std::ranges::find_if(bugs, [&](const BuiltinBug& bug) { return bug.file.ends_with(name); });
    if (original == bugs.end()) throw Error("{} is a variant of no case in its folder", bugs[place].file);
    bugs[place].is_variant = true;
    bugs[place].title = original->title;
    bugs[place].upstream = original->upstream;
  }
  return bugs;
}

std::string builtin_title_on(const oracle::TargetOptions& target, std::string_view title) {
  static const std::set<std::string, std::less<>> titles = [] {
    std::set<std::string, std::less<>> all;
    for (const char* folder : {"pytorch/", "compilers/"}) {
      for (const BuiltinBug& bug : builtin_bugs(folder)) all.insert(bug.title);
    }
    return all;
  }();
  const auto found = titles.find(without_label(title));
  return found == titles.end() ? "" : labelled(*found, target);
}

BuiltinBugs::BuiltinBugs(const oracle::Description& target) : folders_{target.known_bugs} {
  if (target.earlier_stage) folders_.insert(oracle::describe(*target.earlier_stage).known_bugs);
}

std::optional<BuiltinBugs::Match> BuiltinBugs::explanation(const Symptom& failure, const Trial& trial) {
  if (entries_.empty()) {
    std::vector<Entry> all;
    for (const std::string& folder : folders_) {
      for (const BuiltinBug& bug : builtin_bugs(folder)) all.push_back({bug, traits_of(bug.program)});
    }
    std::ranges::stable_sort(all, std::greater(), [](const Entry& entry) { return entry.traits.size(); });
    entries_ = std::move(all);
  }
  for (Entry& entry : entries_) {
    // The guards and the graph caches can be wrong for any backend.
    const bool is_in_its_stage = failure.stage.empty() || failure.stage.starts_with("the ") ||
                                 entry.bug.needs_inductor == failure.stage.starts_with("Inductor");
    const bool raises = failure.kind == oracle::Kind::Error;
    const bool may_fit = is_in_its_stage && (entry.bug.kind == oracle::Kind::Error) == raises &&
                         (std::ranges::includes(failure.traits, entry.traits) ||
                          (raises && are_close(failure.traits, entry.traits)));
    if (may_fit && !entry.is_tried) {
      entry.symptom = trial.quickly(entry.bug.program);
      entry.is_tried = true;
    }
    if (!entry.symptom || !Pattern{.symptom = *entry.symptom}.explains(failure)) continue;
    entry.is_confirmed = entry.is_confirmed || trial.fails_on_the_target(entry.bug.program);
    if (entry.is_confirmed) return Match{&entry.bug, *entry.symptom};
    entry.symptom.reset();
  }
  return std::nullopt;
}

}  // namespace stridefuzz::repro
