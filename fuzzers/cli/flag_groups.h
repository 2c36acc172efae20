#pragma once

#include <CLI/CLI.hpp>

#include "fuzzers/cli/commands.h"

// The flags that several commands have.
namespace stridefuzz::cli {

CLI::Option* add_list(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                      const std::string& help);
void add_python(CLI::App& command, oracle::TargetOptions& target);
void add_engine_flags(CLI::App& command, oracle::TargetOptions& target);
void add_library(CLI::App& command, oracle::TargetOptions& target);
void add_strict(CLI::App& command, oracle::TargetOptions& target);
void add_skip_check(CLI::App& command, oracle::TargetOptions& target);
void add_accept(CLI::App& command, oracle::TargetOptions& target);
void add_target_name(CLI::App& command, oracle::TargetOptions& target);
void add_tolerance(CLI::App& command, oracle::TargetOptions& target);
void add_torch_flags(CLI::App& command, oracle::TargetOptions& target);
void add_ways_to_report(CLI::App& command, Flags& flags);
void add_checking_flags(CLI::App& command, Flags& flags);
void add_known(CLI::App& command, Flags& flags);
CLI::Validator at_least(int least);
void add_seed(CLI::App& command, Flags& flags, const std::string& help);
void add_budget(CLI::App& command, Flags& flags, const std::string& time_help, const std::string& runs_help);
void add_generator_flags(CLI::App& command, Flags& flags);
CLI::Option* add_output(CLI::App& command, Flags& flags);
CLI::Option* add_paths(CLI::App& command, Flags& flags, const std::string& help);
void add_campaign_flags(CLI::App& command, Flags& flags, const std::string& usual_time);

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

}  // namespace stridefuzz::cli
