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

/// How much code a stage stands for.
enum class Grain : std::uint8_t { Stage, Pass, Function };

/// Where a fault lies.
struct Blame {
  std::string stage;
  std::optional<bool> stock_fails_too;                 // Only for a user's backend.
  std::vector<std::pair<std::string, bool>> ablation;  // Other backends, and whether each fails.

  Grain grain = Grain::Stage;
  bool is_before_the_backend = false;
  std::vector<std::string> cures;  // The switches that make it go away.
  std::vector<Place> location;     // The best first.
  std::string graphs;              // Before and after the pass at fault, or in two builds.
  std::string first_difference;    // The first stage whose graph is not the baseline's.
};

/// How much of a Blame is wanted besides the stage. Each part costs several more compilations.
struct Inquiry {
  bool wants_cures = false;
  bool wants_places = false;
  std::vector<Case> neighbours;  // Cases like it that do not fail.
  /// The stages of earlier findings. If several changes each break a case, one that is not here is blamed.
  std::vector<std::string> blamed;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Place, file, function)

}  // namespace stridefuzz::oracle
