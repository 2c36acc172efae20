#include "repro/triage/builtin_bugs.h"

#include <algorithm>

#include "corpus/format/parse.h"
#include "oracle/runner/eager_run.h"
#include "repro/translate/project_corpus.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

void read_expectations(std::string_view note, BuiltinBug& bug) {
  bool has_a_kind = false;
  for (const std::string_view entry : split(note, ", ")) {
    for (const std::string_view name : split(split(entry, " ").back(), "|")) {
      const std::optional<oracle::Kind> kind = oracle::kind_named(name);
      if (!kind) continue;
      bug.failures.emplace(split(entry, " ").front(), *kind);
      if (!entry.starts_with("functionalize") && !std::exchange(has_a_kind, true)) bug.kind = *kind;
    }
  }
}

}  // namespace

oracle::Traits BuiltinBug::traits() const {
  return python ? oracle::traits_of_python(python->source) : oracle::run_in_eager(program).traits;
}

std::vector<BuiltinBug> builtin_bugs(std::string_view folder) {
  std::vector<BuiltinBug> bugs;
  std::map<std::size_t, std::string> originals;  // Of the variants.
  for (const auto& [path, text] : project_files(folder)) {
    BuiltinBug& bug = bugs.emplace_back(BuiltinBug{fmt::format("corpus/{}", path)});
    if (path.ends_with(".py")) {
      bug.python = {std::string(text), oracle::PythonProgram::kGenerated};
    } else {
      bug.program = parse_case(text, path);
    }
    std::vector<std::string> notes;
    for (const std::string_view line : split(text, "\n")) {
      if (line.starts_with("# ")) notes.emplace_back(line.substr(2));
    }
    bug.title = notes.at(0);
    if (split(bug.title, " ").front().ends_with(':'))
      bug.title.erase(0, bug.title.find(' ') + 1);  // A target.
    if (bug.title.ends_with('.')) bug.title.pop_back();
    for (const std::string& note : notes) {
      const std::string value = note.substr(note.find(' ') + 1);
      if (note.starts_with("Upstream: ")) bug.upstream = value;
      if (note.starts_with("Location: ")) bug.location = value;
      if (note.starts_with("Caveat: ")) bug.caveat = value;
      if (note.starts_with("Recipe: ")) bug.recipe = value;
      if (note.starts_with("Affects ")) bug.affects.push_back(note);
      if (note.starts_with("Expect: ")) read_expectations(value, bug);
      if (note.starts_with("Kind: ")) read_expectations(" " + value, bug);
      bug.joins_unaided |= note.starts_with("Joins: ");
      if (note.starts_with("Variant: ") || note.starts_with("Joins: "))
        originals[bugs.size() - 1] = fmt::format("/{}{}", value, Path(path).extension().string());
    }
  }
  for (const auto& [place, name] : originals) {
    const auto original =
        std::ranges::find_if(bugs, [&](const BuiltinBug& bug) { return bug.file.ends_with(name); });
    if (original == bugs.end()) throw Error("{} is a variant of no bug in its folder", bugs[place].file);
    bugs[place].is_variant = true;
    bugs[place].title = original->title;
    bugs[place].upstream = original->upstream;
  }
  return bugs;
}

BuiltinBugs::BuiltinBugs(const oracle::Description& target, std::string release)
    : folders_{target.known_bugs}, release_(std::move(release)) {
  if (target.earlier_stage) folders_.insert(oracle::describe(*target.earlier_stage).known_bugs);
  if (folders_.contains("pytorch/")) folders_.insert("python/");
}

/// Its case may fail for another reason, such as the very fault that is new.
bool BuiltinBugs::counts(const BuiltinBug& bug, const Signature& signature) const {
  const auto is_expected = [&](const auto& failure) {
    return failure.second == signature.kind && (signature.is_located || failure.first == signature.place);
  };
  const bool is_pinned = contains(release_, oracle::libtorch_release());
  return std::ranges::any_of(bug.failures, is_expected) || (signature.is_located && !is_pinned);
}

const BuiltinBug* BuiltinBugs::explanation(
    const Signature& failure, const std::function<std::optional<Signature>(const BuiltinBug&)>& sign) {
  for (const std::string& folder : std::exchange(folders_, {})) {
    for (const BuiltinBug& bug : builtin_bugs(folder)) {
      if (bug.joins_unaided) continue;
      bugs_[bug.file] = bug;
      unsigned_[bug.file] = bug.traits();
    }
  }
  std::erase_if(unsigned_, [&](const auto& waiting) {
    const BuiltinBug& bug = bugs_.at(waiting.first);
    Signature supposed = failure;
    supposed.traits = waiting.second;
    const auto could_explain = [&](oracle::Kind kind) {
      supposed.kind = kind;
      return counts(bug, supposed) && distance_to(supposed, failure);
    };
    if (!could_explain(bug.kind) &&
        std::ranges::none_of(bug.failures, could_explain, [](const auto& one) { return one.second; }))
      return false;
    const std::optional<Signature> signature = sign(bug);
    if (signature && counts(bug, *signature)) signed_.push_back({bug.file, *signature});
    return true;
  });
  const Cause* cause = explanation_among(signed_, failure);
  return cause == nullptr ? nullptr : &bugs_.at(cause->id);
}

}  // namespace stridefuzz::repro
