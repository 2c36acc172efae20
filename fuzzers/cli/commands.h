#pragma once

#include "fuzzers/campaign/campaign.h"
#include "fuzzers/nightly/marks.h"
#include "fuzzers/nightly/night.h"
#include "oracle/targets/registry.h"

// Each command returns the exit status: 0 for no finding, 1 for findings.
namespace stridefuzz::cli {

/// Nothing failed, but something was not really compared.
inline constexpr int kInconclusive = 4;

// What `git bisect run` takes for a commit that cannot be tested, and for a reason to stop.
inline constexpr int kBisectSkip = 125;
inline constexpr int kBisectAbort = 128;

/// The flags of all commands.
struct Flags {
  fuzzers::CampaignOptions campaign;  // With the target, the filter, the seed and --known.
  std::vector<Path> paths;
  std::vector<std::string> command;  // To watch.
  Path output;
  bool json = false;
  bool verbose = false;
  bool names_target = false;
  bool names_out = false;
  std::optional<int> jobs;
  std::optional<double> seconds;

  std::optional<std::uint64_t> seed;
  std::vector<Path> seed_paths;
  bool no_seeds = false;
  std::uint64_t count = 0;
  std::string emit;
  std::string architecture = "sm_90";
  std::string dump_after;
  bool skips_kernels = false;
  std::string language;
  bool bisects = false;
  std::uint64_t variations = 0;

  std::uint64_t min_fired = 1;
  Path diff;

  std::optional<fuzzers::Mark> mark;
  fuzzers::NightOptions night;
  std::vector<std::string> targets;
  std::vector<std::string> pythons;

  const oracle::TargetOptions& target() const { return campaign.target; }
};

// command_line.cpp
int run_command_line(int argc, char** argv);

// targets.cpp
/// Returns the Python that it has asked, so that the command need not start another.
std::shared_ptr<void> complete_targets(Flags& flags);
/// Likewise, for a target that no flag names.
std::shared_ptr<void> add_self_descriptions(oracle::TargetOptions& target);
bool has_triton(const std::string& python);

// search.cpp
int fuzz(const Flags& flags);
int generate(const Flags& flags);

// watch.cpp
int watch(const Flags& flags);

// triage.cpp
int triage(const Flags& flags);

// gate.cpp
int gate(const Flags& flags);

// prove.cpp
int prove(const Flags& flags);

// mark.cpp
int mark(const Flags& flags);

// nightly.cpp
int nightly(const Flags& flags);
int shard(const Flags& flags);

// sweep.cpp
int sweep(const Flags& flags);

// check.cpp
int replay(const Flags& given);
int judge(const Flags& flags);

// reduce.cpp
int reduce(const Flags& given);

// translate.cpp
int compile(const Flags& flags);
int operators(const Flags& flags);
int bugs(const Flags& flags);
int import_case(const Flags& flags);
int export_case(const Flags& flags);

/// --seed, or a random one.
std::uint64_t seed_of(const Flags& flags);
/// The cases of --seeds.
std::vector<Case> users_seeds(const Flags& flags);

/// The end of a search, as text and with --json as an object that also has the keys of `more`.
void print_summary(const Flags& flags, const repro::Summary& summary, const Path& out, const Json& more);

/// Throws InputError if -o names a file that the command reads.
void refuse_to_overwrite_an_input(const Flags& flags);
/// To stdout if there is no file, or if it is "-".
void write_output(const Flags& flags, std::string_view text);

}  // namespace stridefuzz::cli
