#pragma once

#include "engine/prove/solver.h"

namespace stridefuzz::engine {

/// A way in which a kernel could go wrong.
struct KernelHazard {
  z3::expr happens;
  std::string what;
  bool depends_on_data = false;  // What an earlier kernel has stored is not followed.
  bool is_of_two_stores = false;
};

/// For any one thread and any two, in each round of their loops.
std::vector<KernelHazard> hazards_of(Solver& solver, const Executable& executable, const Launch& launch);

}  // namespace stridefuzz::engine
