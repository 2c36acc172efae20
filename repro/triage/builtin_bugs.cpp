#include "repro/triage/builtin_bugs.h"

#include <algorithm>

#include "repro/translate/project_corpus.h"
#include "support/text.h"

namespace stridefuzz::repro {

std::vector<BuiltinBug> builtin_bugs() {
  constexpr std::string_view kTargetsNote = "torch:";
  constexpr std::string_view kUpstream = "Upstream: ";
  std::vector<BuiltinBug> bugs;
  for (const auto& [path, program] : project_files("pytorch/")) {
    BuiltinBug& bug = bugs.emplace_back(BuiltinBug{"corpus/" + path, program, program.notes.lines.at(0)});
    if (bug.title.starts_with(kTargetsNote)) bug.title.erase(0, bug.title.find(' ') + 1);
    if (bug.title.ends_with('.')) bug.title.pop_back();
    for (const std::string& note : program.notes.lines) {
      if (note.starts_with(kUpstream)) bug.upstream = note.substr(kUpstream.size());
      if (note.starts_with("Affects ")) bug.affects.push_back(note);
      if (!note.starts_with("Expect: ")) continue;
      bug.raises = contains(note, "torch:inductor error") || contains(note, "torch:aot_eager error");
      bug.needs_inductor =
          contains(note, "torch:aot_eager agreed") && !contains(note, "torch:inductor agreed");
    }
  }
  return bugs;
}

std::optional<BuiltinBugs::Match> BuiltinBugs::explanation(const Symptom& failure, const Trial& trial) {
  if (entries_.empty()) {
    std::vector<Entry> all;
    for (const BuiltinBug& bug : builtin_bugs()) all.push_back({bug, traits_of(bug.program)});
    std::ranges::stable_sort(all, std::greater(), [](const Entry& entry) { return entry.traits.size(); });
    entries_ = std::move(all);
  }
  for (Entry& entry : entries_) {
    const bool may_fit =
        std::ranges::includes(failure.traits, entry.traits) &&
        entry.bug.raises == (failure.kind == oracle::Kind::Error) &&
        (failure.stage.empty() || entry.bug.needs_inductor == failure.stage.starts_with("Inductor") ||
         entry.bug.program.warm_cache);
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
