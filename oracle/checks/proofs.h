#pragma once

#include <string>
#include <vector>

#include "support/json.h"

namespace stridefuzz::oracle {

/// That one pass keeps the meaning of one graph, or that one kernel is safe, in all calls that the guards
/// accept.
struct Claim {
  enum class Answer : std::uint8_t { Proved, Unknown, Refuted };

  std::string graph;  // Such as "compilation 1, forward".
  std::string pass;   // Or "" for a kernel.
  Answer answer = Answer::Unknown;
  bool has_concrete_sizes = false;
  std::string detail;
  /// Cases that may refute it, the likeliest first. Once it is refuted, the one that has failed.
  std::vector<std::string> witnesses;
  double seconds = 0;  // Of CPU time.

  bool is_too_large_to_run() const { return answer == Answer::Refuted && witnesses.empty(); }
};

inline std::string_view format_as(Claim::Answer answer) {
  return answer == Claim::Answer::Proved    ? "proved"
         : answer == Claim::Answer::Refuted ? "refuted"
                                            : "unknown";
}

struct Proofs {
  std::vector<Claim> claims;
  std::vector<std::string>
      edges;  // Cases with a call at the edge of a guard, beyond it, or far from the others.
};

struct ProofRequest {
  bool of_kernels = false;
  bool wants_edges = false;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Claim, graph, pass, answer, has_concrete_sizes, detail, witnesses, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Proofs, claims, edges)

}  // namespace stridefuzz::oracle
