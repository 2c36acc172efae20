#pragma once

#include "engine/driver/compile.h"
#include "oracle/targets/target.h"

namespace stridefuzz::oracle {

engine::Options engine_options(const TargetOptions& options);

/// The backend comes from `options.name`.
std::unique_ptr<Target> make_engine_target(const TargetOptions& options, engine::Options engine);

/// In engine_gate.cpp. The engine with the pass of the options, held to the engine without.
std::unique_ptr<Target> make_engine_gate(const TargetOptions& options);

/// In engine_gate.cpp too. It proves only that pass.
Proofs prove_gated_pass(const TargetOptions& options, const Case& program, ProofRequest request);

/// In engine_proofs.cpp. A claim for each pass that changes a graph, or with `only_pass` for that one.
Proofs prove_compilations(const Case& program, engine::Options options, const std::string& only_pass,
                          ProofRequest request);

using Compilations = std::vector<std::shared_ptr<const engine::Compilation>>;

/// Compiles `fn` for each call of a valid case whose guards ask for it, and runs only the probes.
Compilations compile_case(const Case& program, const engine::Options& options);

}  // namespace stridefuzz::oracle
