#pragma once

#include <memory>

#include "engine/driver/compile.h"

// Asks Z3 about all the calls that one compilation's guards accept. docs/proofs.md says what is assumed.
namespace stridefuzz::engine {

struct Answer {
  enum class Result : std::uint8_t { Proved, Counterexample, Unknown };
  Result result = Result::Unknown;
  bool has_concrete_sizes = false;  // It holds only for the sizes of the call that was compiled.
  std::string detail;               // What goes wrong, or why it is unknown.
  Ints facts;                       // For a Valuation: a counterexample, or other sizes that are in doubt.
  bool is_smallest = false;         // The solver has ruled out much smaller ones.
};

bool has_solver();

class Prover {
 public:
  /// `traced` are its graphs before the first pass. It must outlive this.
  Prover(const Compilation& compiled, std::span<const Module* const> traced);
  ~Prover();
  Prover(const Prover&) = delete;
  Prover& operator=(const Prover&) = delete;

  /// Whether `after` leaves the same memory as `before`, with no new race and no access out of bounds.
  Answer same_results(const Module& before, const Module& after);

  /// Whether it stays within its buffers, no two threads race on them, and no 32-bit index overflows.
  Answer safe_kernel(const Executable& executable, const Launch& launch);

  /// The facts of calls at the edge of each guard and just outside it, and with one symbol far from its hint.
  std::vector<Ints> edges();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stridefuzz::engine
