#include "oracle/runner/importer.h"

#include "corpus/format/edit.h"
#include "corpus/format/parse.h"
#include "oracle/checks/checks.h"
#include "oracle/client/readings.h"
#include "oracle/eager/schema.h"
#include "oracle/runner/supervised.h"
#include "oracle/runner/wire.h"
#include "support/console.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

/// How the imported case differs from the original, or "".
std::string difference(const Case& program, const Reference& reference, Run original, bool replaced_history) {
  if (!reference.invalid.empty()) return runs_unwatched(program) ? "" : reference.invalid;
  // Python's factories start a counter at 0 and the dispatcher's at 1, so only its moves count.
  Contract contract = Contract::everything();
  contract.drop({"versions", "base-values", "layouts", "gradient-presence"});
  if (replaced_history) contract.drop({"gradients", "later-values"});
  qualify(original, reference.run);
  const Verdict verdict = compare(original, reference.run, contract, &program.fn);
  return verdict.failed() ? replace_all(replace_all(verdict.worst().message, "on the target", "in the case"),
                                        "the target", "the case")
                          : "";
}

void refuse_unknown_operators(const Case& program, const std::string& file) {
  for (const Block* block : functions_of(program)) {
    for (const Statement& statement : block->statements) {
      if (contains(statement.op, "::") && find_schema(statement.op) == nullptr)
        throw UnknownOperator("{}: it calls {}, so a case of it needs --library", file, statement.op);
    }
  }
}

Import import_program(const PythonProgram& program, PythonWorker& worker, bool inlines_operators) {
  const Json traced = worker.ask_about(program, {{"do", "import"}, {"inlines_operators", inlines_operators}});
  if (traced.contains("cannot_keep") && !traced.contains("raised"))
    throw Refusal("{}", first_line(traced.value("cannot_keep", "")));
  const Json plain = worker.ask_about(program, {{"do", "plain_eager"}, {"state", traced.at("state")}});
  if (plain.contains("cannot_keep")) throw Refusal("{}", first_line(plain.value("cannot_keep", "")));
  const Json& eager = plain.at("eager");
  for (const Json& call : eager) {
    if (call.contains("error"))
      throw RejectedByEager("{}: eager rejects it: {}", call.value("where", ""),
                            first_line(call.value("error", "")));
  }
  if (traced.contains("cannot_keep")) throw Refusal("{}", first_line(traced.value("cannot_keep", "")));

  std::string first_difference;
  for (const Json& candidate : traced.at("candidates")) {
    Import imported{.caveats = candidate.at("caveats"), .unseen = candidate.at("unseen")};
    std::string found;
    try {
      imported.program = parse_case(candidate.value("text", ""), "its trace");
      refuse_unknown_operators(imported.program, program.file);
      check_operators(imported.program, "its trace");
      const Reference reference = observe_reference(imported.program);
      imported.invalid = reference.invalid;
      imported.invalid_code = reference.invalid_code;
      found = difference(imported.program, reference, run_from(eager), traced.at("replaced_history"));
    } catch (const InputError& error) {
      found = first_line(error.what());
    }
    if (!found.empty()) {
      for (const std::string& caveat : imported.caveats) found += "; " + caveat;
      if (first_difference.empty()) first_difference = found;
      continue;
    }
    if (traced.at("replaced_history"))
      imported.caveats.emplace_back(
          "an argument's history from before the call is replaced by a copy from a leaf");
    if (!imported.invalid.empty())
      imported.caveats.push_back("it is ill-defined, so the case could not be checked: " + imported.invalid);
    imported.program.notes.lines = imported.caveats;
    imported.program.notes.lines.insert(
        imported.program.notes.lines.begin(),
        "Imported from " + comment_text(Path(program.file).filename().string()));
    return imported;
  }
  throw Refusal("{}: a case cannot keep what it does: {}", program.file, first_difference);
}

/// As JSON, since it runs in another process.
Json import_here(const PythonProgram& program, const TargetOptions& target, bool inlines_operators) {
  PythonWorker worker({.python = target.python, .libraries = target.libraries});
  const console::Announcement announcement("importing");
  const StepScope step(Step::Eager);
  try {
    const Import imported = import_program(program, worker, inlines_operators);
    return {{"case", encode_case(imported.program)},
            {"invalid", imported.invalid},
            {"caveats", imported.caveats},
            {"unseen", imported.unseen},
            {"flaw", imported.invalid_code}};
  } catch (const RejectedByEager& rejection) {
    return {{"rejected", rejection.what()}};
  } catch (const UnknownOperator& unknown) {
    return {{"unknown", unknown.what()}};
  }
}

}  // namespace

void Importer::start() { server_ = ForkServer::of(target_.python); }

Import Importer::import_for_running(const PythonProgram& program) {
  try {
    return import(program);
  } catch (const UnknownOperator&) {
    return import(program, /*inlines_operators=*/true);
  }
}

Import Importer::import(const PythonProgram& program, bool inlines_operators) {
  start();
  Limits limits{.megabytes = target_.megabytes};
  if (target_.timeout > 0) limits.seconds_per_case = target_.timeout;
  const auto outcome = run_once(limits, [&] { return import_here(program, target_, inlines_operators); });
  if (const auto* death = std::get_if<Death>(&outcome))
    throw Refusal("{}: in eager, {}", program.file,
                  replace_all(death->mismatch.message, "the target", "Python"));
  const Json& result = std::get<Json>(outcome);
  if (result.contains("rejected")) throw RejectedByEager("{}", result.value("rejected", ""));
  if (result.contains("unknown")) throw UnknownOperator("{}", result.value("unknown", ""));
  return {decode_case(result.at("case")), result.at("invalid"), result.at("caveats"), result.at("unseen"),
          result.at("flaw")};
}

}  // namespace stridefuzz::oracle
