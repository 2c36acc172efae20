#include "repro/import.h"

#include "corpus/format/parse.h"
#include "oracle/reference/schema.h"
#include "oracle/targets/torch_target.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

Json ask(oracle::PythonWorker& worker, std::string_view action, const oracle::PythonProgram& program) {
  worker.ask(action, program);
  const std::optional<Json> reply = worker.reply();
  if (!reply)
    throw Refusal("{}: in eager, {}", program.file,
                  replace_all(worker.death().message, "the target", "Python"));
  return *reply;
}

/// How the imported case differs from the original, or "".
std::string difference(const Import& imported, oracle::Run original, bool replaced_history) {
  if (!imported.reference.invalid.empty())
    return oracle::runs_unwatched(imported.program) ? "" : imported.reference.invalid;
  // Python's factories start a counter at 0 and the dispatcher's at 1, so only its moves count.
  oracle::Contract contract = oracle::Contract::everything();
  contract.drop({"versions", "base-values", "layouts", "gradient-presence"});
  if (replaced_history) contract.drop({"gradients", "later-values"});
  oracle::qualify(original, imported.reference.run);
  const oracle::Verdict verdict =
      oracle::compare(original, imported.reference.run, contract, &imported.program.fn);
  return verdict.failed() ? replace_all(replace_all(verdict.worst().message, "on the target", "in the case"),
                                        "the target", "the case")
                          : "";
}

}  // namespace

Import import_program(const oracle::PythonProgram& program, oracle::PythonWorker& worker) {
  const Json eager = ask(worker, "eager", program).at("eager");
  for (const Json& call : eager) {
    if (call.contains("error"))
      throw RejectedByEager("{}: eager rejects it: {}", call.value("where", ""),
                            first_line(call.value("error", "")));
  }
  const Json traced = ask(worker, "import", program);
  if (traced.contains("cannot_keep")) throw Refusal("{}", first_line(traced.value("cannot_keep", "")));

  std::string first_difference;
  for (const Json& candidate : traced.at("candidates")) {
    Import imported{.caveats = candidate.at("caveats")};
    std::string found;
    try {
      imported.program = parse_case(candidate.value("text", ""), "its trace");
      oracle::check_operators(imported.program, "its trace");
      imported.reference = oracle::observe_reference(imported.program);
      found = difference(imported, oracle::run_from(eager), traced.at("replaced_history"));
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
    if (!imported.reference.invalid.empty())
      imported.caveats.push_back("it is ill-defined, so the case could not be checked: " +
                                 imported.reference.invalid);
    imported.program.notes.lines = imported.caveats;
    imported.program.notes.lines.insert(
        imported.program.notes.lines.begin(),
        "Imported from " + comment_text(Path(program.file).filename().string()));
    return imported;
  }
  throw Refusal("{}: a case cannot keep what it does: {}", program.file, first_difference);
}

}  // namespace stridefuzz::repro
