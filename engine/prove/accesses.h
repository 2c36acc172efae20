#pragma once

#include <deque>

#include "engine/prove/solver.h"

// Where a load or a store lands. None of this uses the passes' own test for overlap, which is under proof.
namespace stridefuzz::engine {

/// Equal for two expressions that the guards have made the same.
using SymIntKey = std::pair<const Polynomial*, std::int64_t>;
SymIntKey key_of(SymInt value);

bool has_no_elements(const Node& access);
/// Whether its elements are all of `bytes`, each once.
bool fills(const Node& access, SymInt bytes);

z3::expr lies_within(Solver& solver, const Node& access, SymInt bytes);
/// A sufficient condition for no two of its elements to share an address.
z3::expr nests(Solver& solver, const Layout& layout);
/// Some element of `a` shares a byte with one of `b`. With `in_two_threads`, only at two different indices.
z3::expr collide(Solver& solver, const Node& a, const Node& b, bool in_two_threads);

/// Numbers the distinct accesses, and remembers what is proved of them for all sizes.
class Accesses {
 public:
  explicit Accesses(Solver& solver) : solver_(solver) {}

  /// Equal for two that pair up element for element, and both replace or both add.
  int id_of(const Node& access);
  const Node& operator[](std::int64_t id) const { return nodes_[id]; }
  bool are_apart(std::int64_t a, std::int64_t b);
  bool is_injective(int id) { return solver_.rules_out(!nests(solver_, nodes_[id].layout)); }

  /// The pairs for which `are_apart` has found no proof.
  std::set<std::pair<std::int64_t, std::int64_t>> doubts;

 private:
  Solver& solver_;
  std::map<std::vector<SymIntKey>, int> ids_;
  std::deque<Node> nodes_;
  std::map<std::pair<std::int64_t, std::int64_t>, bool> apart_;
};

}  // namespace stridefuzz::engine
