#include "fuzzers/cli/flag_groups.h"

#include "support/text.h"

namespace stridefuzz::cli {
namespace {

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

}  // namespace

CLI::Option* add_list(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                      const std::string& help) {
  return command.add_option(name, values, help)
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("NAME,...");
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

}  // namespace stridefuzz::cli
