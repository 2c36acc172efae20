#pragma once

#include <map>

#include "oracle/checks/blame.h"
#include "oracle/client/program_check.h"
#include "oracle/client/worker.h"

namespace stridefuzz::oracle {

/// Gets verdicts on a compiler that runs in Python. The worker observes both eager and compiled in its own
/// PyTorch, and the checks compare them here.
class CompilerClient {
 public:
  CompilerClient(const WorkerSettings& settings, Standard standard);

  const Json& about() const { return worker_.about(); }
  /// Its device has failed, or a program has run in its own process.
  bool is_spent() const { return is_spent_; }

  /// Has the worker run them together, and keeps its answers for `judge`.
  void prepare(const std::vector<std::string>& sources);

  /// `reference` and `fn` are those of the case that it is printed from.
  Verdict judge(const PythonProgram& printed, const Reference& reference, const Block& fn, bool with_pass);
  /// A user's program. Throws InputError if it does not load.
  Verdict judge(const PythonProgram& program, bool with_pass);

  /// Judges each trial of stridefuzz/_locate/locate.py. `neighbours` are the inquiry's, printed.
  Blame locate(const PythonProgram& program, const Reference& reference, const Mismatch& failure,
               const Inquiry& inquiry, const std::vector<std::string>& neighbours);
  /// Likewise for a user's program. It finds nothing if that no longer fails.
  Blame locate(const PythonProgram& program, const Mismatch& failure, const Inquiry& inquiry);
  /// The name of each stage, and the text of the graphs that it makes.
  std::vector<std::pair<std::string, std::string>> graphs_of(const PythonProgram& program);
  /// Has it learn which of its functions are not the baseline's. Returns the lines that it now watches.
  Json compare_code_with(CompilerClient& baseline);

 private:
  /// The eager side and the compiled side, in one object.
  Json ask_about(const PythonProgram& program, bool with_pass);
  Verdict compare_sides(const Json& eager_calls, const Json& calls, const Reference& reference,
                        const Block* fn) const;
  AskAboutProgram asking_about(const PythonProgram& program);
  Blame judge_trials(const Mismatch& failure, const JudgeTrial& verdict_on);

  PythonWorker worker_;
  Standard standard_;
  bool is_on_the_cpu_;
  std::map<std::string, Json> prepared_;  // By source.
  bool is_spent_ = false;
};

}  // namespace stridefuzz::oracle
