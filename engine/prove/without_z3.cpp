#include "engine/prove/prover.h"

namespace stridefuzz::engine {

struct Prover::State {
  Answer answer{.detail = "this build has no Z3"};
};

bool has_solver() { return false; }

Prover::Prover(const Compilation& /*compiled*/, std::span<const Module* const> /*traced*/)
    : state_(std::make_unique<State>()) {}
Prover::~Prover() = default;

Answer Prover::same_results(const Module& /*before*/, const Module& /*after*/) { return state_->answer; }
Answer Prover::safe_kernel(const Executable& /*executable*/, const Launch& /*launch*/) {
  return state_->answer;
}
std::vector<Ints> Prover::edges() { return {}; }

}  // namespace stridefuzz::engine
