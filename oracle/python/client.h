#pragma once

#include <map>

#include "oracle/checks/checks.h"
#include "oracle/python/worker.h"

namespace stridefuzz::oracle {

/// Gets verdicts on a compiler that runs in Python. The worker observes both eager and compiled in its own
/// PyTorch, and the checks compare them here.
class CompilerClient {
 public:
  CompilerClient(const WorkerSettings& settings, Contract contract);

  const Json& about() const { return worker_.about(); }
  bool has_lost_its_device() const { return has_lost_its_device_; }

  /// Has the worker run them together, and keeps its answers for `judge`.
  void prepare(const std::vector<std::string>& sources);

  /// `reference` and `fn` are those of the case that it is printed from or imports as, or null.
  Verdict judge(const PythonProgram& program, const Reference* reference, const Block* fn,
                bool with_pass = true);

  /// The part of Inductor that PyTorch's bisector blames for `failure`, or "".
  std::string bisect(const PythonProgram& program, const Reference& reference, const Mismatch& failure);

 private:
  /// The eager side and the compiled side, in one object.
  Json ask_about(const PythonProgram& program, bool with_pass);
  Verdict compare_sides(const Json& answer, const Reference* reference, const Block* fn) const;

  PythonWorker worker_;
  Contract contract_;
  std::map<std::string, Json> prepared_;  // By source.
  bool has_lost_its_device_ = false;
};

}  // namespace stridefuzz::oracle
