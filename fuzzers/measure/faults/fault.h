#pragma once

#include "engine/driver/compile.h"
#include "fuzzers/campaign/campaign.h"

// Bugs planted in the engine, through its options, to measure the fuzzer's power. Only a test and a
// benchmark link them.
namespace stridefuzz::fuzzers::faults {

using engine::Options;

struct Fault {
  std::string name;
  Options engine;
  void (*misread)(Statement&) = nullptr;  // The engine gets each statement of `fn` through this.
};

/// Each list is named for the part of the engine that its faults are in.
std::vector<std::pair<std::string, std::vector<Fault>>> all_faults();
std::vector<Fault> analysis_faults();
std::vector<Fault> functionalization_faults();
std::vector<Fault> guard_faults();
std::vector<Fault> autograd_faults();
std::vector<Fault> pass_faults();
std::vector<Fault> codegen_faults();
std::vector<Fault> runtime_faults();

struct Hunt {
  std::optional<repro::Finding> finding;
  std::uint64_t cases = 0;
  double seconds = 0;  // Of CPU time, with the reduction.
  std::string reduced;
  bool is_the_fault = false;  // The engine without the fault agrees on the reduced case.
};

/// Fuzzes the faulty engine from an empty corpus, up to the first finding. `budget` has the limits and the
/// seed.
Hunt hunt(const Fault& fault, CampaignOptions budget);

// Where to plant one.
Options in_analysis(const std::function<void(engine::Analysis&)>& fault);
Options in_each_output(
    const std::function<void(engine::Analysis&, engine::TensorState&, engine::OutputKind)>& fault);
Options after_pass(const std::string& name, const std::function<void(engine::Module&)>& fault);

}  // namespace stridefuzz::fuzzers::faults
