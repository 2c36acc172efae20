// The command line: each command with its flags, and from the words to a call.

#include <CLI/CLI.hpp>

#include "fuzzers/cli/commands.h"
#include "fuzzers/nightly/build_name.h"
#include "oracle/client/fork_server.h"
#include "oracle/client/library.h"
#include "support/console.h"
#include "support/errors.h"
#include "support/text.h"
#include "support/version.h"

namespace stridefuzz::cli {
namespace {

CLI::Option* add_list(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                      const std::string& help) {
  return command.add_option(name, values, help)
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("NAME,...");
}

template <typename Seconds>
CLI::Option* add_seconds(CLI::App& command, const std::string& name, Seconds& seconds,
                         const std::string& help) {
  return command.add_option(name, seconds, help)
      ->check(CLI::PositiveNumber.description(""))
      ->type_name("SECONDS");
}

template <typename Jobs>
void add_jobs(CLI::App& command, Jobs& jobs, const std::string& help) {
  command.add_option("--jobs", jobs, help)->check(CLI::Range(1, 1024).description(""))->type_name("N");
}

void add_python(CLI::App& command, oracle::TargetOptions& target) {
  command.add_option("--python", target.python, "The Python whose PyTorch is used")->type_name("EXE");
}

void add_engine_flags(CLI::App& command, oracle::TargetOptions& target) {
  const std::string group = "Engine";
  add_list(command, "--disable-pass", target.disabled_passes, "Leave these optimizations out")->group(group);
  command.add_flag("--no-recompute", target.no_recompute, "Save all that eager saves for the backward")
      ->group(group);
  command.add_flag("--no-donation", target.no_donation, "Never reuse a saved buffer in the backward")
      ->group(group);
  command
      .add_flag("--drop-lone-base", target.drop_lone_base, "Hide the base of a lone view, as PyTorch does")
      ->group(group);
}

void add_library(CLI::App& command, oracle::TargetOptions& target) {
  command
      .add_option("--library", target.libraries,
                  "Your own operators: a shared library, a Python file or a module")
      ->allow_extra_args(false)
      ->type_name("FILE");
}

void add_strict(CLI::App& command, oracle::TargetOptions& target) {
  command.add_flag("--strict", target.strict, "Also fail on checks that the target does not promise");
}

void add_skip_check(CLI::App& command, oracle::TargetOptions& target) {
  add_list(command, "--skip-check", target.skipped_checks, "Switch these checks off");
}

void add_accept(CLI::App& command, oracle::TargetOptions& target) {
  command
      .add_option("--accept", target.accepted,
                  "A path or a reason that may go without a comparison, as an inconclusive verdict names it")
      ->allow_extra_args(false)
      ->type_name("NAME");
}

void add_target_name(CLI::App& command, oracle::TargetOptions& target) {
  add_library(command, target);
  command
      .add_option(
          "--target", target.name,
          "engine, engine:host, engine:cuda, functionalize, schema, torch:BACKEND, triton, export, aoti, "
          "onnx, executorch or python:FILE.py:NAME")
      ->type_name("T");
  add_strict(command, target);
}

void add_tolerance(CLI::App& command, oracle::TargetOptions& target) {
  for (const auto& [name, value, help] :
       {std::tuple{"--rtol", &target.rtol,
                   "Relative tolerance for a torch target, instead of the measured one"},
        {"--atol", &target.atol,
         "Absolute tolerance likewise; if only one of the two is given, the other is 0"}})
    command.add_option(name, *value, help)->check(CLI::NonNegativeNumber.description(""))->type_name("X");
}

void add_compile_settings(CLI::App& command, oracle::TargetOptions& target) {
  command.add_option("--mode", target.mode, "The mode of torch.compile, such as max-autotune")
      ->type_name("M");
  const auto has_a_value = [](const std::string& text) {
    return contains(text, "=") ? "" : fmt::format("'{}' is not KEY=VALUE", text);
  };
  command.add_option("--option", target.compile_options, "A setting of torch.compile, Dynamo or Inductor")
      ->check(has_a_value)
      ->allow_extra_args(false)
      ->type_name("KEY=VALUE");
  command.add_flag_callback(
      "--fullgraph", [&target] { target.compile_options.emplace_back("fullgraph=True"); },
      "Compile with fullgraph=True");
}

void add_torch_flags(CLI::App& command, oracle::TargetOptions& target) {
  add_python(command, target);
  command.add_option("--device", target.device, "Where the tensors are, for a torch target or engine:cuda")
      ->type_name("D");
  command.add_flag("--compiled-autograd", target.compiled_autograd,
                   "Run a torch target's backward under compiled autograd");
  add_skip_check(command, target);
  add_accept(command, target);
  add_compile_settings(command, target);
  add_tolerance(command, target);
}

void add_ways_to_report(CLI::App& command, Flags& flags) {
  command.add_flag("--json", flags.json, "Print the result as one JSON object");
  command.add_flag("--verbose", flags.verbose,
                   "Also show what workers print, why triage decides as it does, and all tables");
}

void add_checking_flags(CLI::App& command, Flags& flags) {
  oracle::TargetOptions& target = flags.campaign.target;
  add_target_name(command, target);
  add_torch_flags(command, target);
  add_seconds(command, "--timeout", target.timeout,
              "Report a hang once one case has used this much CPU time");
  command
      .add_option("--memory", target.megabytes,
                  "Report a crash once the target has grown by this much; 4000 by default")
      ->check(CLI::PositiveNumber.description(""))
      ->type_name("MB");
  add_ways_to_report(command, flags);
  add_engine_flags(command, target);
  const std::string group = "Gate";
  command
      .add_option("--pass", target.pass, "Blame only this pass: NAME, PLUGIN.so, FILE.py:NAME or module:NAME")
      ->type_name("P")
      ->group(group);
  command.add_option("--stage", target.stage, "Where in Inductor an FX pass runs")
      ->check(CLI::IsMember({"pre-grad", "joint", "post-grad"}))
      ->option_text("pre-grad|joint|post-grad")
      ->group(group);
  command
      .add_option("--baseline-python", target.baseline_python,
                  "Count only failures that this Python's PyTorch does not have")
      ->type_name("EXE")
      ->group(group);
}

void add_known(CLI::App& command, Flags& flags) {
  command
      .add_option("--known", flags.campaign.known,
                  "A folder of known failing cases, whose causes do not fail the run; builtin for those of "
                  "`stridefuzz bugs`")
      ->allow_extra_args(false)
      ->type_name("DIR");
}

/// CLI11 would let a negative number wrap around.
CLI::Validator at_least(int least) {
  return {[least](const std::string& text) {
            const bool is_whole = !text.empty() && text.find_first_not_of("0123456789") == std::string::npos;
            return is_whole && std::stod(text) >= least
                       ? ""
                       : fmt::format("'{}' is not a whole number of at least {}", text, least);
          },
          ""};
}

void add_seed(CLI::App& command, Flags& flags, const std::string& help) {
  command.add_option("--seed", flags.seed, help)->check(at_least(0))->type_name("N");
}

/// --time and --runs, which exclude each other.
void add_budget(CLI::App& command, Flags& flags, const std::string& time_help, const std::string& runs_help) {
  CLI::Option* time = add_seconds(command, "--time", flags.seconds, time_help);
  command.add_option("--runs", flags.campaign.runs, runs_help)
      ->check(at_least(1))
      ->excludes(time->option_text("SECONDS"))
      ->option_text("N");
}

void add_generator_flags(CLI::App& command, Flags& flags) {
  const std::string group = "Generators";
  fuzzers::Filter& filter = flags.campaign.filter;
  add_seed(command, flags, "The same seed gives the same cases; random by default");
  add_list(command, "--allow-op", filter.allowed_operators, "Use only these operators in fn")->group(group);
  add_list(command, "--deny-op", filter.denied_operators, "Never use these operators in fn")->group(group);
  add_list(command, "--allow-dtype", filter.allowed_dtypes, "Use only these dtypes")->group(group);
  add_list(command, "--deny-dtype", filter.denied_dtypes, "Never use these dtypes")->group(group);
  for (const auto& [name, share, help] :
       {std::tuple{"--gradients", &filter.gradients, "The share of cases with gradients"},
        {"--constructs", &filter.constructs,
         "The share of cases with helpers, state, graph breaks or settings"},
        {"--harvested", &filter.harvested, "The share of cases built around a call from PyTorch's op_db"},
        {"--python-programs", &filter.python_programs, "The share of Python programs, in place of cases"}})
    command.add_option(name, *share, help)
        ->check(CLI::Range(0.0, 1.0).description(""))
        ->type_name("SHARE")
        ->group(group);
  command
      .add_option("--dynamic", filter.dynamic,
                  "Dynamic shapes in all cases, in none, or as torch.compile chooses; a mix by default")
      ->check(CLI::IsMember({"on", "off", "auto"}))
      ->option_text("on|off|auto")
      ->group(group);
}

CLI::Option* add_output(CLI::App& command, Flags& flags) {
  return command.add_option("-o,--output", flags.output, "The file to write; - for stdout")
      ->type_name("FILE");
}

CLI::Option* add_paths(CLI::App& command, Flags& flags, const std::string& help) {
  return command.add_option("PATH", flags.paths, help)->required()->type_name("");
}

void add_campaign_flags(CLI::App& command, Flags& flags, const std::string& usual_time) {
  fuzzers::CampaignOptions& campaign = flags.campaign;
  add_checking_flags(command, flags);
  add_budget(command, flags, "How long to run; " + usual_time + " by default",
             "How many cases to check, instead of --time");
  add_jobs(command, campaign.jobs, "How many workers");
  command.add_option("--out", campaign.out, "Where findings go; stridefuzz-out by default")->type_name("DIR");
  add_generator_flags(command, flags);
  command.add_option("--seeds", flags.seed_paths, "Check these cases first, and mutate them")
      ->allow_extra_args(false)
      ->type_name("PATH")
      ->group("Generators");
}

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

struct Command {
  const char* name;
  const char* purpose;
  const char* example;
  void (*describe)(CLI::App&, Flags&);
  int (*run)(const Flags&);
};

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

/// CLI11 takes the arguments in reverse. It would end the subcommand at `--`, so that is dropped, and a later
/// word that begins with a dash gets "./" in front.
std::vector<std::string> words_for_cli11(std::span<char*> arguments) {
  std::vector<std::string> words;
  bool are_paths = false;
  for (const std::string word : arguments) {
    if (word == "--" && !std::exchange(are_paths, true)) continue;
    words.insert(words.begin(), are_paths && word.starts_with('-') ? "./" + word : word);
  }
  return words;
}

/// Throws InputError for the first word that no command or flag has taken.
void refuse_extras(const CLI::App& app) {
  std::vector<std::string> extras = app.remaining(true);
  if (extras.empty()) return;
  const std::string word = extras.front().substr(0, extras.front().find('='));
  std::vector<std::string> names;
  if (app.get_subcommands().empty()) {
    for (const Command& command : kCommands) names.emplace_back(command.name);
    throw InputError("there is no command '{}'; the nearest is '{}'", word, nearest(word, names));
  }
  const CLI::App& command = *app.get_subcommands().front();
  if (!word.starts_with('-'))
    throw InputError("{} does not know what to do with '{}'{}", command.get_name(), word,
                     command.get_name() == "watch" ? "; put -- before the command" : "");
  for (const CLI::Option* option : command.get_options()) names.push_back(option->get_name());
  throw InputError("{} has no flag {}; the nearest is {}", command.get_name(), word, nearest(word, names));
}

}  // namespace

int run_command_line(int argc, char** argv) {
  CLI::App app("Fuzzing and differential testing for tensor compilers, where tensors share memory.",
               "stridefuzz");
  app.set_version_flag(
      "--version", fmt::format("stridefuzz {}\nIt is the build {}, against {}.\nIts Python is {}.", kVersion,
                               fuzzers::build_name(), STRIDEFUZZ_BUILT_WITH, oracle::python_or_default("")));
  app.footer(
      "Exit status: 0 no finding, 1 findings, 2 bad usage or input, 3 the harness or its environment "
      "failed, 4 inconclusive.");
  app.allow_extras()->require_subcommand(0, 1);
  Flags flags;
  for (const Command& command : kCommands) {
    CLI::App& parser = *app.add_subcommand(command.name, command.purpose);
    parser.footer(fmt::format("Example: stridefuzz {}", command.example));
    command.describe(parser, flags);
  }
  std::span<char*> arguments = std::span(argv, argc).subspan(1);
  if (!arguments.empty() && arguments[0] == std::string_view("watch")) {
    const auto dashes = std::ranges::find(arguments, std::string_view("--"));
    if (dashes != arguments.end()) flags.command.assign(dashes + 1, arguments.end());
    arguments = {arguments.begin(), dashes};
  }
  try {
    app.parse(words_for_cli11(arguments));
  } catch (const CLI::Success& success) {
    return app.exit(success);
  } catch (const CLI::ParseError& error) {
    refuse_extras(app);
    throw InputError("{}", error.what());
  }
  refuse_extras(app);
  refuse_to_overwrite_an_input(flags);
  for (std::string& library : flags.campaign.target.libraries) {
    library = oracle::library_name(library);
    oracle::load_library(library, flags.pythons.empty() ? flags.target().python : flags.pythons.front());
  }
  for (const Command& command : kCommands) {
    if (!app.got_subcommand(command.name)) continue;
    const auto is_given = [&](const char* name) {
      const CLI::Option* option = app.get_subcommand(command.name)->get_option_no_throw(name);
      return option != nullptr && option->count() > 0;
    };
    flags.names_target = is_given("--target");
    flags.names_out = is_given("--out");
    console::open(flags.verbose);
    const std::shared_ptr<void> python = complete_targets(flags);
    return command.run(flags);
  }
  fmt::print(stderr, "{}", app.help());
  return 2;
}

}  // namespace stridefuzz::cli
