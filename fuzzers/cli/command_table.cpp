// Each command with its own flags.

#include "fuzzers/cli/command_table.h"

namespace stridefuzz::cli {
namespace {

void describe_fuzz(CLI::App& command, Flags& flags) {
  fuzzers::CampaignOptions& campaign = flags.campaign;
  add_campaign_flags(command, flags, "a minute");
  command.add_option("--max-findings", campaign.most_findings, "Stop after N findings")
      ->check(at_least(1))
      ->type_name("N");
  add_known(command, flags);
  const std::string group = "Generators";
  command
      .add_option("--corpus", campaign.corpus,
                  "Start from the cases in here, and add those that reach something new")
      ->type_name("DIR")
      ->group(group);
  command.add_flag("--no-seeds", flags.no_seeds, "Leave out corpus/seeds, from which engine targets start")
      ->group(group);
  command.add_flag("!--unguided", campaign.guided, "No mutation, feedback, selection or steering")
      ->group(group);
}

void describe_gate(CLI::App& command, Flags& flags) {
  add_campaign_flags(command, flags, "ten minutes");
  add_known(command, flags);
  const std::string group = "Gate";
  command.add_option("--max-findings", flags.campaign.most_findings, "Stop after N findings; 1 by default")
      ->check(at_least(1))
      ->type_name("N")
      ->group(group);
  command
      .add_option("--min-fired", flags.min_fired,
                  "Succeed only if the pass rewrites at least N programs; 1 by default")
      ->check(at_least(0))
      ->type_name("N")
      ->group(group);
  command
      .add_option("--diff", flags.diff,
                  "The diff of the pull request, so that gate.sarif names one of its lines")
      ->check(CLI::ExistingFile.description(""))
      ->type_name("FILE")
      ->group(group);
}

void describe_mark(CLI::App& command, Flags& flags) {
  using Kind = fuzzers::Mark::Kind;
  command.add_option("ID", flags.paths, "A finding's id, which is the name of its folder")
      ->required()
      ->expected(1)
      ->type_name("");
  command.add_option("--state", flags.night.state, "The --state folder of `nightly`")
      ->required()
      ->type_name("DIR");
  CLI::App& decisions = *command.add_option_group("Decision")->require_option(1);
  for (const auto& [kind, type, help] :
       {std::tuple{Kind::Issue, "URL", "It is reported there. It fails a night only if it returns"},
        {Kind::WontFix, "REASON", "It is accepted, and fails no night"},
        {Kind::Duplicate, "ID", "It has the cause of that finding, and fails no night"}}) {
    decisions
        .add_option_function<std::string>(
            fmt::format("--{}", kind), [&flags, kind](const std::string& text) { flags.mark = {kind, text}; },
            help)
        ->type_name(type);
  }
  decisions.add_flag("--reopen")->description("Take its mark away, so that it fails the next night");
}

void describe_generate(CLI::App& command, Flags& flags) {
  command.add_option("--count", flags.count, "How many cases to write")
      ->check(at_least(1))
      ->required()
      ->type_name("N");
  command.add_option("--out", flags.output, "The folder to write them to")->required()->type_name("DIR");
  add_target_name(command, flags.campaign.target);
  add_python(command, flags.campaign.target);
  add_generator_flags(command, flags);
}

void describe_sweep(CLI::App& command, Flags& flags) {
  add_target_name(command, flags.campaign.target);
  add_torch_flags(command, flags.campaign.target);
  add_seconds(command, "--time", flags.seconds,
              "With --target: stop after so long. The same --out goes on from there");
  add_known(command, flags);
  add_list(command, "--allow-dtype", flags.campaign.filter.allowed_dtypes,
           "With --target: only these dtypes");
  command.add_option("--out", flags.campaign.out, "Where findings go; stridefuzz-out by default")
      ->type_name("DIR");
  add_jobs(command, flags.jobs, "How many workers; one for each core by default");
  add_seed(command, flags, "The same seed gives the same calls; 1 by default");
  add_list(command, "--allow-op", flags.campaign.filter.allowed_operators, "Sweep only these operators");
  add_list(command, "--deny-op", flags.campaign.filter.denied_operators, "Leave these operators out");
  add_ways_to_report(command, flags);
}

void describe_nightly(CLI::App& command, Flags& flags) {
  fuzzers::NightOptions& night = flags.night;
  command.add_option("--state", night.state, "The folder for the findings, corpus, history and report")
      ->required()
      ->type_name("DIR");
  add_checking_flags(command, flags);
  for (const char* single : {"--target", "--python"}) command.remove_option(command.get_option(single));
  command
      .add_option("--target", flags.targets,
                  "Repeat it for each target; engine, engine:host, functionalize, torch:aot_eager, "
                  "torch:inductor and, where Triton is installed, triton by default")
      ->allow_extra_args(false)
      ->type_name("T");
  command
      .add_option("--python", flags.pythons,
                  "Repeat it for each Python; the first is fuzzed, and findings are replayed with the others")
      ->allow_extra_args(false)
      ->type_name("EXE");
  add_budget(command, flags, "How long to run, over all targets; an hour by default",
             "How many cases to check on each target, instead of --time");
  command.add_flag("--trust-state", night.trusts_the_state,
                   "Also replay findings in Python that this user has not made");
  add_seconds(command, "--shard-time", night.shard_seconds,
              "How long one shard may fuzz; ten minutes by default");
  add_jobs(command, flags.jobs,
           "How many workers; one by default, or with --ray one for each CPU of the cluster");
  add_known(command, flags);
  add_generator_flags(command, flags);
  const std::string group = "Cluster";
  CLI::Option* ray = command.add_option("--ray", night.ray.address, "Run the shards on this Ray cluster")
                         ->type_name("ADDRESS")
                         ->group(group);
  command
      .add_option("--ray-python", night.ray.python,
                  "A Python with the cluster's Ray; by default Ray is installed on demand")
      ->needs(ray)
      ->type_name("EXE")
      ->group(group);
  command
      .add_option("--ray-program", night.ray.program,
                  "stridefuzz on the nodes; by default as here, or on their PATH")
      ->needs(ray)
      ->type_name("EXE")
      ->group(group);
}

void add_variations(CLI::App& command, Flags& flags) {
  constexpr int kMostVariations = 10'000;
  command
      .add_option("--vary", flags.variations,
                  "Also call it with N other strides, aliasings, batch sizes, grad modes and orders")
      ->check(at_least(0))
      ->check(CLI::Range(0, kMostVariations).description(""))
      ->type_name("N");
  add_seed(command, flags, "The same seed gives the same variations; 1 by default");
}

void describe_judge(CLI::App& command, Flags& flags) {
  oracle::TargetOptions& target = flags.campaign.target;
  add_variations(command, flags);
  add_tolerance(command, target);
  add_strict(command, target);
  add_skip_check(command, target);
  add_accept(command, target);
}

void describe_watch(CLI::App& command, Flags& flags) {
  oracle::TargetOptions& target = flags.campaign.target;
  command
      .add_option("--out", flags.campaign.out,
                  "Where report.json and the findings go; stridefuzz-out by default")
      ->type_name("DIR");
  command
      .add_option("--target", target.name, "Afterwards, check each graph on this target too, such as triton")
      ->type_name("T");
  command
      .add_option("--save-seeds", flags.output, "Save the graphs there as small cases, without their data")
      ->type_name("DIR");
  add_library(command, target);
  add_accept(command, target);
  add_skip_check(command, target);
  add_tolerance(command, target);
  command.add_flag("--verbose", flags.verbose, "List every region");
}

void describe_replay(CLI::App& command, Flags& flags) {
  command.add_flag("--bisect", flags.bisects,
                   "Exit as `git bisect run` expects: 0 good, 1 bad, 125 skip, 128 stop");
  add_paths(command, flags, "Case files, Python programs, or folders of them");
  add_variations(command, flags);
  add_checking_flags(command, flags);
  add_known(command, flags);
}

void describe_triage(CLI::App& command, Flags& flags) {
  add_paths(command, flags, "Failing cases or Python programs, or a hunt's folder with failures pending");
  command
      .add_option("--out", flags.campaign.out,
                  "Where findings go; by default the hunt's folder, or stridefuzz-out")
      ->type_name("DIR");
  add_seconds(command, "--time", flags.seconds, "Stop after so long, and leave the rest pending");
  add_checking_flags(command, flags);
  add_jobs(command, flags.campaign.jobs, "How many workers");
  add_known(command, flags);
}

void describe_reduce(CLI::App& command, Flags& flags) {
  add_paths(command, flags, "A case file or Python program that fails")->expected(1);
  add_output(command, flags)->required();
  add_variations(command, flags);
  add_seconds(command, "--time", flags.seconds, "How long to reduce Python; ten minutes by default");
  add_checking_flags(command, flags);
}

void describe_compile(CLI::App& command, Flags& flags) {
  add_paths(command, flags, "A case file or Python program, or a folder of them")->expected(1);
  command.add_option("--emit", flags.emit, "What to print")
      ->check(CLI::IsMember({"analysis", "functional", "backward", "kernels", "cuda", "ptx"}))
      ->option_text("analysis|functional|backward|kernels|cuda|ptx REQUIRED")
      ->required();
  command.add_option("--dump-after", flags.dump_after, "Print the graphs as this pass leaves them")
      ->type_name("PASS");
  command.add_option("--arch", flags.architecture, "For ptx; sm_90 by default")->type_name("ARCH");
  add_output(command, flags);
  add_python(command, flags.campaign.target);
  add_engine_flags(command, flags.campaign.target);
}

void describe_prove(CLI::App& command, Flags& flags) {
  add_paths(command, flags, "Case files, Python programs, or folders of them");
  command.add_flag("--no-kernels", flags.skips_kernels, "Prove only the passes, which is much quicker");
  add_checking_flags(command, flags);
}

void describe_import(CLI::App& command, Flags& flags) {
  add_paths(command, flags, "A Python program that defines fn and calls")->expected(1);
  add_output(command, flags);
  add_target_name(command, flags.campaign.target);
  add_torch_flags(command, flags.campaign.target);
}

void describe_export(CLI::App& command, Flags& flags) {
  add_paths(command, flags, "A case file")->expected(1);
  command.add_option("--to", flags.language, "The language")
      ->check(CLI::IsMember({"python", "cpp"}))
      ->option_text("python|cpp REQUIRED")
      ->required();
  add_output(command, flags);
  add_target_name(command, flags.campaign.target);
  add_torch_flags(command, flags.campaign.target);
}

constexpr auto kCommands = std::to_array<Command>({
    {"watch", "Run a command, and check all that it compiles against eager", "watch -- python train.py",
     describe_watch, watch},
    {"fuzz", "Check generated cases, and leave each finding reduced",
     "fuzz --target torch:aot_eager --time 600 --jobs 2", describe_fuzz, fuzz},
    {"generate", "Write valid case files", "generate --count 100 --seed 1 --out cases", describe_generate,
     generate},
    {"replay", "Check cases or Python programs", "replay corpus/pytorch --target torch:inductor",
     describe_replay, replay},
    {"reduce", "Make a failing case or Python program small",
     "reduce big.case --target functionalize -o small.case", describe_reduce, reduce},
    {"triage", "Turn failures into findings, one for each cause", "triage stridefuzz-out", describe_triage,
     triage},
    {"compile", "Show what the engine makes of a case", "compile small.case --emit cuda", describe_compile,
     compile},
    {"prove", "Prove the engine's passes and kernels for all calls that a case's guards accept",
     "prove examples/overlap.case", describe_prove, prove},
    {"import", "Turn a Python program into a case", "import program.py -o program.case", describe_import,
     import_case},
    {"export", "Turn a case into a program that needs only PyTorch",
     "export small.case --to python -o repro.py", describe_export, export_case},
    {"gate", "Find out whether a pass changes what any program does", "gate --pass my_pass.py:fuse_adds",
     describe_gate, gate},
    {"nightly", "Replay earlier findings, fuzz, and report what is new since the last night",
     "nightly --state nights --time 28800 --jobs 8", describe_nightly, nightly},
    {"mark", "Link a finding to an issue, accept it, merge it into another, or reopen it",
     "mark values-5ba469 --state nights --wont-fix 'nobody writes this'", describe_mark, mark},
    {"shard", "Run one shard of a night on a node; nightly --ray calls it", "shard < request.json",
     [](CLI::App&, Flags&) {}, shard},
    {"judge", "Judge what a Python process observes; stridefuzz.assert_matches_eager calls it",
     "judge --vary 20", describe_judge, judge},
    {"sweep", "Check each operator against its own schema, or with --target on a compiler",
     "sweep --library my_ops.so", describe_sweep, sweep},
    {"operators", "List the engine's operators", "operators",
     [](CLI::App& command, Flags& flags) { add_output(command, flags); }, operators},
    {"bugs", "List the known bugs that stridefuzz recognises", "bugs -o bugs.md",
     [](CLI::App& command, Flags& flags) { add_output(command, flags); }, bugs},
});

}  // namespace

std::span<const Command> all_commands() { return kCommands; }

}  // namespace stridefuzz::cli
