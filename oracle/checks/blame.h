#pragma once

#include <optional>
#include <string>
#include <vector>

#include "corpus/format/case.h"
#include "support/json.h"

namespace stridefuzz::oracle {

/// In a compiler's source. The function is "" where only the file is known.
struct Place {
  std::string file;
  std::string function;
  bool operator==(const Place&) const = default;
};

/// The stage that reads Python. Its faults are told apart by other things than a backend's.
constexpr const char* kDynamo = "Dynamo";

/// How much code a stage stands for.
enum class Granularity : std::uint8_t { Stage, Pass, Function };

/// The first operator of a Python program whose inputs agree with eager, and whose result does not. Any of
/// this may be "".
struct Divergence {
  std::string module;
  std::string operation;
  std::string line;      // As "FILE:LINE".
  std::string sentence;  // With those three.
  std::string program;   // That piece by itself.
  std::string script;    // The same, with a comparison for when it is run.
  std::string inputs;    // A file that they need beside them.
};

/// Where a fault lies.
struct Blame {
  std::string stage;
  std::optional<bool> stock_fails_too;                 // Only for a user's backend.
  std::vector<std::pair<std::string, bool>> ablation;  // Other backends, and whether each fails.

  Granularity granularity = Granularity::Stage;
  bool is_before_the_backend = false;
  std::vector<std::string> workarounds;  // The switches that make it go away.
  std::string culprit;                   // The pass, pattern, decomposition, lowering or call that it needs.
  std::vector<Place> location;           // The best first.
  std::string graphs;                    // Before and after the pass at fault, or in two builds.
  std::string first_difference;          // The first stage whose graph is not the baseline's.
  Divergence divergence;
};

/// How much of a Blame is wanted besides the stage. Each part costs several more compilations.
struct Inquiry {
  bool wants_workarounds = false;
  bool wants_places = false;
  std::vector<Case> neighbours;  // Cases like it that do not fail.
  /// The stages of earlier findings. If several changes each break a case, one that is not here is blamed.
  std::vector<std::string> blamed;
  bool wants_only_the_divergence = false;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Place, file, function)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Divergence, module, operation, line, sentence, program, script, inputs)

}  // namespace stridefuzz::oracle
